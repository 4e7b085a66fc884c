"""Measures one workload without a feature and with it."""

import statistics
from collections.abc import Callable

from benchmarks.run import HEALTH, Figures, named

ORDER = ("off", "on", "on", "off")
"""In this order, a steady drift of the machine's speed cancels out."""


def compare(feature: str, measure: Callable[[str], Figures]) -> Figures:
    """Measure each state twice. Return the means, the worst health, and the ratio of each CPU figure."""
    runs = [(state, measure(state)) for state in ORDER]
    off, on = (_combined([figures for each, figures in runs if each == state]) for state in ("off", "on"))
    ratios = {name: on[name] / off[name] for name in off if "CPU" in name}
    return named(f"{feature} off", off) | named(f"{feature} on", on) | named(f"{feature} on ÷ off", ratios)


def _combined(runs: list[Figures]) -> Figures:
    return {name: (max if name in HEALTH else statistics.mean)(run[name] for run in runs) for name in runs[0]}
