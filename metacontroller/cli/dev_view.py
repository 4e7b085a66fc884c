"""Shows the local loop in a terminal: each sync, with its writes as diffs."""

import shlex
import sysconfig
import threading
import time
from pathlib import Path
from typing import Any

from rich.text import Text

from metacontroller.cli.terminal import coloured_diff, console
from metacontroller.runtime.logs import printable

_ACTION_STYLES = {"create": "green", "adopt": "green", "delete": "red", "recreate": "red"}
_ROUTINE_LEVELS = ("debug", "info")


class TerminalView:
    def __init__(self) -> None:
        self._console = console()
        self._lock = threading.RLock()
        self._heading: str | None = None
        """The parent under whose name the last lines stand."""

    def cluster_ready(self, kubeconfig: Path, kubectl: Path) -> None:
        config, programs = (
            shlex.quote(str(kubeconfig)),
            shlex.quote(f"{kubectl.parent}:{sysconfig.get_path('scripts')}"),
        )
        export = f'export KUBECONFIG={config} PATH={programs}:"$PATH"'
        self._show(
            Text("\nThe cluster is ready. No container runs in it: Pods are only marked ready."),
            Text("To use kubectl, paste this into another terminal:\n"),
            Text(f"  {export}\n", "bold"),
        )

    def note(self, text: str) -> None:
        self._event(_plain(text, "dim"))

    def problem(self, text: str) -> None:
        self._event(_plain(text, "red"))

    def hook_output(self, line: str) -> None:
        self._show(Text.assemble(("hook | ", "magenta"), _plain(line.expandtabs(4))))

    def daemon_record(self, record: dict[str, Any]) -> None:
        with self._lock:
            match record["msg"]:
                case "hook called":
                    detail = f"{record['hook']} hook, {record['seconds'] * 1000:.0f} ms ({record['trigger']})"
                    self._open(record, f": {detail}")
                case "write" if "parent" in record:
                    self._under_parent(record, *_write(record))
                case "write":
                    self.note(f"{record['action']} {record['object']}: {record['reason']}")
                case "sync failed":
                    self._under_parent(record, _plain(f"  sync failed: {record['error']}", "red"))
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
                    self._event(_plain(" ".join((message, *fields)), "yellow"))

    def _open(self, record: dict[str, Any], detail: str = "") -> None:
        self._event(Text.assemble(_plain(_subject(record), "bold"), _plain(detail)))
        self._heading = _subject(record)

    def _under_parent(self, record: dict[str, Any], *lines: Text) -> None:
        # Parents sync side by side, so another's lines may have come between.
        if self._heading != _subject(record):
            self._open(record)
        self._show(*lines)
        self._heading = _subject(record)

    def _event(self, text: Text) -> None:
        self._show(Text.assemble((time.strftime("%H:%M:%S "), "dim"), text))

    def _show(self, *lines: Text) -> None:
        with self._lock:
            self._heading = None
            self._console.print(Text("\n").join(lines))


def _subject(record: dict[str, Any]) -> str:
    return f"{record['parent']} [{record['controller'].rpartition('/')[2]}]"


def _write(record: dict[str, Any]) -> list[Text]:
    action = _plain(record["action"], _ACTION_STYLES.get(record["action"], "yellow"))
    lines = [Text.assemble("  ", action, _plain(f" {record['object']}: {record['reason']}"))]
    if diff := record.get("diff"):
        lines += [Text.assemble("    ", line) for line in coloured_diff(diff.rstrip("\n")).split()]
    return lines


def _plain(text: str, style: str = "") -> Text:
    """Line breaks stay, as a traceback needs them. Other control characters are spelt out."""
    return Text("\n    ".join(map(printable, text.split("\n"))), style)
