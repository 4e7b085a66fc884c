"""A controller's own status: what it says, and when it is written."""

import math
from itertools import chain
from typing import NamedTuple

from metacontroller.controller.workers import Workers
from metacontroller.kube.cluster import Cluster
from metacontroller.model import jsontext, names
from metacontroller.model.errors import ApiError, Error, InvalidSpec
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource, dig
from metacontroller.model.schema import validate
from metacontroller.model.status import MOST_FAILING_PARENTS, Deletions, condition_of, stamped
from metacontroller.plan.ownership.limiter import DeletionLimiter
from metacontroller.runtime import logs
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.logs import log

_WRITE_EVERY = 2.0
_RETRY_REFUSED = 600.0
_MOST_NAMED = 20


class Readiness(NamedTuple):
    """The Ready condition of one generation of a controller."""

    reason: str
    message: str
    generation: int

    @property
    def ready(self) -> bool:
        """Whether the controller runs."""
        return self.reason == "Running"


def restore_limiter(obj: CachedObject) -> DeletionLimiter:
    """The deletion limiter as a controller's stored status describes it."""
    status = obj.decode().get("status")
    stored = dig(status, "deletions")
    return DeletionLimiter(
        validate(Deletions, stored, InvalidSpec) if stored else None,
        engaged=dig(condition_of(status, "DeletionsHeld"), "status") == "True",
        approval=obj.our_annotations.get(names.APPROVE_DELETIONS, ""),
    )


def describe(
    readiness: Readiness, workers: Workers | None, limiter: DeletionLimiter, stored: Object, clock: Clock
) -> Object:
    """A controller's status. `stored` is the one that it has, and `workers` is None unless it runs."""
    status: Object = {"observedGeneration": readiness.generation, "parents": 0, "failing": 0}
    conditions = [_condition("Ready", readiness.ready, readiness.reason, readiness.message)]
    if workers:
        status |= _parents(workers, stored)
        if any(rule.adoption_policy != "Never" for rule in workers.env.spec.resources.children.values()):
            conditions.append(_adoption_idle(workers))
        if deletions := limiter.stored(clock.unix_time()):
            conditions.append(_deletions_held(limiter))
            status["deletions"] = deletions.model_dump()
    now = clock.timestamp()
    observed = {"observedGeneration": readiness.generation}
    status["conditions"] = [stamped(each | observed, stored, now) for each in conditions]
    if workers is None:
        # A controller that cannot run for a while must not forget what it holds.
        status["conditions"] += filter(None, [condition_of(stored, "DeletionsHeld")])
        if "deletions" in stored:
            status["deletions"] = stored["deletions"]
    return status


def _condition(type_: str, holds: bool, reason: str, message: str) -> Object:
    return {"type": type_, "status": str(holds), "reason": reason, "message": message}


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


def _adoption_idle(workers: Workers) -> Object:
    if workers.unsynced or workers.failing:
        return _condition("AdoptionIdle", False, "Pending", "some parents have not synced")
    return _condition("AdoptionIdle", True, "NothingToAdopt", "every parent has synced")


def _deletions_held(limiter: DeletionLimiter) -> Object:
    if not limiter.engaged:
        return _condition("DeletionsHeld", False, "WithinLimit", "no deletion is held")
    held = sorted(chain.from_iterable(each.values() for each in limiter.waiting.values()))
    what = ", ".join(held[:_MOST_NAMED]) or "whatever the parents not yet synced would delete"
    if len(held) > _MOST_NAMED:
        what += f" and {len(held) - _MOST_NAMED} more"
    remedy = f"fix the hook, or give the annotation {names.APPROVE_DELETIONS} a new value"
    return _condition("DeletionsHeld", True, "LimitReached", f"deletionLimit holds {what}; {remedy}")


class StatusGate:
    """Shared by all controllers: a status that is forbidden or pruned for one is so for all."""

    refused_at = -math.inf


class StatusWriter:
    """Writes one controller's status, at once if it is pressing and otherwise every few seconds."""

    def __init__(self, cluster: Cluster, resource: Resource, gate: StatusGate, clock: Clock) -> None:
        self._cluster = cluster
        self._resource = resource
        self._gate = gate
        self._clock = clock
        self._written_at = -math.inf

    async def write(self, obj: CachedObject, live: Object, status: Object) -> None:
        """Store a status if it is due. A failure is logged, and the next call tries again."""
        stored = live.get("status") or {}
        now = self._clock.now()
        pressing = _headline(stored) != _headline(status)
        if jsontext.same(stored, status) or now - self._gate.refused_at < _RETRY_REFUSED:
            return
        if not pressing and now - self._written_at < _WRITE_EVERY:
            return
        self._written_at = now
        try:
            written = await self._cluster.write(
                "status", self._resource, obj.key, live | {"status": status}, writer=None
            )
        except Error as error:
            if isinstance(error, ApiError) and error.code == 403:
                self._gate.refused_at = now
                logs.once(
                    "may not write the status of controllers, so a restart also forgets any deletionLimit's"
                    " count and hold; grant update on their /status"
                )
            else:
                log.debug("cannot write a controller's status", controller=obj.name, error=str(error))
            return
        if "conditions" not in (written.obj.decode().get("status") or {}):
            self._gate.refused_at = now
            logs.once(
                "the installed CRDs are older than this program, and drop controllers' status and our newer"
                " fields; run: metacontroller install --crds-only"
            )


def _headline(status: Object) -> list[object]:
    """What must not wait: readiness, and whatever keeps the deletion limit across a crash."""
    conditions = (condition_of(status, type_) for type_ in ("Ready", "DeletionsHeld"))
    return [*(dig(each, "reason") for each in conditions), dig(status, "deletions", "latest")]
