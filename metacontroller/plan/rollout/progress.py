"""Which revision each child of a rolling kind is on, and whether one more may move to the latest."""

from collections.abc import Sequence

from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, dig
from metacontroller.model.rules import ChildRule, Method
from metacontroller.model.status import condition_of
from metacontroller.plan.apply.desired import Desired
from metacontroller.plan.rollout.revisions import Member, Revision

LATEST = 0


def positions(revisions: Sequence[Revision]) -> dict[Member, int]:
    """The position in `revisions` of each child that one lists. The newer wins one that two list."""
    found: dict[Member, int] = {}
    for position, revision in reversed(list(enumerate(revisions))):
        found |= dict.fromkeys(revision.members, position)
    return found


def why_unavailable(
    desired: Desired, rule: ChildRule, observed: CachedObject | None, pending: str | None
) -> str | None:
    """Why a child on the latest revision holds the rollout up.

    `pending` is None if the child needs no write, else the error that stops the write, which may be empty.
    """
    child = f"child {desired.resource.kind} {desired.name}"
    if observed is None:
        return f"missing {child}"
    if pending:
        return f"can't check if {child} is updated: {pending}"
    if pending is not None or observed.terminating:
        return f"{child} is not updated yet"
    if rule.method is not Method.ROLLING_IN_PLACE and not rule.checks:
        return None
    status = observed.status()
    seen = dig(status, "observedGeneration")
    if isinstance(seen, int) and 0 < seen < observed.generation and rule.method is Method.ROLLING_IN_PLACE:
        return f"{child} with RollingInPlace update strategy hasn't observed latest spec"
    for check in rule.checks:
        found = condition_of(status, check.type)
        if found is None:
            return f'{child} failed status check: required condition type missing: "{check.type}"'
        for field, wanted in (("status", check.status), ("reason", check.reason)):
            if wanted is not None and (got := found.get(field, "")) != wanted:
                detail = f'"{check.type}" condition {field} is "{got}" (want "{wanted}")'
                return f"{child} failed status check: {detail}"
    return None


def waiting(why: str) -> Object:
    return _updated(False, "RolloutWaiting", why)


def progressing(child: Desired) -> Object:
    return _updated(False, "RolloutProgressing", f"updating {child.resource.kind} {child.name}")


def finished(latest: Revision) -> Object:
    return _updated(True, "OnLatestRevision", f"latest ControllerRevision: {latest.name}")


def _updated(done: bool, reason: str, message: str) -> Object:
    return {"type": "Updated", "status": str(done), "reason": reason, "message": message}
