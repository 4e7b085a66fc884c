"""Memory under steady churn: a constant number of parents, whose names never come back."""

import statistics
import time
from collections import deque
from itertools import count

from benchmarks import web_apps
from benchmarks.program import Program
from benchmarks.run import Figures, fresh_run, named

ROUNDS_A_SECOND = 5


def measure(program: Program, parents: int, seconds: int) -> Figures:
    """Each round edits a parent, deletes a child, and replaces the oldest parent with a new one."""
    with fresh_run(program, f"a soak of {seconds} s") as run:
        web_apps.converge(run, parents)
        run.api.patch("CompositeController", "apps", spec={"resyncPeriodSeconds": 30})
        live = deque(f"app-{n}" for n in range(parents))
        times, resident, began = [], [], time.monotonic()
        for n in count():
            run.api.patch("Thing", live[len(live) // 2], spec={"stamp": f"round-{n}"})
            run.api.delete("ConfigMap", live[len(live) // 3])
            oldest = live.popleft()
            run.api.delete("Thing", oldest)
            # There is no garbage collector here.
            for kind in web_apps.CHILDREN:
                run.api.delete(kind, oldest)
            live.append(f"app-{parents + n}")
            run.api.create(web_apps.app(live[-1]))

            times.append(time.monotonic() - began)
            resident.append(run.manager.resident_mib())
            if times[-1] >= seconds and n >= 2:
                break
            time.sleep(max(0, (n + 1) / ROUNDS_A_SECOND - times[-1]))
        # The first third is warm-up: pools and bounded caches are still filling.
        warm = len(times) // 3
        figures = {
            "parents replaced": len(times),
            "MiB at the start": resident[0],
            "MiB after a third": resident[warm],
            "MiB at the end": resident[-1],
            "MiB an hour, after a third": statistics.linear_regression(times[warm:], resident[warm:]).slope
            * 3600,
            "peak MiB": run.manager.peak_mib(),
        }
        return named("Soak", figures | run.health())
