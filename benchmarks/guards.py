"""What the hold on unexplained deletions costs. It is the one default guard that can be turned off."""

import statistics

from benchmarks import web_apps
from benchmarks.program import Program
from benchmarks.run import HEALTH, Figures, fresh_run, named
from tests.rig.api import rule

CHILDREN = ("Secret", "PersistentVolumeClaim", "ConfigMap", "Service")

RULE_FIELDS = {"off": {"deletionPolicy": "Delete"}, "on": {}}
COMPARED = ("Converge: CPU seconds", "Converge: API requests a parent", "Resync: CPU ms a sync")


def measure(program: Program, parents: int) -> Figures:
    """Converge and resync parents that have a Secret and a claim. Nothing is deleted, so nothing is held."""
    runs = {"off": [], "on": []}
    # In this order, a steady drift of the machine's speed cancels out.
    for state in ("off", "on", "on", "off"):
        runs[state].append(_converge_and_resync(program, parents, state))
    return {
        f"{name}, guard {state}": statistics.mean(figures[name] for figures in runs[state])
        for name in COMPARED
        for state in runs
    } | named("Guard on", {name: max(figures[name] for figures in runs["on"]) for name in HEALTH})


def _converge_and_resync(program: Program, parents: int, state: str) -> Figures:
    with fresh_run(program, f"guard {state}, with {parents:,} parents") as run:
        rules = [rule(kind, "InPlace", **RULE_FIELDS[state]) for kind in CHILDREN]
        figures = named("Converge", web_apps.converge(run, parents, hook="/stateful", rules=rules))
        return figures | web_apps.resync(run, parents) | run.health()
