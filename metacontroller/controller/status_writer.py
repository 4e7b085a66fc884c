"""Writes one controller's status: urgent changes at once, and others every few seconds."""

import asyncio
import math
import random
from collections.abc import Callable

from metacontroller.controller.services import Services
from metacontroller.model import jsontext
from metacontroller.model.backoff import Backoff
from metacontroller.model.errors import ApiError, Error
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource, dig
from metacontroller.model.status import condition_of, is_recent_heartbeat, status_of
from metacontroller.plan.core.parent_edits import KnownStatus
from metacontroller.plan.core.writes import Write
from metacontroller.runtime import logs
from metacontroller.runtime.logs import log

_WRITE_EVERY = 2.0
_AFTER_REFUSAL = Backoff(4, 300)
_AFTER_PRUNING = Backoff(300, 300)
"""Longer than `_AFTER_REFUSAL`: a 403 may be temporary, but old CRDs stay until someone upgrades them."""
_NO_RIGHT = "may not write the status of controllers; grant update on their /status"
_OLD_CRDS = (
    "the installed CRDs are older than this program, and drop controllers' status and our newer"
    " fields; run: metacontroller install --crds-only"
)


class CannotStore(Error):
    """The status cannot be stored, because we lack the right or the CRDs are old.

    Retrying soon is useless.
    """


class StatusWriter:
    """Writes the status that `describe` builds from the stored one, to the object that `current` returns.

    It adds the heartbeat, so there is a write about once a minute even if nothing else changes.
    """

    def __init__(
        self,
        services: Services,
        resource: Resource,
        current: Callable[[], CachedObject],
        describe: Callable[[Object], Object],
    ) -> None:
        self._cluster = services.cluster
        self._clock = services.clock
        self._resource = resource
        self._current = current
        self._describe = describe
        self._writing = asyncio.Lock()
        self._known: KnownStatus | None = None
        self._last_seen: str | None = None
        self._written_at = -math.inf
        self._refusals = 0
        self._retry_at = -math.inf

    @property
    def cannot_store(self) -> bool:
        """Whether the last write ended in CannotStore."""
        return self._refusals > 0

    async def write_if_due(self) -> bool:
        """Keep the status roughly current. Returns False if something may be left for a later call."""
        now = self._clock.now()
        if now < self._retry_at:
            return False
        routine_is_due = now - self._written_at >= _WRITE_EVERY
        try:
            await self._write(_whole if routine_is_due else _urgent_part)
        except CannotStore:
            return False
        except Error as error:
            log.debug("cannot write a controller's status", controller=self._current().name, error=str(error))
            return False
        return routine_is_due

    async def write_now(self) -> None:
        """Store the whole status now. Raises CannotStore, or the error of a temporary failure."""
        await self._write(_whole)

    async def write_deletions(self) -> None:
        """Store the status now if the deletionLimit count has changed.

        Concurrent callers share one write, because the later ones find their count already stored.
        """
        await self._write(_deletions)

    async def _write(self, part: Callable[[Object], object]) -> None:
        """Write the status if this part of it differs from the stored one."""

        async def attempt(obj: CachedObject) -> CachedObject:
            if obj.version != self._current().version:
                # This version was read after a conflict. Put it in the cache, because `describe` must know
                # about the deletions that the other writer has counted.
                self._cluster.cache_read(self._resource, obj)
            live = obj.decode()
            stored = status_of(live)
            status = {"lastSeen": self._heartbeat(stored)} | self._describe(stored)
            # Older CRDs prune some fields, so the stored status never equals ours. Compare with the result of
            # our last write too, or we would write forever.
            pair = KnownStatus(jsontext.digest(status), jsontext.digest(stored))
            if pair == self._known or jsontext.same(part(stored), part(status)):
                return obj
            self._written_at = self._clock.now()
            write = Write.change(
                self._resource,
                obj,
                live | {"status": status},
                reason="to report",
                action="status",
                verb="status",
            )
            written = await self._cluster.client.write(write, writer=None)
            kept = status_of(written.obj.decode())
            if any(field in status and field not in kept for field in ("conditions", "shards")):
                raise self._refused(_OLD_CRDS, _AFTER_PRUNING)
            self._known = KnownStatus(pair.sent, jsontext.digest(kept))
            self._refusals = 0
            self._retry_at = -math.inf
            return written.obj

        async with self._writing:
            try:
                await self._cluster.edit(self._resource, self._current(), attempt)
            except ApiError as error:
                if error.code == 403:
                    raise self._refused(_NO_RIGHT, _AFTER_REFUSAL) from None
                raise

    def _heartbeat(self, stored: Object) -> str | None:
        """The value for lastSeen.

        If older CRDs prune the field, the value that we last sent is used instead.
        """
        self._last_seen = stored.get("lastSeen", self._last_seen)
        if not is_recent_heartbeat(self._last_seen, self._clock.unix_time()):
            self._last_seen = self._clock.timestamp()
        return self._last_seen

    def _refused(self, why: str, backoff: Backoff) -> CannotStore:
        self._refusals += 1
        self._retry_at = self._clock.now() + backoff.delay(self._refusals, random.random())
        logs.once(why)
        return CannotStore(why)


def _whole(status: Object) -> object:
    return status


def _deletions(status: Object) -> object:
    return [status.get("deletions"), status.get("deletionsByReplica")]


def _urgent_part(status: Object) -> object:
    """The part of a status that is written at once: Ready, DeletionsHeld, and what a restart needs."""
    reasons = [dig(condition_of(status, type_), "reason") for type_ in ("Ready", "DeletionsHeld")]
    return [*reasons, status.get("baselines"), status.get("childKinds")]
