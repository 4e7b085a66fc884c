"""The second look at an update that the server has refused as invalid."""

import pytest

from metacontroller.model.errors import ApiError, Unreachable
from metacontroller.model.objects import CONFIG_MAPS
from metacontroller.plan.core.outcome import Outcome, Refusal
from metacontroller.plan.core.plan import NOTHING_TO_DO
from metacontroller.plan.core.questions import DryRun
from metacontroller.plan.retries import plan_retries
from tests.unit.plan.syncs import ECHO, answered, config, controller, created, planned, snapshot, steps
from tests.unit.refusals import raising

SPEC = controller({CONFIG_MAPS: {"updateStrategy": {"method": "InPlace", "onImmutableChange": "Recreate"}}})
IMMUTABLE = ApiError(422, "Invalid", "data: field is immutable", (("data", "field is immutable"),))


def refusing_updates(question):
    return question.body if question.verb == "create" else IMMUTABLE


def test_nothing_is_retried_if_nothing_was_refused():
    assert answered(plan_retries(snapshot(SPEC), NOTHING_TO_DO, Outcome())) == NOTHING_TO_DO


@pytest.mark.parametrize(
    ("dry_run", "message"),
    [(refusing_updates, str(IMMUTABLE)), (raising(Unreachable("no answer")), "no answer")],
)
def test_a_retry_reports_the_failure_and_never_deletes(dry_run, message):
    seen = snapshot(SPEC, *created(SPEC, config("a", k="1")))
    first = planned(seen, config("a", k="2"), answers=ECHO)
    (update,) = first.steps
    outcome = Outcome(first, refusals=[Refusal(update, IMMUTABLE)])
    second = answered(plan_retries(seen, first, outcome), {DryRun: dry_run})
    assert (steps(second), [(each.message, each.failing) for each in second.problems]) == (
        [],
        [(message, True)],
    )
