"""The benchmark's tables say what was measured."""

from functools import partial

import pytest

from benchmarks import off_and_on, report
from benchmarks.__main__ import take_turns
from benchmarks.program import Program
from benchmarks.run import HEALTH, LEASE_AGE
from benchmarks.shapes import COST, DEFAULT_PARENTS, PEAK, Shape
from benchmarks.workloads import SHAPES

SHAPE = Shape("demo", "Child", workload=None, small=100, large=1000)


def test_a_ratio_is_the_median_of_the_ratios_of_the_runs():
    ours = {"Seconds": [1, 6, 4], "Requests": [0, 0, 0], "Ours alone": [1234, 1234, 1234]}
    peer = {"Seconds": [4, 4, 8], "Requests": [0, 0, 0]}
    assert report.comparison(ours, peer, "Go").splitlines() == [
        "|Figure|Ours|Go|Ratio|Range of the ratio|",
        "|-|-:|-:|-:|-:|",
        "|Seconds|4|4|0.5|0.25 to 1.5|",
        "|Requests|0|0|||",
        "|Ours alone|1,234||||",
    ]


def test_without_a_peer_several_runs_show_the_range_of_each_figure():
    table = report.comparison({"Seconds": [1, 6, 4]}, {}, "").splitlines()
    assert (table[0], table[2]) == ("|Figure|Ours|Range|", "|Seconds|4|1 to 6|")


@pytest.mark.parametrize(("large_cost", "cells"), [(2.2, "No|1.1|2.2"), (20, "Yes|10|20")])
def test_growth_compares_the_cost_of_a_unit(large_cost, cells):
    samples = {
        f"`demo` at 100: {COST}": [2],
        f"`demo` at 100: {PEAK}": [70],
        f"`demo` at 1,000: {COST}": [large_cost],
        f"`demo` at 1,000: {PEAK}": [79],
    }
    row = report.growth([SHAPE], DEFAULT_PARENTS, samples).splitlines()[-1]
    assert row == f"|`demo`|Child|100 and 1,000|{cells}|10.2|79|"


def test_health_is_the_worst_of_every_step_and_run():
    samples = {f"One: {figure}": [1, 3] for figure in HEALTH} | {f"Two: {figure}": [2] for figure in HEALTH}
    assert report.health({"Ours": samples}).splitlines()[2:] == [f"|{figure}|3|" for figure in HEALTH]


def test_health_has_no_lease_age_if_no_step_ran_with_leader_election():
    samples = {f"Outage: {figure}": [1] for figure in HEALTH if figure != LEASE_AGE}
    assert report.health({"Ours": samples}).splitlines()[-1] == f"|{LEASE_AGE}||"


@pytest.mark.parametrize("parents", [8, 400, DEFAULT_PARENTS])
def test_every_shape_has_two_sizes_at_any_scale(parents):
    for shape in SHAPES:
        small, large = shape.sizes(parents)
        assert 0 < small < large, shape.name


def test_the_programs_take_turns_at_going_first_at_every_size():
    order = []

    def measure(size, program):
        order.append(f"{program.title}{size}")
        return {}

    programs = {"ours": Program("o", "ours"), "peer": Program("p", "peer")}
    take_turns(programs, "demo", [partial(measure, 1), partial(measure, 2)], runs=2)
    assert " ".join(order) == "p1 o1 p2 o2 o1 p1 o2 p2"


@pytest.mark.parametrize(
    ("runs", "peer", "warns"), [(1, "", False), (2, "abc1234", True), (5, "abc1234", False)]
)
def test_the_caption_names_the_peer_and_warns_of_too_few_runs(runs, peer, warns):
    caption = report.caption(2000, runs, peer)
    assert "2,000 parents" in caption
    assert ("figure of abc1234" in caption, "by chance" in caption) == (bool(peer), warns)


def test_a_steady_drift_does_not_count_as_the_cost_of_a_feature():
    drift = iter([0, 1, 2, 3])

    def measure(state):
        slowed = next(drift)
        return {"CPU seconds": {"off": 8.5, "on": 10.5}[state] + slowed, LEASE_AGE: slowed}

    assert off_and_on.compare("Demo", measure) == {
        "Demo off: CPU seconds": 10,
        f"Demo off: {LEASE_AGE}": 3,
        "Demo on: CPU seconds": 12,
        f"Demo on: {LEASE_AGE}": 2,
        "Demo on ÷ off: CPU seconds": 1.2,
    }
