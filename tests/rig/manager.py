"""The program under test, as a daemon or as one command."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import requests

from metacontroller.dev.ports import claim_port
from metacontroller.dev.process import Process
from tests.rig.waiting import eventually

METACONTROLLER = str(Path(sys.executable).with_name("metacontroller"))


def run(*args: str | Path, stdin: str = "", env: dict[str, str] | None = None) -> subprocess.CompletedProcess:
    """Run one `metacontroller` command to its end. It never finds the developer's own cluster."""
    return subprocess.run(
        [METACONTROLLER, *args],
        input=stdin,
        env=os.environ | {"KUBECONFIG": os.devnull} | (env or {}),
        capture_output=True,
        text=True,
        timeout=120,
    )


class Manager:
    """A daemon, started with nothing but flags that the Go original has too."""

    def __init__(
        self, program: str, kubeconfig: Path, log: Path, *flags: str, env: dict[str, str] | None = None
    ) -> None:
        self.log, self._ports = log, ExitStack()
        self.metrics_port = self._ports.enter_context(claim_port())
        self.health_port = self._ports.enter_context(claim_port())
        command = [
            program,
            f"--kubeconfig={kubeconfig}",
            f"--metrics-address=127.0.0.1:{self.metrics_port}",
            f"--health-probe-bind-address=127.0.0.1:{self.health_port}",
            *flags,
        ]
        with log.open("ab") as output:
            self.process = Process(command, output, env=os.environ | (env or {}))

    def wait_ready(self) -> "Manager":
        def ready() -> bool:
            self.assert_running()
            return self.health("/readyz").ok

        eventually(ready, "the manager's /readyz answers 200", 60)
        return self

    def assert_running(self) -> None:
        status = self.process.poll()
        assert status is None, f"the manager exited with status {status}\n{self.log.read_text()[-2000:]}"

    def health(self, path: str) -> requests.Response:
        return local_get(self.health_port, path)

    def metrics(self) -> str:
        return local_get(self.metrics_port, "/metrics").text

    def cpu_seconds(self) -> float:
        """The process's CPU clock. /proc counts in ticks of 10 ms, which is too coarse for an idle daemon."""
        clock = ctypes.c_int()
        error = ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(clock))
        assert not error, os.strerror(error)
        return time.clock_gettime(clock.value)

    def peak_mib(self) -> float:
        return self._mib("VmHWM:")

    def resident_mib(self) -> float:
        return self._mib("VmRSS:")

    def terminate(self, timeout: float = 30) -> int:
        self.process.terminate()
        return self.process.wait(timeout)

    def kill(self) -> None:
        if "COVERAGE_PROCESS_CONFIG" in os.environ:
            # A killed process saves no coverage. See coverage_site/sitecustomize.py.
            self.process.send_signal(signal.SIGUSR1)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(5)
        self.process.stop()
        self._ports.close()

    def _mib(self, field: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(field)[2].split()[0]) / 1024


def local_get(port: int, path: str) -> requests.Response:
    with requests.Session() as http:
        http.trust_env = False
        return http.get(f"http://127.0.0.1:{port}{path}", timeout=30)
