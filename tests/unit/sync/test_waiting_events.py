"""The Waiting Events of a hook that answers skipChildren, and then no longer does."""

from unittest.mock import Mock

import pytest

from metacontroller.model.reports import Wait, WaitReason
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.pending import Pending
from metacontroller.plan.core.plan import Plan
from metacontroller.plan.order.waiting import SKIPPED, UNFINISHED
from metacontroller.sync.events import Reporter, Subject
from tests.builders import SITES, cached_object

SKIPS = Plan(pending=frozenset({Pending.SKIPPED}), events=())
ANSWERS = Plan(events=())
NO_REPLY = Plan()
WAITS = Plan(waits=[Wait("Pod a", "create", "Pod b", WaitReason.NOT_READY, "is new")], events=())
YIELDS = Plan(pending=frozenset({Pending.YIELDED}), events=())


@pytest.mark.parametrize(
    ("syncs", "told"),
    [
        ([ANSWERS], []),
        ([YIELDS, ANSWERS], [UNFINISHED]),
        (
            [WAITS, NO_REPLY, ANSWERS, ANSWERS],
            ["Pod a waits for Pod b, which is new", "the wait is over: no child waits for another any more"],
        ),
        ([SKIPS, NO_REPLY], [SKIPPED]),
        (
            [SKIPS, NO_REPLY, ANSWERS, ANSWERS],
            [SKIPPED, "the wait is over: the hook no longer answers skipChildren"],
        ),
    ],
)
def test_the_wait_and_its_end_are_told(syncs, told):
    events = Mock()
    reporter = Reporter()
    ref = ParentRef(SITES, ("shop", "web"))
    for plan in syncs:
        reporter.report(events, Subject("c", ref, cached_object(SITES, "web")), Outcome(plan), 0)
    assert [call.args[2] for call in events.record_waiting.call_args_list] == [f"c: {each}" for each in told]
