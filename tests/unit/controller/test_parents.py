"""The table of parents: what it counts, and when it forgets."""

from datetime import UTC, datetime

import pytest

from metacontroller.controller.parents import Counts, Failure, Parents
from metacontroller.model.reports import Wait, WaitReason
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.pending import Pending, Trigger
from metacontroller.plan.core.plan import Plan
from metacontroller.plan.loops import Streak
from tests.builders import OUTSIDE_FINALIZER, PREFIX, SITES, TERMINATING, cached_object
from tests.unit.plan.syncs import FINALIZER, controller

WEB = ParentRef(SITES, ("shop", "web"))
SELECTED = {"labels": {"tier": "gold"}}
PARENT = cached_object(SITES, "web", SELECTED)
PAUSED = {"annotations": {f"{PREFIX}paused": "true"}}
HELD = {"finalizers": [FINALIZER]}


@pytest.fixture
def forgotten():
    return []


@pytest.fixture
def parents(clock, forgotten):
    selector = {"labelSelector": {"matchLabels": SELECTED["labels"]}}
    spec = controller(hooks=("sync", "finalize"), parent=selector, allowPause=True)
    return Parents(spec, clock, lambda ref, state: forgotten.append(state.uid))


def pending(*reasons):
    return Outcome(Plan(pending=frozenset(reasons)))


@pytest.mark.parametrize(
    ("meta", "counts"),
    [
        (SELECTED | HELD, Counts()),
        (SELECTED | PAUSED, Counts(paused=1)),
        (HELD, Counts(finalizing=1)),
        (HELD | PAUSED, Counts(paused=1)),
        (SELECTED | HELD | PAUSED | TERMINATING, Counts(finalizing=1)),
        (SELECTED | TERMINATING | {"finalizers": [OUTSIDE_FINALIZER]}, Counts(finalizing=1)),
        (SELECTED | TERMINATING | {"finalizers": [controller().type.patch_finalizer]}, Counts(finalizing=1)),
        (SELECTED | TERMINATING | {"finalizers": ["example.com/theirs"]}, Counts()),
    ],
)
def test_what_a_parent_itself_says(parents, meta, counts):
    parents.add(SITES, cached_object(SITES, "web", meta), Trigger.START)
    assert parents.counts() == counts
    parents.forget(WEB)
    assert parents.counts() == Counts()


def test_finalizing_is_dated_from_the_deletion_or_else_from_when_it_was_noticed(parents, clock):
    for _ in range(2):
        parents.add(SITES, cached_object(SITES, "web", HELD), Trigger.START)
        clock.seconds += 10
    assert parents.oldest_finalizing() == (WEB, 20, clock.unix_time() - 20)
    old = ParentRef(SITES, ("shop", "old"))
    deleted_at = datetime.fromtimestamp(clock.unix_time() - 3600, UTC).isoformat()
    parents.add(SITES, cached_object(SITES, "old", HELD | {"deletionTimestamp": deleted_at}), Trigger.START)
    assert parents.oldest_finalizing() == (old, 3600, clock.unix_time() - 3600)


def test_a_parent_waits_until_a_whole_sync_says_otherwise(parents):
    parents.add(SITES, PARENT, Trigger.START)
    waits = Outcome(Plan(waits=[Wait("Pod shop/b", "create", "Pod shop/a", WaitReason.NOT_READY, "")]))
    skips = pending(Pending.SKIPPED)
    ends = (Outcome(), 0)
    for outcome, waiting in ((waits, 1), (Outcome(Plan(conflict="it changed")), 1), ends, (skips, 1), ends):
        parents.note_sync(WEB, outcome)
        assert parents.counts().waiting == waiting


@pytest.mark.parametrize(("interrupted", "lasts"), [(True, 3), (False, 60)])
def test_a_loop_ends_without_a_sync_to_say_so(parents, clock, interrupted, lasts):
    parents.state_for(WEB, PARENT).streak = Streak(clock.now(), interrupted, "we keep changing data.a")
    parents.note_sync(WEB, Outcome())
    clock.seconds += lasts
    assert parents.counts().looping == 1
    clock.seconds += 1
    assert parents.counts().looping == 0


@pytest.mark.parametrize(
    ("reasons", "idle"),
    [((), True), ((Pending.APPROVAL,), True), ((Pending.PAUSED,), False), ((Pending.DEPENDENCY,), False)],
)
def test_adoption_is_idle_only_after_a_sync_that_could_have_adopted(parents, reasons, idle):
    assert parents.add_existing([(SITES, PARENT), (SITES, cached_object(SITES, "unselected"))]) == [WEB]
    assert not parents.adoption_is_idle
    parents.note_sync(WEB, pending(*reasons))
    assert parents.adoption_is_idle is idle


def test_a_parent_of_the_same_name_inherits_nothing(parents, forgotten):
    first = parents.state_for(WEB, PARENT)
    parents.note_failure(WEB, Failure("down", None))
    assert parents.state_for(WEB, PARENT) is first
    second = parents.state_for(WEB, cached_object(SITES, "web", SELECTED | {"uid": "another"}))
    assert (second.uid, dict(parents.failing), forgotten) == ("another", {}, [first.uid])
    assert parents.state_for(WEB, None) is None
    assert (list(parents.refs), forgotten) == ([], [first.uid, "another"])
