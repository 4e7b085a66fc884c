"""Reads what a parent waits for from the details of its last Waiting Event.

That Event is the only record of a child that has not been created yet. An Event outlasts the wait that it
reports, so each wait is checked against the current children.
"""

from collections.abc import Mapping

from msgspec import structs

from metacontroller.explain.facts import ControllerMatch, Facts, TypedObject
from metacontroller.model.reports import Details, Reason, Wait, WaitReason


def waits_of(facts: Facts, match: ControllerMatch) -> list[Wait]:
    """The children that wait under one controller."""
    children = {str(child.typed): child.typed for child in match.children}
    reported = _last_report(facts, match).waits
    if facts.synced(match).get("reason") != "Waiting":
        reported = tuple(wait for wait in reported if _may_still_hold(wait, children))
    return [_with_current_cause(wait, children) for wait in reported]


def is_skipped(facts: Facts, match: ControllerMatch) -> bool:
    """Whether the hook's last reply had skipChildren."""
    return _last_report(facts, match).skip_children


def is_unfinished(facts: Facts, match: ControllerMatch) -> bool:
    """Whether a sync has left writes for a later turn, and none has finished the present spec since."""
    reports = facts.details(match, Reason.WAITING)
    is_observed = facts.subject.status.get("observedGeneration") == facts.subject.obj.generation
    return bool(reports) and reports[-1].unfinished and not is_observed


def _last_report(facts: Facts, match: ControllerMatch) -> Details:
    reports = facts.details(match, Reason.WAITING)
    is_over = (
        facts.synced(match).get("status") == "True" or match.controller_object.status.get("waiting") == 0
    )
    return Details() if is_over or not reports else reports[-1]


def _with_current_cause(wait: Wait, children: Mapping[str, TypedObject]) -> Wait:
    dependency = children.get(wait.dependency)
    if wait.reason is WaitReason.NOT_READY and dependency and not dependency.readiness.is_ready:
        return structs.replace(wait, why=dependency.readiness.why)
    return wait


def _may_still_hold(wait: Wait, children: Mapping[str, TypedObject]) -> bool:
    dependency = children.get(wait.dependency)
    if wait.reason is WaitReason.DEPENDENT:
        return dependency is not None and wait.child in children
    if dependency is None or not dependency.readiness.is_ready:
        return True
    # Only the hook's reply could confirm the other reasons for a wait. Assume that such a wait still applies
    # while the child is missing.
    return wait.reason is not WaitReason.NOT_READY and wait.child not in children
