"""What the hold on unexplained deletions costs. It is the one default guard that can be turned off."""

from benchmarks import web_apps
from benchmarks.program import Program
from benchmarks.run import Figures, fresh_run, named
from tests.rig.api import rule

CHILDREN = ("Secret", "PersistentVolumeClaim", "ConfigMap", "Service")


def measure(program: Program, parents: int) -> Figures:
    """Converge and resync parents that have a Secret and a claim, on two fresh clusters."""
    off = _converge_and_resync(program, parents, "off", deletionPolicy="Delete")
    on = _converge_and_resync(program, parents, "on")
    on["CPU as % of off"] = 100 * on["CPU seconds"] / off["CPU seconds"]
    return named("Guard off", off) | named("Guard on", on)


def _converge_and_resync(program: Program, parents: int, state: str, **rule_fields: str) -> Figures:
    with fresh_run(program, f"guard {state}, with {parents:,} parents") as run:
        rules = [rule(kind, "InPlace", **rule_fields) for kind in CHILDREN]
        figures = web_apps.converge(run, parents, hook="/stateful", rules=rules)
        return figures | web_apps.resync(run, parents) | run.health()
