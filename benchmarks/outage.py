"""What a manager asks of the API server while it cannot reach it, and what it then needs to catch up."""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from benchmarks.program import Program
from benchmarks.run import Figures, Run, fresh_run, named
from benchmarks.workloads import CONFIGS, settle, thing
from tests.rig.cluster import Cluster
from tests.rig.relay import Relay

EDITS_A_SECOND = 2
CHURN_SECONDS_BEFORE = 3
# Listing every parent more often would take CPU from the manager that is catching up.
POLL_SECONDS = 0.25


class BreakableRelay(Relay):
    """A relay that can be taken down, and that counts the requests that it forwards and those that it drops.

    The audit log cannot give these counts: it misses dropped requests, and has a watch only once it ends.
    """

    def __init__(self, cluster: Cluster) -> None:
        self.forwarded: list[str] = []
        self.dropped: list[str] = []
        self._connections: set[socket.socket] = set()
        self._is_down = False
        super().__init__(cluster)
        self.refuse = self._count_or_drop

    @contextmanager
    def down(self) -> Iterator[None]:
        """Cut every open connection and drop each new request. Both counts start again from zero."""
        self.dropped.clear()
        self._is_down = True
        for connection in self._connections.copy():
            # SSLSocket.shutdown would also discard the TLS state, which a handler's thread is still using.
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        try:
            yield
        finally:
            self.forwarded.clear()
            self._is_down = False

    def finish_request(self, request: socket.socket, client_address: tuple[str, int]) -> None:
        self._connections.add(request)
        try:
            super().finish_request(request, client_address)
        finally:
            self._connections.discard(request)

    def _count_or_drop(self, method: str, path: str) -> None:
        if self._is_down:
            self.dropped.append(f"{method} {path}")
            # This closes the connection. A refusal carries Retry-After, which would set the pace of retries.
            raise ConnectionAbortedError
        self.forwarded.append(f"{method} {path}")


def measure(program: Program, parents: int, seconds: int) -> Figures:
    """Edit converged parents through an outage of this length, and wait until each shows its last edit."""
    names = [f"parent-{n}" for n in range(parents // 4)]
    with (
        fresh_run(program, f"an outage of {seconds} s, with {len(names):,} parents") as run,
        BreakableRelay(run.cluster) as relay,
    ):
        # A leader that cannot renew its Lease exits.
        run.leader_election = False
        run.create_all(thing(name, 1) for name in names)
        run.create_controller("configs", run.hooks(sync="/configs"), CONFIGS)
        # The relay is slow, so the children are created without it.
        run.start()
        settle(run, len(names))
        run.stop()
        run.kubeconfig = relay.kubeconfig
        run.start()
        settle(run, len(names))

        churn(run, names, CHURN_SECONDS_BEFORE, stamp="before")
        with relay.down():
            churn(run, names, seconds, stamp="during")
        ended = time.monotonic()
        run.wait(lambda: has_converged(run), "every status shows its parent's last edit")
        recovery_seconds = time.monotonic() - ended
        run.wait_for_quiet()
        figures = {
            "API requests attempted during it": len(relay.dropped),
            "API requests to converge after it": len(relay.forwarded),
            "seconds to converge after it": recovery_seconds,
        }
        return named("Outage", figures | run.health())


def churn(run: Run, names: list[str], seconds: int, *, stamp: str) -> None:
    """Edit the parents in turn at a steady rate, directly at the API server."""
    began = time.monotonic()
    for n in range(seconds * EDITS_A_SECOND):
        run.api.patch("Thing", names[n % len(names)], spec={"stamp": f"{stamp}-{n}"})
        time.sleep(max(0, began + (n + 1) / EDITS_A_SECOND - time.monotonic()))


def has_converged(run: Run) -> bool:
    """Whether every parent's status has its stamp, which the hook reports once the child has it."""
    time.sleep(POLL_SECONDS)
    return all(parent["status"]["stamp"] == parent["spec"]["stamp"] for parent in run.api.list("Thing"))
