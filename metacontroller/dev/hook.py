"""The user's hook: how to run it, and whether it is up."""

import os
import socket
import subprocess
import threading
from collections.abc import Callable
from pathlib import Path

from metacontroller.dev import programs
from metacontroller.dev.process import Process
from metacontroller.model.errors import InputError


def find_command(folder: Path, given: str | None) -> list[str | Path]:
    if given:
        return ["/bin/sh", "-c", given]
    if (folder / "hook.py").is_file():
        # The user's Python, not ours, since theirs has the hook's libraries.
        return ["python3", "hook.py"]
    for script in ("hook.js", "hook.mjs"):
        if (folder / script).is_file():
            return [programs.toolchain("node"), script]
    if (folder / "go.mod").is_file():
        return [programs.toolchain("go"), "run", "."]
    if (folder / "hook.go").is_file():
        return [programs.toolchain("go"), "run", "hook.go"]
    raise InputError(
        f"{folder} has no hook.py, hook.js, hook.mjs, hook.go or go.mod: add one, "
        "or say how to start the hook with --command"
    )


class Hook:
    def __init__(
        self, folder: Path, command: list[str | Path], port: int, show: Callable[[str], None]
    ) -> None:
        self.port = port
        self._folder, self._command, self._show = folder, command, show
        self._running: tuple[Process, threading.Thread] | None = None

    def restart(self) -> None:
        self.stop()
        env = os.environ | {"HOST": "127.0.0.1", "PORT": str(self.port), "PYTHONUNBUFFERED": "1"}
        # Python's bytecode cache misses an edit that keeps a file's size within the same second.
        env["PYTHONDONTWRITEBYTECODE"] = "1"
        process = Process(self._command, subprocess.PIPE, cwd=self._folder, env=env)
        self._running = process, process.follow(self._show)

    def stop(self) -> None:
        """On return, all of its output has been shown."""
        if self._running:
            process, reader = self._running
            self._running = None
            process.stop()
            # Bounded, because a child that left the process group may still hold the pipe.
            reader.join(timeout=5)

    def exit_status(self) -> int | None:
        """Not None once it has exited by itself, until the next `stop`."""
        return self._running[0].poll() if self._running else None

    def listens(self) -> bool:
        with socket.socket() as probe:
            probe.settimeout(1)
            return self._running is not None and probe.connect_ex(("127.0.0.1", self.port)) == 0
