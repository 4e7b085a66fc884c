"""How often a problem that fails no sync is given an Event."""

from unittest.mock import Mock

import pytest

from metacontroller.model.reports import Reason
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.plan import Plan
from metacontroller.plan.core.problems import Problem
from metacontroller.sync.events import Reporter, Subject
from tests.builders import SITES, cached_object

SUBJECT = Subject("c", ParentRef(SITES, ("shop", "web")), cached_object(SITES, "web"))
WARNED = Outcome(Plan(problems=[Problem(Reason.DELETIONS_HELD, "the limit is reached", failing=False)]))


@pytest.mark.parametrize(
    ("minutes", "told_at"),
    [
        ([0, 1, 29], [0]),
        ([0, 20, 40, 60, 80], [0, 40, 80]),
        ([0, 1440], [0, 1440]),
    ],
)
def test_it_is_told_again_before_the_server_drops_its_event(minutes, told_at):
    reporter = Reporter()
    told = []
    for minute in minutes:
        events = Mock()
        reporter.report(events, SUBJECT, WARNED, minute * 60)
        told += [minute] * events.record.call_count
    assert told == told_at
