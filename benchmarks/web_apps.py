"""The main workload: parents with four children each. Its steps share one converged cluster."""

import json
import os
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from benchmarks.program import Program
from benchmarks.run import PATIENCE, Figures, Run, announce, fresh_run, named
from tests.rig.api import obj, rule

CHILDREN = ("ServiceAccount", "ConfigMap", "Service", "Deployment")
RULES = tuple(rule(kind, "InPlace") for kind in CHILDREN)
RESYNC_SECONDS = 8
EDITS = 100
SMALL_PARENTS = 100


def measure(program: Program, parents: int, steps: list[str]) -> Figures:
    """Converge, and then take these of `STEPS`."""
    with fresh_run(program, f"converge, with {parents:,} parents") as run:
        figures = named("Converge", converge(run, parents))
        for step in steps:
            announce(program, step)
            figures |= STEPS[step](run, parents)
        return figures | named("Throughout", run.health())


def measure_small(program: Program) -> Figures:
    """Converge a small installation, where the start and the interpreter count most."""
    with fresh_run(program, f"small, with {SMALL_PARENTS} parents") as run:
        figures = converge(run, SMALL_PARENTS)
        return named(f"Converge {SMALL_PARENTS} parents", figures | run.health())


def app(name: str) -> dict:
    return obj("Thing", name, spec={"image": "app:1", "stamp": "0"})


def converge(
    run: Run, parents: int, replicas: int = 1, *, hook: str = "/sync", rules: Sequence[dict] = RULES
) -> Figures:
    """From the manager's start until every parent has its children and its status."""
    run.create_all(app(f"app-{n}") for n in range(parents))
    run.create_controller("apps", run.hooks(sync=hook), *rules)
    mark = run.cluster.audit_mark()
    began = run.start(replicas)
    run.wait_for_parents(parents)
    run.wait(lambda: all(each["status"]["ready"] for each in run.api.list("Thing")), "every status")
    seconds = time.monotonic() - began
    run.wait_for_quiet()
    return {
        "seconds": seconds,
        "CPU seconds": run.manager.cpu_seconds(),
        "API requests a parent": run.requests_since(mark) / parents,
        "hook calls a parent": run.ask_hook()["calls"] / parents,
        "peak MiB": run.manager.peak_mib(),
    }


def restart(run: Run, parents: int, title: str = "Restart") -> Figures:
    """From a start over converged parents until each has been synced once."""
    run.stop()
    mark, began = run.cluster.audit_mark(), run.start()
    run.wait_for_parents(parents)
    seconds = time.monotonic() - began
    run.wait_for_quiet()
    figures = {
        "seconds": seconds,
        "API requests": run.requests_since(mark),
        "peak MiB": run.manager.peak_mib(),
    }
    return named(title, figures)


@contextmanager
def resyncing(run: Run, parents: int) -> Iterator[None]:
    """Every parent is due each second."""
    run.api.patch("CompositeController", "apps", spec={"resyncPeriodSeconds": 1})
    # Twice, since the first round is the controller's restart.
    for _ in range(2):
        run.ask_hook("/reset")
        run.wait_for_parents(parents)
    yield
    run.api.patch("CompositeController", "apps", spec={"resyncPeriodSeconds": None})


def resync(run: Run, parents: int) -> Figures:
    """Syncs in which nothing has changed."""
    with resyncing(run, parents):
        run.ask_hook("/reset")
        mark, cpu = run.cluster.audit_mark(), run.manager.cpu_seconds()
        time.sleep(RESYNC_SECONDS)
        calls = run.ask_hook()["calls"]
        return {
            "Resync: syncs a second": calls / RESYNC_SECONDS,
            "Resync: CPU ms a sync": (run.manager.cpu_seconds() - cpu) * 1000 / calls,
            "Resync: API requests a sync": run.requests_since(mark) / calls,
        }


def change(run: Run, parents: int) -> Figures:
    """During resyncs: from editing a parent until its child shows the edit, at ten edits a second."""
    count = min(EDITS, parents)
    with resyncing(run, parents):
        delays = edit_delays(run, [f"app-{n * (parents // count)}" for n in range(count)], 0.1)
    return named("Change during resync", percentiles(delays))


def edit_delays(run: Run, names: list[str], pause_seconds: float) -> list[float]:
    """Edit each of these parents once, and return the milliseconds until its ConfigMap showed the edit."""
    sent, delays = {}, []
    http, url = run.api.within("default").http, run.api.url("ConfigMap")
    version = http.get(url, params={"limit": 1}).json()["metadata"]["resourceVersion"]
    query = {"watch": "true", "resourceVersion": version, "timeoutSeconds": PATIENCE}
    stream = http.get(url, params=query, stream=True)

    def watch() -> None:
        for line in stream.iter_lines(chunk_size=None):
            if began := sent.pop(json.loads(line)["object"]["data"]["stamp"], None):
                delays.append((time.monotonic() - began) * 1000)
            if len(delays) == len(names):
                return

    threading.Thread(target=watch, daemon=True).start()
    for n, name in enumerate(names):
        sent[f"edit-{n}"] = time.monotonic()
        run.api.patch("Thing", name, spec={"stamp": f"edit-{n}"})
        time.sleep(pause_seconds)
    run.wait(lambda: len(delays) == len(names), "every edit arrives")
    return delays


def percentiles(delays_ms: list[float]) -> Figures:
    """The median and the 95th percentile of two or more delays."""
    return {
        "median ms": statistics.median(delays_ms),
        "p95 ms": statistics.quantiles(delays_ms, n=20, method="inclusive")[-1],
    }


def slow_hook(run: Run, parents: int) -> Figures:
    """A restart when the hook takes 100 ms a call."""
    run.stop()
    run.api.patch("CompositeController", "apps", spec={"hooks": run.hooks(sync="/slow")})
    began = run.start()
    run.wait_for_parents(parents)
    seconds = time.monotonic() - began
    run.stop()
    run.api.patch("CompositeController", "apps", spec={"hooks": run.hooks(sync="/sync")})
    return {"Restart with a 100 ms hook: seconds": seconds}


def crowd(run: Run, parents: int) -> Figures:
    """A restart among ten unrelated 8 KB ConfigMaps a parent, as in a shared cluster."""
    run.stop()
    run.create_all(
        obj("ConfigMap", f"other-{n}", data={"blob": os.urandom(4000).hex()}) for n in range(10 * parents)
    )
    return restart(run, parents, f"Restart among {10 * parents:,} unrelated ConfigMaps")


# In the order in which they must run: the last two leave the cluster unfit for those before.
STEPS: dict[str, Callable[[Run, int], Figures]] = {
    "restart": restart,
    "resync": resync,
    "change": change,
    "slow_hook": slow_hook,
    "crowd": crowd,
}
