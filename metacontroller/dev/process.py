"""Starts child processes that cannot outlive this process."""

import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from metacontroller.dev.programs import ProgramError


class Process(subprocess.Popen[bytes]):
    """A program in its own process group, with stdout and stderr joined.

    A guard shell in the same group waits for a pipe from us to close, and then kills the group. This also
    kills the program's own children (`go run` has one). It works even if we are killed, because the kernel
    then closes the pipe.
    """

    def __init__(
        self,
        command: Sequence[str | Path],
        output: IO[bytes] | int,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", "read _; kill -s KILL 0"], stdin=subprocess.PIPE, process_group=0
        )
        try:
            super().__init__(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=cwd,
                env=env,
                process_group=self._guard.pid,
            )
        except OSError as error:
            self._guard.communicate()
            raise ProgramError(f"cannot start {command[0]}: {error.strerror}") from error

    def follow(self, show: Callable[[str], None]) -> threading.Thread:
        """Pass each line of a piped output to `show`, from a thread that ends when the output does."""

        def read(output: IO[bytes]) -> None:
            with output:
                for line in output:
                    show(line.decode(errors="replace").rstrip("\r\n"))

        reader = threading.Thread(target=read, args=(self.stdout,), daemon=True)
        reader.start()
        return reader

    def stop(self) -> None:
        """Kill the program and whatever it started, and wait for it to exit. Safe to call again."""
        if self._guard.returncode is None:
            self._guard.communicate()
        self.kill()
        self.wait()
