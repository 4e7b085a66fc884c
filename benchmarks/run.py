"""What every workload runs on: a fresh cluster, the hook, and one manager at a time."""

import math
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.vitals import LEASE, Vitals
from metacontroller.dev import programs
from metacontroller.dev.ports import claim_port
from metacontroller.dev.process import Process
from tests.rig.cluster import Cluster
from tests.rig.manager import Manager, local_get
from tests.rig.waiting import eventually

Figures = dict[str, float]
PATIENCE = 3600
ELECTION = ("--leader-election", "--leader-election-namespace=default")
LEASE_SECONDS = 15


class Run:
    def __init__(self, cluster: Cluster, hook_port: int, command: list[str]) -> None:
        self.cluster, self.api, self.hook_port, self.command = cluster, cluster.api, hook_port, command
        self.log = cluster.folder / "manager.log"
        self.manager: Manager | None = None
        self.vitals: list[Vitals] = []

    def start(self) -> float:
        """Start the manager and return when that was."""
        self.ask_hook("/reset")
        # A killed manager leaves its Lease, and the next would wait for that to expire.
        self.api.delete("Lease", LEASE)
        program, *flags = self.command
        began = time.monotonic()
        self.manager = Manager(program, self.cluster.kubeconfig("manager"), self.log, *ELECTION, *flags)
        self.vitals.append(Vitals(self.manager, self.api))
        return began

    def stop(self) -> None:
        if self.manager:
            try:
                self.vitals[-1].finish()
            finally:
                self.manager.kill()
                self.manager = None

    def health(self) -> Figures:
        """The worst that any of this run's managers showed."""
        oldest = max((age for each in self.vitals for age in each.lease_ages), default=math.inf)
        return {
            "slowest /healthz ms": max(each.slowest_health_ms for each in self.vitals),
            "failed /healthz": sum(each.failed_health_checks for each in self.vitals),
            "oldest Lease seconds": oldest,
            "Lease kept": float(oldest < LEASE_SECONDS),
        }

    def hooks(self, **paths: str) -> dict:
        base = f"http://127.0.0.1:{self.hook_port}"
        return {hook: {"webhook": {"url": base + path}} for hook, path in paths.items()}

    def ask_hook(self, path: str = "/") -> dict:
        return local_get(self.hook_port, path).json()

    def requests_since(self, mark: int) -> int:
        """Lease renewals are left out: they follow the clock, not the work."""
        return sum(request["resource"] != "leases" for request in self.cluster.requests_since(mark))

    def wait(self, check: Callable[[], object], what: str) -> None:
        def checked() -> object:
            self.manager.assert_running()
            return check()

        eventually(checked, what, PATIENCE)

    def wait_for_parents(self, count: int) -> None:
        self.wait(lambda: self.ask_hook()["complete"] >= count, "the hook sees every child")

    def wait_for_quiet(self) -> None:
        def quiet() -> bool:
            before = self.ask_hook()["calls"]
            time.sleep(1)
            return self.ask_hook()["calls"] == before

        self.wait(quiet, "the hook falls quiet")

    def create_all(self, objects: Iterable[dict]) -> None:
        local = threading.local()

        def create(body: dict) -> None:
            if not hasattr(local, "api"):
                local.api = self.api.within("default")
            local.api.create(body)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(create, objects))


def announce(command: list[str], title: str) -> None:
    print(f"{Path(command[0]).name}: {title}", file=sys.stderr, flush=True)


@contextmanager
def fresh_run(command: list[str], title: str) -> Iterator[Run]:
    announce(command, title)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="metacontroller-bench-")))
        port = stack.enter_context(claim_port())
        hook = [programs.toolchain("node"), Path(__file__).with_name("hook.js"), str(port)]
        stack.callback(Process(hook, sys.stderr.fileno()).stop)
        # Without kube-controller-manager, whose ReplicaSets would compete for the cores.
        run = Run(stack.enter_context(Cluster(folder, controllers=False)), port, command)
        stack.callback(run.stop)
        eventually(run.ask_hook, "the hook listens")
        yield run


def named(prefix: str, figures: Figures) -> Figures:
    return {f"{prefix}: {name}": value for name, value in figures.items()}
