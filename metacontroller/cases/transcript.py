"""What the hook and the daemon say during a case, and which of it fails the case."""

from collections import deque
from collections.abc import Iterable

from metacontroller.model import secrets
from metacontroller.model.errors import Error
from metacontroller.model.jsontext import Object

_MOST_LINES = 60


class CaseFailed(Error):
    """A case has failed. The others can still run."""


class Transcript:
    """Collects the last lines of the hook's output and of the daemon's log. Any thread may add to it."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        """Begin anew, for another case."""
        self.scrubber = secrets.Scrubber()
        """Knows the value of every Secret that the case has had."""
        self._hook: deque[str] = deque(maxlen=_MOST_LINES)
        self._daemon: deque[str] = deque(maxlen=_MOST_LINES // 3)
        self._faults: list[str] = []
        self._step = "before the first step"
        self._warnings: list[str] = []
        self.has_unmanaged_children = False
        """Whether a hook has returned a child of a kind that the daemon may not be watching."""

    def begin_step(self, name: str) -> None:
        """Put what follows down to this step."""
        self._step = name
        self.note(f"step {name}")

    def warn(self, text: str) -> None:
        """Keep something that the user should see even if the case passes."""
        line = f"{self._step}: {text}"
        if line not in self._warnings:
            self._warnings.append(line)

    def learn_secrets(self, objects: Iterable[Object]) -> None:
        """Keep the values of the Secrets among these objects out of what is shown or recorded."""
        self.scrubber.add(secrets.values_in(list(objects)))

    def hook_output(self, line: str) -> None:
        """Take in a line that the hook printed."""
        self._hook.append(line)

    def note(self, line: str) -> None:
        """Add a line of our own among the daemon's."""
        self._daemon.append(line)

    def daemon_record(self, record: Object) -> None:
        """Take in a record of the daemon's log."""
        match record["msg"]:
            case "write" | "waiting" as message:
                verb = record["action"] if message == "write" else f"later {record['action']}"
                fields = f" ({', '.join(record['paths'])})" if record.get("paths") else ""
                self.note(f"  {verb} {record['object']}{fields}: {record['reason']}")
            case "sync failed" if "SyncError" in record["reasons"]:
                self._faults.append(f"SyncError on {record['parent']}: {record['error']}")
            case "SyncLoop":
                self._faults.append(f"SyncLoop on {record['parent']}: {record['detail']}")
            # Other reasons, such as a failed dependency, are states that a case may want to look at.
            case "sync failed":
                self.warn(f"{', '.join(record['reasons'])} on {record['parent']}: {record['error']}")
            case reason if record.get("level") == "warning" and {"parent", "detail"} <= record.keys():
                self.warn(f"{reason} on {record['parent']}: {record['detail']}")
                self.has_unmanaged_children |= reason == "ChildUnmanaged"
            case message if record.get("level") in ("warning", "error"):
                self.note(f"  {message}: {record.get('error') or record.get('detail') or ''}".rstrip(": "))

    def check(self) -> None:
        """Raise CaseFailed if a sync has failed or gone round in circles."""
        if self._faults:
            raise CaseFailed(self._faults[0])

    def warnings(self) -> list[str]:
        """Each Warning that does not fail the case, after the name of its step."""
        return [self.scrubber.scrub(line) for line in self._warnings.copy()]

    def text(self) -> str:
        """The daemon's and the hook's last lines, for a report."""
        lines = [f"metacontroller | {line}" for line in self._daemon.copy()]
        lines += [f"hook | {line}" for line in self._hook.copy()]
        return self.scrubber.scrub("\n".join(lines))
