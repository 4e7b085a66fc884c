"""What the hold on unexplained deletions costs. It is the one default guard that can be turned off."""

from functools import partial

from benchmarks import off_and_on, web_apps
from benchmarks.program import Program
from benchmarks.run import Figures, fresh_run, named
from tests.rig.api import rule

CHILDREN = ("Secret", "PersistentVolumeClaim", "ConfigMap", "Service")

RULE_FIELDS = {"off": {"deletionPolicy": "Delete"}, "on": {}}
COMPARED = ("Converge: CPU seconds", "Converge: API requests a parent", "Resync: CPU ms a sync")


def measure(program: Program, parents: int) -> Figures:
    """Converge and resync parents that have a Secret and a claim. Nothing is deleted, so nothing is held."""
    return off_and_on.compare("Guard", partial(_converge_and_resync, program, parents))


def _converge_and_resync(program: Program, parents: int, state: str) -> Figures:
    with fresh_run(program, f"guard {state}, with {parents:,} parents") as run:
        rules = [rule(kind, "InPlace", **RULE_FIELDS[state]) for kind in CHILDREN]
        figures = named("Converge", web_apps.converge(run, parents, hook="/stateful", rules=rules))
        figures |= web_apps.resync(run, parents)
        return {name: figures[name] for name in COMPARED} | run.health()
