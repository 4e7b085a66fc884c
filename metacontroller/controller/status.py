"""A controller's own status: what it says, and what is read back from it after a restart."""

from itertools import chain
from typing import NamedTuple

from metacontroller.controller.parent_states import Counts
from metacontroller.controller.workers import Workers
from metacontroller.kube.events import publishable
from metacontroller.model import names
from metacontroller.model.errors import ApiError, Error, InvalidSpec, NotReady
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject
from metacontroller.model.schema import validate
from metacontroller.model.status import (
    MOST_FAILING_PARENTS,
    Deletions,
    adoption_idle,
    condition_of,
    deletions_held,
    holds_deletions,
    new_condition,
    stamped,
)
from metacontroller.plan.ownership.limiter import DeletionLimiter
from metacontroller.plan.parent import status_of
from metacontroller.runtime.clock import Clock

_UID_LISTS = ("pending", "approved")
_REFUSALS = (400, 401, 403, 422)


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
        """What an error that keeps a controller from running makes of it."""
        if isinstance(error, NotReady):
            reason = type(error).__name__
        elif isinstance(error, ApiError) and error.code in _REFUSALS:
            reason = "Forbidden"
        else:
            reason = "ApiUnavailable"
        return cls(reason, publishable(str(error)), generation)


def restore_limiter(obj: CachedObject) -> DeletionLimiter:
    """The deletion limiter as a controller's stored status describes it."""
    status = status_of(obj.decode())
    stored = status.get("deletions")
    return DeletionLimiter(
        validate(Deletions, stored, InvalidSpec) if stored else None,
        engaged=holds_deletions(status),
        approval=obj.our_annotations.get(names.APPROVE_DELETIONS, ""),
    )


def describe(
    readiness: Readiness, workers: Workers | None, limiter: DeletionLimiter, stored: Object, clock: Clock
) -> Object:
    """A controller's status. `stored` is the one that it has, and `workers` is None unless it runs."""
    status: Object = {"observedGeneration": readiness.generation, "parents": 0, "failing": 0}
    status |= Counts()._asdict()
    ready = new_condition("Ready", readiness.ready, readiness.reason, readiness.message)
    conditions = [ready | {"status": "Unknown"} if readiness.reason == "Stopped" else ready]
    if workers:
        status |= _parents(workers, stored) | _states(workers)
        if any(rule.adoption_policy != "Never" for rule in workers.env.spec.resources.children.values()):
            conditions.append(adoption_idle(not workers.unsynced and not workers.failing))
        held = held_children(workers)
        if limiter.limit or held or condition_of(stored, "DeletionsHeld"):
            conditions.append(deletions_held(limiter.engaged, held, len(held)))
        if deletions := counted(limiter, clock):
            status["deletions"] = deletions
    now = clock.timestamp()
    observed = {"observedGeneration": readiness.generation}
    status["conditions"] = [stamped(each | observed, stored, now) for each in conditions]
    if workers is None:
        # A controller that cannot run for a while must not forget what it holds.
        status["conditions"] += filter(None, [condition_of(stored, "DeletionsHeld")])
        if "deletions" in stored:
            status["deletions"] = stored["deletions"]
    return status


def counted(limiter: DeletionLimiter, clock: Clock) -> Object | None:
    """A limiter's count as a status holds it. None without a limit."""
    deletions = limiter.stored(clock.unix_time())
    if deletions is None:
        return None
    return deletions.model_dump(exclude={field for field in _UID_LISTS if not getattr(deletions, field)})


def held_children(workers: Workers) -> list[str]:
    """The names of the children whose deletion is held, by deletionLimit or as unexplained, in order."""
    limiter = workers.env.limiter
    limited = (each.values() for each in limiter.waiting.values()) if limiter.engaged else ()
    return sorted(chain(*limited, *workers.env.baselines.held.values()))


def _parents(workers: Workers, stored: Object) -> Object:
    failing = workers.failing
    found: Object = {"parents": len(workers.handlers.memos), "failing": len(failing)}
    if not failing:
        return found
    first = sorted(failing, key=lambda ref: ref.key)[:MOST_FAILING_PARENTS]
    found["failingParents"] = [
        {"namespace": ref.key[0], "name": ref.key[1], "error": failing[ref].message} for ref in first
    ]
    # Parents that keep failing take turns at being the last, which is no news.
    messages = [failure.message for failure in failing.values()]
    still_true = stored.get("lastError") in messages and stored.get("failing") == len(failing)
    found["lastError"] = stored["lastError"] if still_true else messages[-1]
    return found


def _states(workers: Workers) -> Object:
    states = workers.handlers.states
    found: Object = states.counts()._asdict()
    if oldest := states.oldest_finalizing():
        found["oldestFinalizing"] = str(oldest.ref)
    if canary := workers.canary_status():
        found["canary"] = canary.model_dump()
    return found
