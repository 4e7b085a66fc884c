"""The main workload on one replica and on four, and what a fifth causes by joining them."""

import math
import time

from benchmarks import web_apps
from benchmarks.program import WORKERS, Program
from benchmarks.run import Figures, Run, fresh_run, named
from tests.rig.manager import Manager

REPLICAS = 4
RESYNCS_A_SECOND = 1000
SHORTEST_RESYNC_SECONDS = 5
WRITES = ("create", "update", "patch", "delete")
# A replica that joins writes its buckets, its entry of `status.shards`, and that it has started.
BOOKKEEPING = ("leases", "compositecontrollers", "events")
# Longer than a hand-over between live replicas takes.
STEADY_SECONDS = 5


def measure(program: Program, parents: int) -> Figures:
    """Each replica's cost as a share of a single replica's, which runs without `--sharding`."""
    with fresh_run(program, f"sharding: {parents:,} parents on one replica") as run:
        (single,) = costs(run, parents, replicas=1)
        figures = named("One replica", single | run.health())
    # As many workers in all as before, so that the API server bears the same load.
    sharded = program.with_flags("--sharding", f"--workers={math.ceil(WORKERS / REPLICAS)}")
    with fresh_run(sharded, f"sharding: the same on {REPLICAS} replicas") as run:
        replicas = costs(run, parents, REPLICAS)
        for name, whole in single.items():
            each = [replica[name] for replica in replicas]
            figures[f"Four replicas: {name}, the most"] = max(each)
            figures[f"Four replicas: {name}, largest share of the one's"] = max(each) / whole
            figures[f"Four replicas: {name}, smallest share of the one's"] = min(each) / whole
        return figures | named("A fifth joins", join(run, parents) | run.health())


def costs(run: Run, parents: int, replicas: int) -> list[Figures]:
    """Start all replicas at once, converge, resync, and return the figures of each."""
    web_apps.converge(run, parents, replicas)
    wait_for_steady_shares(run, parents)
    converged = [replica.cpu_seconds() for replica in run.replicas]
    resynced = resync_cpu(run, parents)
    return [
        {
            "parents": share(replica),
            "peak MiB": replica.peak_mib(),
            "CPU seconds to converge": converge_seconds,
            "CPU seconds in a resync": resync_seconds,
        }
        for replica, converge_seconds, resync_seconds in zip(run.replicas, converged, resynced, strict=True)
    ]


def resync_cpu(run: Run, parents: int) -> list[float]:
    """Each replica's CPU seconds for one resync of all parents, at a rate that one replica can keep."""
    period = max(1, parents // RESYNCS_A_SECOND)
    run.ask_hook("/reset")
    run.api.patch("CompositeController", "apps", spec={"resyncPeriodSeconds": period})
    # The first round is the controller's restart.
    run.wait_for_parents(parents)
    run.ask_hook("/reset")
    before = [replica.cpu_seconds() for replica in run.replicas]
    syncs = parents * math.ceil(SHORTEST_RESYNC_SECONDS / period)
    run.wait(lambda: run.ask_hook()["calls"] >= syncs, "every parent is resynced")
    rounds = run.ask_hook()["calls"] / parents
    return [(each.cpu_seconds() - began) / rounds for each, began in zip(run.replicas, before, strict=True)]


def join(run: Run, parents: int) -> Figures:
    """Add a replica to those that have converged, with no resync due."""
    run.api.patch("CompositeController", "apps", spec={"resyncPeriodSeconds": None})
    wait_for_steady_shares(run, parents)
    run.wait_for_quiet()
    run.ask_hook("/reset")
    mark = run.cluster.audit_mark()
    joiner = run.add_replica()
    run.wait(lambda: share(joiner), "the new replica has parents")
    wait_for_steady_shares(run, parents)
    run.wait_for_quiet()
    counts = run.ask_hook("/most")
    written = [each["resource"] for each in run.cluster.requests_since(mark) if each["verb"] in WRITES]
    return {
        "parents that moved to it": share(joiner),
        "writes to parents and children": sum(resource not in BOOKKEEPING for resource in written),
        "writes of Events": written.count("events"),
        "syncs for each parent that moved": counts["calls"] / share(joiner),
        "most syncs of one parent": counts["most"],
    }


def share(replica: Manager) -> int:
    """How many parents a replica works on."""
    return sum(controller["parents"] for controller in replica.health("/controllers").json())


def wait_for_steady_shares(run: Run, parents: int) -> None:
    """Wait until every replica has parents, every parent has a replica, and none moves any more."""

    def steady() -> bool:
        before = [share(replica) for replica in run.replicas]
        if sum(before) != parents or not all(before):
            return False
        time.sleep(STEADY_SECONDS)
        return before == [share(replica) for replica in run.replicas]

    run.wait(steady, "the replicas have divided the parents")
