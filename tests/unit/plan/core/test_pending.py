"""What each reason why a parent is pending means to each reader, and how plans add up."""

import functools
import operator
import random

import pytest

from metacontroller.model.reports import Reason
from metacontroller.plan.core import pending
from metacontroller.plan.core.outcome import Outcome, Result, State
from metacontroller.plan.core.pending import Pending, Resync, Trigger
from metacontroller.plan.core.plan import NOTHING_TO_DO, Plan, Stage
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.writes import Write
from tests.builders import SITES, cached_object

READERS = {
    "synced": pending.is_synced,
    "applied": pending.is_applied,
    "repeatable": pending.is_repeatable,
    "adopted": pending.adoption_is_done,
    "no-deletion": pending.wants_no_deletion,
    "known-deletions": pending.knows_its_deletions,
}
IGNORED_BY = {
    Pending.PAUSED: "",
    Pending.FAILURE: "",
    Pending.FINALIZATION: "",
    Pending.YIELDED: "",
    Pending.SKIPPED: "applied repeatable",
    Pending.DEPENDENCY: "repeatable known-deletions",
    Pending.APPROVAL: "adopted known-deletions",
    Pending.CONFLICT: "known-deletions",
    Pending.PROGRESS: "applied repeatable no-deletion known-deletions",
    Pending.NEXT_STEP: "applied no-deletion known-deletions",
    Pending.OUTDATED: "applied repeatable adopted no-deletion known-deletions",
    Pending.UNWATCHED: "synced applied adopted no-deletion known-deletions",
}


@pytest.mark.parametrize("reason", Pending)
def test_who_may_ignore_each_reason(reason):
    ignoring = [name for name, holds in READERS.items() if holds(frozenset({reason}))]
    assert ignoring == IGNORED_BY[reason].split()


@pytest.mark.parametrize(
    ("plan", "reasons"),
    [
        (Plan(), set()),
        (Plan(problems=[Problem(Reason.CHILD_KEPT, "", failing=False)]), set()),
        (Plan(problems=[Problem(Reason.SYNC_ERROR, "")]), {Pending.FAILURE}),
        (Plan(waits=["a wait"], held=["a deletion"]), {Pending.DEPENDENCY, Pending.APPROVAL}),
        (Plan(conflict="changed", pending=pending.NEXT_STEP), {Pending.CONFLICT, Pending.NEXT_STEP}),
    ],
)
def test_an_outcome_is_pending_for_whatever_its_plan_shows(plan, reasons):
    assert Outcome(plan).pending == reasons


@pytest.mark.parametrize("seed", range(20))
def test_a_sum_loses_nothing_however_it_is_grouped(seed):
    def any_plan(number):
        return Plan(
            stages=[Stage([number])] * chance.randrange(2),
            pending=frozenset(chance.sample(list(Pending), chance.randrange(3))),
            resync=chance.choice([None, Resync(chance.randrange(100), Trigger.RESYNC_AFTER)]),
        )

    chance = random.Random(seed)
    plans = [any_plan(number) for number in range(5)]
    total = Plan.sum([NOTHING_TO_DO, *plans])
    assert total == functools.reduce(operator.add, plans) == plans[0] + Plan.sum(plans[1:])
    assert total.steps == [step for plan in plans for step in plan.steps]
    assert total.pending == frozenset().union(*(plan.pending for plan in plans))
    assert total.resync == min((plan.resync for plan in plans if plan.resync), default=None)


SHOWN, NEWER, STORED = (cached_object(SITES, "web", {"resourceVersion": version}) for version in "123")


def status_write(before=SHOWN, partial=False, action="status"):
    write = Write.change(SITES, before, {}, reason="", action=action, verb="status", partial=partial)
    return Result(write, State.DONE, write, STORED)


@pytest.mark.parametrize(
    ("results", "plan", "settled"),
    [
        ([], Plan(), SHOWN),
        ([status_write()], Plan(), STORED),
        ([status_write()], Plan(conflict="changed"), None),
        ([status_write()], Plan(resync=pending.POLL), None),
        ([status_write(before=NEWER)], Plan(), None),
        ([status_write(partial=True)], Plan(), None),
        ([status_write(action="update")], Plan(), None),
        ([status_write(action="update"), status_write()], Plan(), None),
    ],
)
def test_planning_is_skipped_only_after_no_write_or_an_undisturbed_status_write(results, plan, settled):
    assert Outcome(plan, results=results).settled_parent(SHOWN) is settled
