"""A program to measure: ours, the Go original, or another build of ours."""

import subprocess
from dataclasses import dataclass, replace

from tests.rig.manager import METACONTROLLER

WORKERS = 50
FLAGS = (f"--workers={WORKERS}",)
LIFTED_RATE_LIMIT = ("--client-go-qps=5000", "--client-go-burst=10000")
# Release 5.0.0 has none of these features.
NEWEST_STEPS = frozenset(
    {"ordered", "patches", "sharding", "tenants", "commands", "guards", "tracing", "validate", "convert"}
)
# The original's rollouts stall at the first child.
ROLLOUT_STEPS = frozenset({"rollout", "rollout_recreate"})


@dataclass(frozen=True)
class Program:
    """How to start a manager, what heads its column, and which steps it cannot take."""

    title: str
    path: str
    flags: tuple[str, ...] = FLAGS
    lacks: frozenset[str] = frozenset()
    env: dict[str, str] | None = None

    def with_flags(self, *flags: str) -> "Program":
        """The same program, started with these flags too."""
        return replace(self, flags=(*self.flags, *flags))


OURS = Program("Ours", METACONTROLLER)


def identify(path: str) -> Program:
    """Tell another build of ours from the Go original, which has no `--version`."""
    asked = subprocess.run([path, "--version"], capture_output=True, text=True, timeout=60)
    if asked.returncode == 0:
        version = asked.stdout.rpartition(" ")[2].strip()
        return Program(f"Build {version}", path, lacks=NEWEST_STEPS if version == "5.0.0" else frozenset())
    return Program("Go original", path, FLAGS + LIFTED_RATE_LIMIT, NEWEST_STEPS | ROLLOUT_STEPS)
