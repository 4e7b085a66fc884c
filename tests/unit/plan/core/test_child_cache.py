"""Which changes to a child's status get past ignoreStatusChanges."""

import pytest

from metacontroller.model.objects import PODS
from metacontroller.plan.core.child_cache import NOTHING_AWAITED, AwaitedStatus
from tests.builders import cached_object

STARTING = {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
HAS_ADDRESS = STARTING | {"podIP": "10.0.0.1"}

ROLLOUT = AwaitedStatus(rollout=True)
READINESS = AwaitedStatus(readiness=True)
JUDGED = AwaitedStatus(readiness=True, judged_by_hook=frozenset({"uid-a"}))
ANOTHER_JUDGED = AwaitedStatus(readiness=True, judged_by_hook=frozenset({"uid-b"}))


@pytest.mark.parametrize(
    ("awaited", "status", "wakes"),
    [
        (NOTHING_AWAITED, READY, False),
        (READINESS, READY, True),
        (READINESS, HAS_ADDRESS, False),
        (JUDGED, HAS_ADDRESS, True),
        (ANOTHER_JUDGED, HAS_ADDRESS, False),
        (ROLLOUT, HAS_ADDRESS, True),
    ],
)
def test_a_change_wakes_the_parent_that_waits_for_it(awaited, status, wakes):
    old, new = (cached_object(PODS, "a", status=each) for each in (STARTING, status))
    assert awaited.wakes(PODS, old, new) is wakes


@pytest.mark.parametrize(
    ("earlier", "later", "exceeds"),
    [
        (NOTHING_AWAITED, NOTHING_AWAITED, False),
        (NOTHING_AWAITED, READINESS, True),
        (READINESS, ROLLOUT, True),
        (READINESS, JUDGED, True),
        (ANOTHER_JUDGED, JUDGED, True),
        (JUDGED, READINESS, False),
        (ROLLOUT, NOTHING_AWAITED, False),
    ],
)
def test_a_plan_that_waits_for_more_than_the_last_is_told_apart(earlier, later, exceeds):
    assert later.exceeds(earlier) is exceeds
