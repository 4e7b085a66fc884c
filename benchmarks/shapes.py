"""Runs a workload at two sizes, so that a cost that outgrows its work shows."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.program import Program
from benchmarks.run import Figures, Run, fresh_run, named

Workload = Callable[[Run, int], Figures]
DEFAULT_PARENTS = 2000
# Every workload reports these two. The cost leaves out the manager's start, which would hide growth.
COST = "CPU ms a unit"
PEAK = "peak MiB"
LEAST_CPU_SECONDS = 0.01


def cost(cpu_seconds: float, units: int) -> Figures:
    """The figure by which growth is judged. A tiny run can take less than the start that was subtracted."""
    return {COST: max(cpu_seconds, LEAST_CPU_SECONDS) * 1000 / units}


@dataclass(frozen=True)
class Shape:
    """A workload, what its size counts, and its two sizes at the default `--parents`."""

    name: str
    unit: str
    workload: Workload
    small: int
    large: int
    flags: tuple[str, ...] = ()

    def sizes(self, parents: int) -> tuple[int, int]:
        """The two sizes for this `--parents`, which keep their proportion."""
        small = max(1, self.small * parents // DEFAULT_PARENTS)
        return small, small * self.large // self.small

    def label(self, size: int) -> str:
        """What the names of the figures at this size begin with."""
        return f"`{self.name}` at {size:,}"

    def measure_at(self, program: Program, size: int) -> Figures:
        """Run the workload once, on a control plane of its own."""
        with fresh_run(program.with_flags(*self.flags), f"{self.name} at {size:,}") as run:
            figures = self.workload(run, size) | {PEAK: run.manager.peak_mib()}
            return named(self.label(size), figures | run.health())
