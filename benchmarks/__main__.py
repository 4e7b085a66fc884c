"""The benchmark's command line: runs the chosen steps and prints one row a figure."""

import json
import signal
import sys
from pathlib import Path

import click

from benchmarks import shapes, soak, web_apps
from benchmarks.run import Figures
from tests.rig.manager import METACONTROLLER

FLAGS = ["--workers=50"]
LIFTED_RATE_LIMIT = ["--client-go-qps=5000", "--client-go-burst=10000"]
STEPS = ["converge", *web_apps.STEPS, *shapes.STEPS, "soak"]
DEFAULT_STEPS = ["converge", *web_apps.STEPS]


def measure(command: list[str], steps: list[str], parents: int, soak_seconds: int) -> Figures:
    figures: Figures = {}
    if any(step in DEFAULT_STEPS for step in steps):
        figures |= web_apps.measure(command, parents, [step for step in web_apps.STEPS if step in steps])
    for name, step in shapes.STEPS.items():
        if name in steps:
            figures |= step(command, parents)
    if "soak" in steps:
        figures |= soak.measure(command, parents, soak_seconds)
    return figures


def parse_steps(_context: click.Context, _option: click.Parameter, value: str) -> list[str]:
    steps = STEPS if value == "all" else value.split(",")
    for step in steps:
        if step not in STEPS:
            raise click.BadParameter(f"no step is named {step!r}; choose from {', '.join(STEPS)}")
    return steps


def show(results: dict[str, Figures]) -> None:
    width = max(map(len, results["ours"]))
    headings = [*results, "ratio"] if "peer" in results else results
    click.echo(" " * width + "".join(f"{heading:>12}" for heading in headings))
    for name in results["ours"]:
        values = [figures[name] for figures in results.values()]
        if len(values) == 2 and values[1]:
            values.append(values[0] / values[1])
        click.echo(name.ljust(width) + "".join(f"{value:12.3f}" for value in values))


@click.command(context_settings={"show_default": True})
@click.option("--parents", default=2000, type=click.IntRange(min=8), help="Every workload scales with this.")
@click.option(
    "--steps",
    default=",".join(DEFAULT_STEPS),
    callback=parse_steps,
    help=f"'all', or some of these, with commas: {', '.join(STEPS)}.",
)
@click.option(
    "--peer",
    type=click.Path(exists=True, dir_okay=False, executable=True, resolve_path=True),
    help="The Go original's binary, to measure beside ours.",
)
@click.option("--soak-seconds", default=900, type=click.IntRange(min=3), help="The length of the soak step.")
@click.option("--json", "json_path", type=click.Path(path_type=Path), help="Also write the figures here.")
def main(parents: int, steps: list[str], peer: str | None, soak_seconds: int, json_path: Path | None) -> None:
    """Measure the manager against a real API server. Needs Linux, for /proc."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    commands = {"ours": [METACONTROLLER, *FLAGS]}
    if peer:
        commands["peer"] = [peer, *FLAGS, *LIFTED_RATE_LIMIT]
    results = {who: measure(command, steps, parents, soak_seconds) for who, command in commands.items()}
    show(results)
    if json_path:
        json_path.write_text(json.dumps(results, indent=2))


main(prog_name="python -m benchmarks")
