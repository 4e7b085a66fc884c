"""The Waiting Events of a hook that answers skipChildren, and then no longer does."""

from unittest.mock import Mock

import pytest

from metacontroller.plan.findings import Followup
from metacontroller.plan.order.waiting import SKIPPED
from metacontroller.plan.outcome import Outcome
from metacontroller.plan.spec import ParentRef
from metacontroller.sync.memo import Memo
from metacontroller.sync.record import record_events
from tests.builders import SITES, cached_object

SKIPS = Followup(skipped=True, events=())
ANSWERS = Followup(events=())
NO_REPLY = Followup()


@pytest.mark.parametrize(
    ("syncs", "told"),
    [
        ([ANSWERS], []),
        ([SKIPS, NO_REPLY], [SKIPPED]),
        (
            [SKIPS, NO_REPLY, ANSWERS, ANSWERS],
            [SKIPPED, "the wait is over: the hook no longer answers skipChildren"],
        ),
    ],
)
def test_the_wait_and_its_end_are_told(syncs, told):
    events = Mock()
    memo = Memo("uid-web")
    ref = ParentRef(SITES, ("shop", "web"))
    for followup in syncs:
        record_events(events, "c", ref, cached_object(SITES, "web"), Outcome(followup=followup), memo)
    assert [call.args[2] for call in events.record_waiting.call_args_list] == [f"c: {each}" for each in told]
