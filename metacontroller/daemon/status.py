"""How one controller is, and the status that says so."""

import itertools
import math
import time
from typing import NamedTuple

from metacontroller.kube.cluster import Cluster
from metacontroller.model import jsontext, names
from metacontroller.model.errors import ApiError, Error, InvalidSpec
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource, dig
from metacontroller.model.schema import validate
from metacontroller.model.status import MOST_FAILING_PARENTS, Deletions, condition_of, stamped
from metacontroller.plan.ownership.limiter import DeletionLimiter
from metacontroller.reconcile.workers import Workers
from metacontroller.runtime import logs
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.logs import log

_WRITE_EVERY = 2.0
_RETRY_REFUSED = 600.0
_MOST_NAMED = 20


class Readiness(NamedTuple):
    reason: str
    message: str
    generation: int

    @property
    def ready(self) -> bool:
        return self.reason == "Running"


def restore_limiter(obj: CachedObject) -> DeletionLimiter:
    status = obj.decode().get("status")
    stored = dig(status, "deletions")
    return DeletionLimiter(
        validate(Deletions, stored, InvalidSpec) if stored else None,
        engaged=dig(condition_of(status, "DeletionsHeld"), "status") == "True",
        approval=obj.our_annotations.get(names.APPROVE_DELETIONS, ""),
    )


def describe(
    readiness: Readiness, workers: Workers | None, limiter: DeletionLimiter, stored: Object
) -> Object:
    """A controller's status. `stored` is the one that it has."""
    conditions = [("Ready", readiness.ready, readiness.reason, readiness.message)]
    status: Object = {"observedGeneration": readiness.generation, "parents": 0, "failing": 0}
    if workers:
        failing = workers.failing
        status |= {"parents": len(workers.binding.triggers.states), "failing": len(failing)}
        if failing:
            first = sorted(failing, key=lambda ref: ref.key)[:MOST_FAILING_PARENTS]
            status["failingParents"] = [
                {"namespace": ref.key[0], "name": ref.key[1], "error": failing[ref].message} for ref in first
            ]
            # Parents that keep failing take turns at being the last, which is no news.
            messages = {failure.message for failure in failing.values()}
            known = stored.get("lastError") in messages and stored.get("failing") == len(failing)
            status["lastError"] = stored["lastError"] if known else next(reversed(failing.values())).message
        if any(rule.adoption_policy != "Never" for rule in workers.binding.resolved.children.values()):
            idle = not workers.unsynced and not failing
            told = (
                ("NothingToAdopt", "every parent has synced")
                if idle
                else ("Pending", "some parents have not synced")
            )
            conditions.append(("AdoptionIdle", idle, *told))
        if limiter.limit:
            conditions.append(("DeletionsHeld", limiter.engaged, *_held(limiter)))
    now = Clock().timestamp()
    status["conditions"] = [
        stamped(
            {
                "type": type_,
                "status": str(holds),
                "reason": reason,
                "message": message,
                "observedGeneration": readiness.generation,
            },
            stored,
            now,
        )
        for type_, holds, reason, message in conditions
    ]
    if workers is None:
        # A controller that cannot run for a while must not forget what it holds.
        status["conditions"] += filter(None, [condition_of(stored, "DeletionsHeld")])
        status |= {key: stored[key] for key in stored.keys() & {"deletions"}}
    elif deletions := limiter.stored(time.time()):
        status["deletions"] = deletions.model_dump()
    return status


def _held(limiter: DeletionLimiter) -> tuple[str, str]:
    if not limiter.engaged:
        return "WithinLimit", "no deletion is held"
    count = sum(map(len, limiter.waiting.values()))
    named = sorted(itertools.chain.from_iterable(held.values() for held in limiter.waiting.values()))[
        :_MOST_NAMED
    ]
    what = ", ".join(named) + (f" and {count - len(named)} more" if count > len(named) else "")
    remedy = f"fix the hook, or give the annotation {names.APPROVE_DELETIONS} a new value"
    return (
        "LimitReached",
        f"deletionLimit holds {what or 'whatever the parents not yet synced would delete'}; {remedy}",
    )


class StatusGate:
    """Shared by all controllers: a status that is forbidden or pruned for one is so for all."""

    refused_at = -math.inf


class StatusWriter:
    def __init__(self, cluster: Cluster, resource: Resource, gate: StatusGate) -> None:
        self._cluster, self._resource, self._gate = cluster, resource, gate
        self._written_at = -math.inf

    async def write(self, obj: CachedObject, live: Object, status: Object) -> None:
        stored, now = live.get("status") or {}, time.monotonic()
        pressing = _headline(stored) != _headline(status)
        if jsontext.same(stored, status) or now - self._gate.refused_at < _RETRY_REFUSED:
            return
        if not pressing and now - self._written_at < _WRITE_EVERY:
            return
        self._written_at = now
        try:
            written = await self._cluster.write("status", self._resource, obj.key, live | {"status": status})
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
