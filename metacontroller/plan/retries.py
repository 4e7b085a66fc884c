"""Decides what becomes of each child write that the server refused: another try, or a problem."""

from metacontroller.model.errors import Error
from metacontroller.model.reports import Reason
from metacontroller.plan.children.planner import ChildPlan, ChildPlanner
from metacontroller.plan.core.outcome import Outcome, Refusal
from metacontroller.plan.core.plan import NOTHING_TO_DO, Plan, write_stages
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import Independent, NeedsServer
from metacontroller.plan.core.snapshot import Snapshot
from metacontroller.plan.core.writes import Write

_MAY_LACK_ANOTHER_CHILD = (400, 403, 404)


def plan_retries(snapshot: Snapshot, plan: Plan, outcome: Outcome) -> NeedsServer[Plan]:
    """The second, and last, try of this sync for the writes of `plan` that were refused."""
    refusals = outcome.refusals
    if not refusals:
        return NOTHING_TO_DO
    # The server alone knows what needs what, so a write may succeed now that others have.
    others_were_written = len(refusals) < sum(len(stage.steps) for stage in plan.stages if stage.may_retry)
    planner = ChildPlanner(snapshot, (plan.cache or snapshot.cache).in_sync)
    finalized = plan.status is not None and plan.status.finalized
    writes: list[Write] = []
    problems: list[Problem] = []
    invalid = []
    for write, error in refusals:
        if (
            error.code == 403
            and "is being terminated" in str(error)
            and write.namespace == snapshot.parent.namespace
        ):
            problems.append(_namespace_terminating(snapshot, write, finalized))
        elif error.code in _MAY_LACK_ANOTHER_CHILD and others_were_written:
            writes.append(write)
        elif error.code == 422 and write.action == "update" and write.fulfils:
            invalid.append(Refusal(write, error))
        else:
            problems.append(Problem.of(error))
    second_plans: list[ChildPlan] = yield Independent(_second_look(planner, each) for each in invalid)
    writes += [write for each in second_plans for write in each.writes]
    problems += [each.problem for each in second_plans if each.problem]
    conflict = next((each.conflict for each in second_plans if each.conflict), None)
    return Plan(write_stages(writes, may_retry=False), problems, conflict=conflict)


def _second_look(planner: ChildPlanner, refusal: Refusal) -> NeedsServer[ChildPlan]:
    """An invalid update is planned again, which finds a narrower update or the real obstacle."""
    desired = refusal.write.fulfils
    assert desired
    try:
        second = yield from planner.plan(desired, refused=True)
    except Error as error:
        return ChildPlan(desired, problem=Problem.of(error))
    if second.deletion:
        # This sync's deletions have been counted and made.
        return ChildPlan(desired, problem=Problem.of(refusal.error))
    return second


def _namespace_terminating(snapshot: Snapshot, write: Write, finalized: bool) -> Problem:
    """The parent is about to go with its namespace, so this is a failure only if it holds the parent up."""
    message = f"cannot create {write.target}, since its namespace is being deleted"
    blocks = snapshot.parent.terminating and not finalized
    if blocks:
        message += "; the finalize hook must answer finalized: true without it, or the namespace stays"
    return Problem(Reason.NAMESPACE_TERMINATING, message, failing=blocks)
