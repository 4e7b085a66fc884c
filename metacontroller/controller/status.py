"""Builds a controller's status from this process's report and those of any other replicas."""

import math
from typing import NamedTuple

from metacontroller.controller.controller import RunningController
from metacontroller.controller.parents import Counts, Parents
from metacontroller.controller.replicas import Ledger
from metacontroller.kube.events import publishable
from metacontroller.model import totals
from metacontroller.model.buckets import format_buckets
from metacontroller.model.errors import ApiError, Error, NotReady
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject
from metacontroller.model.status import (
    MAX_FAILING_PARENTS,
    MAX_HELD_NAMED,
    Condition,
    FailingParent,
    ShardStatus,
    adoption_idle,
    condition_of,
    stamped,
)

_REFUSALS = (400, 401, 403, 422)
_COUNT_FIELDS = ("deletions", "deletionsByReplica")


class Readiness(NamedTuple):
    """The Ready condition of one generation of a controller."""

    reason: str
    message: str
    generation: int

    @property
    def ready(self) -> bool:
        """Whether the controller runs."""
        return self.reason == "Running"

    @classmethod
    def of(cls, error: Error, generation: int) -> "Readiness":
        """The readiness of a controller that an error keeps from running."""
        if isinstance(error, NotReady):
            reason = type(error).__name__
        elif isinstance(error, ApiError) and error.code in _REFUSALS:
            reason = "Forbidden"
        else:
            reason = "ApiUnavailable"
        return cls(reason, publishable(str(error)), generation)

    def as_condition(self) -> Condition:
        """The Ready condition, without timestamps. Its status is Unknown once the daemon has stopped."""
        status = "Unknown" if self.reason == "Stopped" else str(self.ready)
        return Condition(type="Ready", status=status, reason=self.reason, message=self.message)


def own_report(
    identity: str, readiness: Readiness, running: RunningController | None, last: Object
) -> ShardStatus:
    """Build this process's report on a controller. `last` is its previous report in the stored status."""
    conditions = [readiness.as_condition()]
    if running is None:
        return ShardStatus(
            replica=identity,
            observed_generation=readiness.generation,
            conditions=conditions,
            parents=0,
            failing=0,
            **Counts()._asdict(),
        )
    parents = running.parents
    guards = running.context.guards
    if any(
        rule.adoption_policy != "Never" for rule in running.context.controller.resources.children.values()
    ):
        conditions.append(adoption_idle(parents.adoption_is_idle))
    oldest = parents.oldest_finalizing()
    held = guards.held_children()
    return ShardStatus(
        replica=identity,
        observed_generation=readiness.generation,
        conditions=conditions,
        buckets=format_buckets(running.assignment.loaded),
        parents=len(parents.refs),
        failing=len(parents.failing),
        failing_parents=_first_failing(parents),
        last_error=_last_error(parents, last),
        oldest_finalizing=str(oldest.ref) if oldest else None,
        finalizing_since=math.floor(oldest.since) if oldest else None,
        canary=parents.canary_status(),
        approval=guards.limiter.approval if guards.limiter.limit else None,
        holding=guards.limiter.engaged or None,
        held=len(held) if held or guards.limiter.engaged else None,
        unexplained=guards.count_unexplained() or None,
        held_children=held[:MAX_HELD_NAMED],
        **parents.counts()._asdict(),
    )


def describe(own: ShardStatus, ledger: Ledger, obj: CachedObject, stored: Object, now: str) -> Object:
    """Build the controller's status.

    `stored` is the current one, and `now` is the time for any transition.
    """
    reports = ledger.reports(own, stored)
    status = totals.summed(reports).as_object()
    stored_hold = condition_of(stored, "DeletionsHeld")
    hold = None
    if ledger.limiter.limit:
        count = ledger.count(reports, stored, obj)
        status |= count.fields
        hold = totals.held(reports, engaged=count.engaged)
    elif own.buckets is None or (own.observed_generation or 0) < obj.generation:
        # The current spec is not running here, so we do not know whether it has a deletionLimit. Keep the
        # stored count and condition, so that held deletions stay held.
        status |= {field: stored[field] for field in _COUNT_FIELDS if field in stored}
        status["conditions"] += filter(None, [stored_hold])
    elif stored_hold or any(report.unexplained for report in reports):
        hold = totals.held(reports, engaged=False)
    if hold:
        status["conditions"].append(hold.model_dump(exclude_none=True))
    observed = {"observedGeneration": status["observedGeneration"]}
    status["conditions"] = [stamped(condition | observed, stored, now) for condition in status["conditions"]]
    return ledger.with_reports(status, reports, stored)


def _first_failing(parents: Parents) -> list[FailingParent]:
    first = sorted(parents.failing.items(), key=lambda item: item[0].key)[:MAX_FAILING_PARENTS]
    return [
        FailingParent(
            namespace=ref.namespace,
            name=ref.name,
            error=failure.message,
            origin=failure.origin and failure.origin.value,
        )
        for ref, failure in first
    ]


def _last_error(parents: Parents, last: Object) -> str | None:
    """The most recent error.

    The stored one is kept while it still applies and the number of failing parents is the same, because a
    change of order alone is not worth a status write.
    """
    messages = [failure.message for failure in parents.failing.values()]
    if last.get("lastError") in messages and last.get("failing") == len(messages):
        return str(last["lastError"])
    return messages[-1] if messages else None
