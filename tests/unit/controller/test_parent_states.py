"""The counts of parents in a controller's status begin and end with what they count."""

from datetime import UTC, datetime

import pytest

from metacontroller.controller.parent_states import Counts, ParentStates
from metacontroller.plan.findings import Followup
from metacontroller.plan.loops import Streak
from metacontroller.plan.order.waiting import Waiting
from metacontroller.plan.outcome import Outcome
from metacontroller.plan.spec import ParentRef
from tests.builders import OUTSIDE_FINALIZER, PREFIX, SITES, TERMINATING, cached_object
from tests.unit.plan.syncs import FINALIZER, controller

WEB = ParentRef(SITES, ("shop", "web"))
SELECTED = {"labels": {"tier": "gold"}}
PAUSED = {"annotations": {f"{PREFIX}paused": "true"}}
HELD = {"finalizers": [FINALIZER]}


@pytest.fixture
def states(clock):
    selector = {"labelSelector": {"matchLabels": SELECTED["labels"]}}
    return ParentStates(controller(hooks=("sync", "finalize"), parent=selector, allowPause=True), clock)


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
def test_what_a_parent_itself_says(states, meta, counts):
    states.note_parent(WEB, cached_object(SITES, "web", meta))
    assert states.counts() == counts
    states.forget(WEB)
    assert states.counts() == Counts()


def test_finalizing_is_dated_from_the_deletion_or_else_from_when_it_was_noticed(states, clock):
    for _ in range(2):
        states.note_parent(WEB, cached_object(SITES, "web", HELD))
        clock.seconds += 10
    assert states.oldest_finalizing() == (WEB, 20, clock.unix_time() - 20)
    old = ParentRef(SITES, ("shop", "old"))
    deleted_at = datetime.fromtimestamp(clock.unix_time() - 3600, UTC).isoformat()
    states.note_parent(old, cached_object(SITES, "old", HELD | {"deletionTimestamp": deleted_at}))
    assert states.oldest_finalizing() == (old, 3600, clock.unix_time() - 3600)


def test_a_parent_waits_until_a_whole_sync_says_otherwise(states):
    waits = Outcome(followup=Followup(waiting=[Waiting("Pod shop/b", "create", "Pod shop/a")]))
    skips = Outcome(followup=Followup(skipped=True))
    ends = (Outcome(), 0)
    for outcome, waiting in ((waits, 1), (Outcome(conflict="it changed"), 1), ends, (skips, 1), ends):
        states.note_sync(WEB, outcome, None)
        assert states.counts().waiting == waiting


@pytest.mark.parametrize(("interrupted", "lasts"), [(True, 3), (False, 60)])
def test_a_loop_ends_without_a_sync_to_say_so(states, clock, interrupted, lasts):
    states.note_sync(WEB, Outcome(), Streak(clock.now(), interrupted, "we keep changing data.a"))
    clock.seconds += lasts
    assert states.counts().looping == 1
    clock.seconds += 1
    assert states.counts().looping == 0
