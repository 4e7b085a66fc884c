"""Shows the local loop in a terminal: each sync, with its writes as diffs."""

import shlex
import sysconfig
import threading
import time
from pathlib import Path
from typing import Any

from rich.text import Text

from metacontroller.cli.terminal import WIDTH, coloured_diff, console
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.text import printable

_ACTION_STYLES = {"create": "green", "adopt": "green", "delete": "red", "recreate": "red"}
_ROUTINE_LEVELS = ("debug", "info")
_WHOLE_OBJECT_ACTIONS = ("create", "delete")
_SHORT_DIFF_LINES = 8
_SAME_SYNC_SECONDS = 1


class TerminalView:
    """Prints what the local loop reports. Several threads may call it at once.

    Unless `verbose`, it leaves out syncs that change nothing, and shortens the diff of a whole object.
    """

    def __init__(self, clock: Clock, *, verbose: bool = False) -> None:
        self._verbose = verbose
        self._unshown_calls: dict[str, tuple[float, str]] = {}
        """The time and details of each parent's last hook call, held back until the sync has something to
        show."""
        self._clock = clock
        self._console = console()
        self._lock = threading.RLock()
        self._heading: str | None = None
        """The parent whose heading the last printed lines are under, if any."""

    def cluster_ready(self, kubeconfig: Path, kubectl: Path) -> None:
        """Tell the user how to reach the cluster with kubectl."""
        config = shlex.quote(str(kubeconfig))
        our_scripts = sysconfig.get_path("scripts")
        programs = shlex.quote(f"{kubectl.parent}:{our_scripts}")
        export = f'export KUBECONFIG={config} PATH={programs}:"$PATH"'
        self._show(
            Text("\nThe cluster is ready. No container runs in it: Pods are only marked ready."),
            Text("To use kubectl, paste this into another terminal:\n"),
            Text(f"  {export}\n", "bold"),
        )

    def note(self, text: str) -> None:
        """Show a routine step."""
        self._show_with_time(_plain(text, "dim"))

    def problem(self, text: str) -> None:
        """Show something that the user must fix."""
        self._show_with_time(_plain(text, "red"))

    def hook_output(self, line: str) -> None:
        """Show a line that the hook printed."""
        self._show(Text.assemble(("hook | ", "magenta"), _plain(line.expandtabs(4))))

    def daemon_record(self, record: dict[str, Any]) -> None:
        """Show a record of the daemon's log, if it is about a sync or is at least a warning."""
        with self._lock:
            match record["msg"]:
                case "hook called":
                    milliseconds = record["seconds"] * 1000
                    detail = f"{record['hook']} hook, {milliseconds:.0f} ms ({record['trigger']})"
                    self._hook_called(record, f": {detail}")
                case "write" if "parent" in record:
                    self._show_under_parent(record, *_write_lines(record, whole=self._verbose))
                case "write":
                    self.note(f"{record['action']} {record['object']}: {record['reason']}")
                case "waiting":
                    text = f"  later {record['action']} {record['object']}: {record['reason']}"
                    self._show_under_parent(record, _plain(text, "blue"))
                case "sync failed":
                    self._show_under_parent(record, _plain(f"  sync failed: {record['error']}", "red"))
                case "controller started":
                    self.note(f"{record['controller']} started")
                case "controller not ready":
                    self.problem(
                        f"{record['controller']} is not ready ({record['reason']}): {record['error']}"
                    )
                case message if record.get("level") not in _ROUTINE_LEVELS:
                    fields = (
                        f"{key}={value}" for key, value in record.items() if key not in ("level", "ts", "msg")
                    )
                    self._show_with_time(_plain(" ".join((message, *fields)), "yellow"))

    def _hook_called(self, record: dict[str, Any], detail: str) -> None:
        if self._verbose:
            self._show_heading(record, detail)
        else:
            self._unshown_calls[_subject(record)] = self._clock.now(), detail

    def _show_heading(self, record: dict[str, Any], detail: str = "") -> None:
        self._show_with_time(Text.assemble(_plain(_subject(record), "bold"), _plain(detail)))
        self._heading = _subject(record)

    def _show_under_parent(self, record: dict[str, Any], *lines: Text) -> None:
        if call := self._unshown_calls.pop(_subject(record), None):
            called_at, detail = call
            # A sync can write or fail before it calls the hook. An old call belongs to an earlier sync, so
            # its details are left out.
            is_recent = self._clock.now() - called_at < _SAME_SYNC_SECONDS
            self._show_heading(record, detail if is_recent else "")
        # Parents sync concurrently, so repeat the heading if other lines were printed since.
        if self._heading != _subject(record):
            self._show_heading(record)
        self._show(*lines)
        self._heading = _subject(record)

    def _show_with_time(self, text: Text) -> None:
        local_time = time.localtime(self._clock.unix_time())
        prefix = time.strftime("%H:%M:%S ", local_time)
        self._show(Text.assemble((prefix, "dim"), text))

    def _show(self, *lines: Text) -> None:
        with self._lock:
            self._heading = None
            self._console.print(Text("\n").join(lines))


def _subject(record: dict[str, Any]) -> str:
    _kind, _, controller = record["controller"].rpartition("/")
    return f"{record['parent']} [{controller}]"


def _write_lines(record: dict[str, Any], *, whole: bool) -> list[Text]:
    style = _ACTION_STYLES.get(record["action"], "yellow")
    action = _plain(record["action"], style)
    lines = [Text.assemble("  ", action, _plain(f" {record['object']}: {record['reason']}"))]
    if diff := record.get("diff"):
        shown = diff.rstrip("\n")
        if record["action"] in _WHOLE_OBJECT_ACTIONS and not whole:
            shown = _shortened(shown)
        coloured = coloured_diff(shown, WIDTH - len("    "))
        lines += [Text.assemble("    ", line) for line in coloured.split() if line]
    return lines


def _shortened(diff: str) -> str:
    """Return the first lines of a whole object's diff, without apiVersion, kind and metadata."""
    lines = []
    in_envelope = True
    for line in diff.split("\n")[1:]:
        if not line[1:].startswith((" ", "- ")):
            in_envelope = line[1:].startswith(("apiVersion:", "kind:", "metadata:"))
        if not in_envelope:
            lines.append(line)
    if len(lines) > _SHORT_DIFF_LINES + 1:
        lines[_SHORT_DIFF_LINES:] = [f" ({len(lines) - _SHORT_DIFF_LINES} more lines; --verbose shows them)"]
    return "\n".join(lines)


def _plain(text: str, style: str = "") -> Text:
    """Escape users' text for the terminal. Line breaks are kept, because a traceback needs them."""
    return Text("\n    ".join(map(printable, text.split("\n"))), style)
