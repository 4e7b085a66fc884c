"""The benchmark's command line: runs the chosen steps and prints one row a figure."""

import json
import os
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
    steps = STEPS if value == "all" else value.replace(",", " ").split()
    for step in steps or [value]:
        if step not in STEPS:
            raise click.BadParameter(f"no step is named {step!r}; choose from {', '.join(STEPS)}")
    return steps


def check_folder(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path and not os.access(path.parent, os.W_OK):
        raise click.BadParameter(f"the folder {path.parent} does not exist or is not writable")
    return path


def spelt(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def show(results: dict[str, Figures]) -> None:
    width = max(map(len, results["ours"]))
    headings = [*results, "ratio"] if "peer" in results else results
    click.echo(" " * width + "".join(f"{heading:>12}" for heading in headings))
    for name in results["ours"]:
        values = [figures[name] for figures in results.values()]
        if len(values) == 2 and values[1]:
            values.append(values[0] / values[1])
        click.echo(name.ljust(width) + "".join(spelt(value).rjust(12) for value in values))
    click.echo("Lower is better, but for syncs a second and Lease kept (1 is yes). See docs/performance.md.")


@click.command(context_settings={"show_default": True})
@click.option("--parents", default=2000, type=click.IntRange(min=8), help="Scales every step but small.")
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
@click.option(
    "--json",
    "json_path",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=check_folder,
    help="Also write the figures here.",
)
def main(parents: int, steps: list[str], peer: str | None, soak_seconds: int, json_path: Path | None) -> None:
    """Measure the manager against a real API server. Needs Linux, for /proc."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    commands = {"ours": [METACONTROLLER, *FLAGS]}
    if peer:
        commands["peer"] = [peer, *FLAGS, *LIFTED_RATE_LIMIT]
    results: dict[str, Figures] = {who: {} for who in commands}
    # The peer goes first, so that a wrong one shows at once.
    for who, command in reversed(commands.items()):
        try:
            results[who] = measure(command, steps, parents, soak_seconds)
        except AssertionError as error:
            raise click.ClickException(f"cannot measure {command[0]} ({who}): {error}") from None
    show(results)
    if json_path:
        json_path.write_text(json.dumps(results, indent=2))


main(prog_name=".venv/bin/python -m benchmarks")
