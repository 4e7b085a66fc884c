"""Which revision each child is on, and the words in which a rollout says what it waits for."""

import pytest

from metacontroller.model.objects import PODS
from metacontroller.plan import rollouts
from metacontroller.plan.core.revisions import Revision
from tests.builders import TERMINATING, cached_object, rule, wanted

READY = {"type": "Ready", "status": "True", "reason": "Up"}
FAILED = "child Pod a failed status check:"


@pytest.mark.parametrize(
    ("claims", "desired", "places"),
    [
        pytest.param(["a", "b", "c"], "cab", [2, 0, 1], id="claims stand"),
        pytest.param(["", "a"], "ab", [1, 0], id="the unclaimed go to the latest"),
        pytest.param(["a", "ab"], "ab", [0, 1], id="the latest wins a double claim"),
        pytest.param(["x", "ay"], "a", [1], id="stale names are disregarded"),
    ],
)
def test_each_child_is_on_exactly_one_revision(claims, desired, places):
    history = [Revision("", {}, tuple(each)) for each in claims]
    found = rollouts.positions(history)
    assert [found.get(each, rollouts.LATEST) for each in desired] == places


def pod(seen=2, meta=None, **condition):
    status = {"observedGeneration": seen, "conditions": [READY | condition]}
    return cached_object(PODS, meta={"generation": 2} | (meta or {}), status=status)


@pytest.mark.parametrize(
    ("observed", "pending", "message"),
    [
        (pod(), None, None),
        (pod(seen=0), None, None),
        (pod(seen=None), None, None),
        (None, "", "missing child Pod a"),
        (pod(), "bad record", "can't check if child Pod a is updated: bad record"),
        (pod(seen=1), "", "child Pod a is not updated yet"),
        (pod(meta=TERMINATING), None, "child Pod a is not updated yet"),
        (
            pod(seen=1, status="False"),
            None,
            "child Pod a with RollingInPlace update strategy hasn't observed latest spec",
        ),
        (pod(type="Other"), None, f'{FAILED} required condition type missing: "Ready"'),
        (cached_object(PODS, status="odd"), None, f'{FAILED} required condition type missing: "Ready"'),
        (pod(status="False"), None, f'{FAILED} "Ready" condition status is "False" (want "True")'),
        (pod(reason="Down"), None, f'{FAILED} "Ready" condition reason is "Down" (want "Up")'),
    ],
)
def test_the_gate_gives_its_first_objection(observed, pending, message):
    checked = rule(PODS, {"method": "RollingInPlace", "statusChecks": {"conditions": [READY]}})
    assert rollouts.why_unavailable(wanted(PODS), checked, observed, pending) == message


def test_the_gate_asks_only_what_the_rule_asks():
    checked = rule(PODS, {"method": "RollingRecreate", "statusChecks": {"conditions": [{"type": "Ready"}]}})
    assert rollouts.why_unavailable(wanted(PODS), checked, pod(seen=1, status="False"), None) is None


@pytest.mark.parametrize(
    ("condition", "status", "reason", "message"),
    [
        (rollouts.waiting("why"), "False", "RolloutWaiting", "why"),
        (rollouts.progressing(wanted(PODS)), "False", "RolloutProgressing", "updating Pod a"),
        (rollouts.finished(Revision("r", {})), "True", "OnLatestRevision", "latest ControllerRevision: r"),
    ],
)
def test_the_updated_condition_has_the_words_of_v4(condition, status, reason, message):
    assert condition == {"type": "Updated", "status": status, "reason": reason, "message": message}


def test_a_recreated_child_without_checks_is_available_as_soon_as_it_exists():
    unchecked = rule(PODS, {"method": "RollingRecreate"})
    assert rollouts.why_unavailable(wanted(PODS), unchecked, pod(seen=1, status="False"), None) is None
