"""What tracing costs: the main workload converges and resyncs without it, and with every span exported."""

from dataclasses import replace
from functools import partial

from benchmarks import off_and_on, web_apps
from benchmarks.program import Program
from benchmarks.run import Figures, fresh_run, named
from tests.rig.collector import Collector

# The default is 5 s. The last batch must be sent while the run waits for quiet, or its CPU is not counted.
EXPORT_DELAY = {"OTEL_BSP_SCHEDULE_DELAY": "500"}


def measure(program: Program, parents: int) -> Figures:
    """Use a fresh cluster each time. The collector runs in this process, so its CPU is not counted."""
    return off_and_on.compare("Tracing", partial(_converge_and_resync, program, parents))


def _converge_and_resync(program: Program, parents: int, state: str) -> Figures:
    with Collector() as collector:
        env = collector.env | EXPORT_DELAY if state == "on" else {"OTEL_SDK_DISABLED": "true"}
        with fresh_run(replace(program, env=env), f"tracing {state}, with {parents:,} parents") as run:
            converged = web_apps.converge(run, parents)
            spans = len(collector.spans())
            assert bool(spans) == (state == "on"), (
                f"the collector received {spans} spans with tracing {state}"
            )
            figures = named("Converge", converged | {"spans a parent": spans / parents})
            return figures | web_apps.resync(run, parents) | run.health()
