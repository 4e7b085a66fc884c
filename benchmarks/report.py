"""Turns figures into the Markdown tables of docs/performance.md."""

import statistics
from collections.abc import Iterable, Sequence

from benchmarks.run import HEALTH, Figures
from benchmarks.shapes import COST, PEAK, Shape

CONCLUSIVE_RUNS = 5
"""Five ratios of identical builds fall on the same side of 1 once in sixteen tries."""
Samples = dict[str, list[float]]
"""Each figure's value in every run, by the figure's name."""
# Single runs of linear work differ by up to a third.
LINEAR_UP_TO = 1.5


def collect(samples: Samples, figures: Figures) -> None:
    """Add one run's figures."""
    for name, value in figures.items():
        samples.setdefault(name, []).append(value)


def spelt(value: float) -> str:
    """A number with three significant digits, or whole if it is larger."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    """A Markdown table, with numbers after the columns of text. Short rows end in empty cells."""
    alignment = ["-"] * text_columns + ["-:"] * (len(headings) - text_columns)
    filled = ([*row, *[""] * (len(headings) - len(row))] for row in (headings, alignment, *rows))
    return "".join(f"|{'|'.join(row)}|\n" for row in filled)


def caption(parents: int, runs: int, peer_title: str) -> str:
    """What a reader of the tables must know about the run."""
    source = f"the median of {runs} runs" if runs > 1 else "of one run"
    text = f"Scaled to {parents:,} parents. Each figure is {source}."
    if peer_title:
        text += f" A ratio is ours divided by the figure of {peer_title}."
    if peer_title and runs < CONCLUSIVE_RUNS:
        text += f" With fewer than {CONCLUSIVE_RUNS} runs, its range often excludes 1 by chance."
    return f"{text}\n"


def comparison(ours: Samples, peer: Samples, peer_title: str) -> str:
    """One row for each figure: the median of the runs, and beside a peer the median of the runs' ratios."""
    names = [name for name in ours if not name.endswith(HEALTH)]
    several_runs = len(ours[names[0]]) > 1
    headings = ["Figure", "Ours"]
    if peer:
        headings += [peer_title, "Ratio"]
    if several_runs:
        headings.append("Range of the ratio" if peer else "Range")

    def row(name: str) -> list[str]:
        cells = [name, spelt(statistics.median(ours[name]))]
        if several_runs and not peer:
            cells.append(_range_of(ours[name]))
        if name not in peer:
            return cells
        cells.append(spelt(statistics.median(peer[name])))
        if not all(peer[name]):
            return cells
        ratios = [mine / theirs for mine, theirs in zip(ours[name], peer[name], strict=True)]
        cells.append(spelt(statistics.median(ratios)))
        if several_runs:
            cells.append(_range_of(ratios))
        return cells

    return table(headings, map(row, names))


def _range_of(values: Sequence[float]) -> str:
    return f"{spelt(min(values))} to {spelt(max(values))}"


def growth(shapes: Sequence[Shape], parents: int, samples: Samples) -> str:
    """One row for each shape: how the cost of a unit changes from the small size to the large."""

    def row(shape: Shape) -> list[str]:
        small, large = shape.sizes(parents)

        def median(size: int, figure: str) -> float:
            return statistics.median(samples[f"{shape.label(size)}: {figure}"])

        ratio = median(large, COST) / median(small, COST)
        further_kib = (median(large, PEAK) - median(small, PEAK)) * 1024 / (large - small)
        return [
            f"`{shape.name}`",
            shape.unit,
            f"{small:,} and {large:,}",
            "Yes" if ratio > LINEAR_UP_TO else "No",
            *map(spelt, (ratio, median(large, COST), further_kib, median(large, PEAK))),
        ]

    headings = ["Step", "Unit", "Sizes", "Outgrows its work", "Growth"]
    headings += ["CPU ms a unit", "KiB for each further unit", "Peak MiB"]
    return table(headings, map(row, shapes), text_columns=4)


def health(programs: dict[str, Samples]) -> str:
    """The worst health that each program showed in any step. A figure that no step measured is left empty."""

    def worst(samples: Samples, figure: str) -> str:
        peaks = [max(values) for name, values in samples.items() if name.endswith(figure)]
        return spelt(max(peaks)) if peaks else ""

    rows = ([figure, *(worst(samples, figure) for samples in programs.values())] for figure in HEALTH)
    return table(["Worst of all steps", *programs], rows)
