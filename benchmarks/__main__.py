"""The benchmark's command line: runs the chosen steps and prints their tables."""

import json
import os
import signal
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import click

from benchmarks import (
    commands,
    guards,
    noisy,
    outage,
    realistic,
    report,
    sharding,
    soak,
    tenants,
    tracing,
    web_apps,
    webhooks,
)
from benchmarks.program import OURS, Program, identify
from benchmarks.report import Samples
from benchmarks.run import Figures
from benchmarks.shapes import DEFAULT_PARENTS
from benchmarks.workloads import SHAPES

DEFAULT_STEPS = ["converge", *web_apps.STEPS]
STEPS = [
    *DEFAULT_STEPS,
    "small",
    *(shape.name for shape in SHAPES),
    "noisy",
    "outage",
    "sharding",
    "tenants",
    "soak",
]
STEPS += ["realistic", "commands", "guards", "tracing", "validate", "convert"]
Measurement = Callable[[Program], Figures]


def measurements(
    steps: list[str], parents: int, *, soak_seconds: int, outage_seconds: int
) -> Iterator[tuple[str, list[Measurement]]]:
    """For each table, the step that it is named after and the measurements that fill it."""
    if any(step in DEFAULT_STEPS for step in steps):
        later_steps = [step for step in web_apps.STEPS if step in steps]
        yield "converge", [partial(web_apps.measure, parents=parents, steps=later_steps)]
    if "small" in steps:
        yield "small", [web_apps.measure_small]
    if "realistic" in steps:
        yield "realistic", [partial(realistic.measure, parents=parents // 2)]
    if "commands" in steps:
        yield "commands", [partial(commands.measure, parents=parents)]
    for shape in SHAPES:
        if shape.name in steps:
            yield shape.name, [partial(shape.measure_at, size=size) for size in shape.sizes(parents)]
    if "noisy" in steps:
        yield "noisy", [partial(noisy.measure, parents=parents)]
    if "validate" in steps:
        yield "validate", [partial(webhooks.measure_validate, parents=parents)]
    if "convert" in steps:
        yield "convert", [partial(webhooks.measure_convert, parents=5 * parents // 2)]
    if "outage" in steps:
        yield "outage", [partial(outage.measure, parents=parents, seconds=outage_seconds)]
    if "sharding" in steps:
        yield "sharding", [partial(sharding.measure, parents=10 * parents)]
    if "tenants" in steps:
        yield "tenants", [partial(tenants.measure, parents=parents)]
    if "guards" in steps:
        yield "guards", [partial(guards.measure, parents=parents)]
    if "tracing" in steps:
        yield "tracing", [partial(tracing.measure, parents=parents)]
    if "soak" in steps:
        yield "soak", [partial(soak.measure, parents=parents, seconds=soak_seconds)]


def take_turns(
    programs: dict[str, Program], step: str, parts: list[Measurement], runs: int
) -> dict[str, Samples]:
    """Take each measurement of every program that has the step, in pairs whose order alternates.

    A machine's speed drifts, and two programs that run at the same moment hide their difference.
    """
    found: dict[str, Samples] = {who: {} for who in programs}
    for run, measurement in product(range(runs), parts):
        # The peer goes first in the first run, so that a wrong one shows at once.
        for who, program in programs.items() if run % 2 else reversed(programs.items()):
            if step in program.lacks:
                continue
            try:
                report.collect(found[who], measurement(program))
            except AssertionError as error:
                raise click.ClickException(f"cannot measure {program.path} ({who}): {error}") from None
    return found


def save(results: dict[str, Samples], path: Path) -> None:
    """Write each figure's median as JSON."""
    medians = {
        who: {name: statistics.median(values) for name, values in samples.items()}
        for who, samples in results.items()
    }
    path.write_text(json.dumps(medians, indent=2))


def parse_steps(_context: click.Context, _option: click.Parameter, value: str) -> list[str]:
    steps = STEPS if value == "all" else value.replace(",", " ").split()
    for step in steps or [value]:
        if step not in STEPS:
            raise click.BadParameter(f"no step is named {step!r}; choose from {', '.join(STEPS)}, or all")
    return steps


def check_folder(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path and not os.access(path.parent, os.W_OK):
        raise click.BadParameter(f"the folder {path.parent} does not exist or is not writable")
    return path


@click.command(context_settings={"show_default": True})
@click.option(
    "--parents", default=DEFAULT_PARENTS, type=click.IntRange(min=8), help="Scales every step but small."
)
@click.option(
    "--steps",
    default=",".join(DEFAULT_STEPS),
    callback=parse_steps,
    help=f"'all', or some of these, with commas: {', '.join(STEPS)}.",
)
@click.option(
    "--peer",
    type=click.Path(exists=True, dir_okay=False, executable=True, resolve_path=True),
    help="The Go original's binary, or the command of another build of ours, to measure beside ours.",
)
@click.option("--peer-title", help="The heading of the peer's column, in place of its version.")
@click.option("--runs", default=1, type=click.IntRange(min=1), help="How often to take each step.")
@click.option("--soak-seconds", default=900, type=click.IntRange(min=3), help="The length of the soak step.")
@click.option(
    "--outage-seconds",
    default=120,
    type=click.IntRange(min=1),
    help="How long the outage step cuts off the API server.",
)
@click.option(
    "--json",
    "json_path",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=check_folder,
    help="Also write the figures here.",
)
def main(
    parents: int,
    steps: list[str],
    peer: str | None,
    peer_title: str | None,
    runs: int,
    soak_seconds: int,
    outage_seconds: int,
    json_path: Path | None,
) -> None:
    """Measure the manager against a real API server, and print Markdown tables. Needs Linux, for /proc."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    programs = {"ours": OURS}
    if peer:
        found_peer = identify(peer)
        programs["peer"] = replace(found_peer, title=peer_title or found_peer.title)
    peer_title = programs["peer"].title if peer else ""
    click.echo(report.caption(parents, runs, peer_title))
    results: dict[str, Samples] = {who: {} for who in programs}
    for step, parts in measurements(steps, parents, soak_seconds=soak_seconds, outage_seconds=outage_seconds):
        found = take_turns(programs, step, parts, runs)
        # Shown and saved at once, so that a later failure loses nothing.
        click.echo(report.comparison(found["ours"], found.get("peer", {}), peer_title))
        for who, samples in found.items():
            results[who] |= samples
        if json_path:
            save(results, json_path)
    if shapes := [shape for shape in SHAPES if shape.name in steps]:
        click.echo(report.growth(shapes, parents, results["ours"]))
    click.echo(report.health({programs[who].title: samples for who, samples in results.items() if samples}))


if __name__ == "__main__":
    main(prog_name=".venv/bin/python -m benchmarks")
