"""How often a problem that fails no sync is given an Event."""

from unittest.mock import Mock

import pytest

from metacontroller.plan.outcome import Outcome
from metacontroller.plan.problems import Problem
from metacontroller.plan.spec import ParentRef
from metacontroller.sync.memo import Memo
from metacontroller.sync.record import record_events
from tests.builders import SITES, cached_object

WARNED = Outcome(problems=[Problem("DeletionsHeld", "the limit is reached", failing=False)])


@pytest.mark.parametrize(
    ("minutes", "told_at"),
    [
        ([0, 1, 29], [0]),
        ([0, 20, 40, 60, 80], [0, 40, 80]),
        ([0, 1440], [0, 1440]),
    ],
)
def test_it_is_told_again_before_the_server_drops_its_event(minutes, told_at):
    memo = Memo("uid-web")
    told = []
    for minute in minutes:
        events = Mock()
        memo.expire_reports(minute * 60)
        record_events(events, "c", ParentRef(SITES, ("shop", "web")), cached_object(SITES), WARNED, memo)
        told += [minute] * events.record.call_count
    assert told == told_at
