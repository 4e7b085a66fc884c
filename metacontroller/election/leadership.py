"""Leader election: when to take, renew and give up the Lease, so that v4 and we exclude each other."""

import asyncio
import math
from contextlib import suppress

from metacontroller.election.lock import LeaseLock
from metacontroller.election.participant import Participant
from metacontroller.model import leases
from metacontroller.model.errors import ApiError, Error
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.logs import log

_RETRY_EVERY = 1


class Leadership(Participant):
    """A process without --sharding, which works only while it is the Lease's one holder."""

    def __init__(self, lock: LeaseLock, identity: str, clock: Clock) -> None:
        super().__init__(lock, clock)
        self.identity = identity
        self._lease: Object | None = None
        """As last read or written."""
        self._changed_at = 0.0
        self._renewed_at = -math.inf
        """When we sent our last write that succeeded."""

    async def acquire(self) -> None:
        """Wait until we hold the Lease."""
        log.info("waiting for the Lease", lease=self._label, identity=self.identity)
        reported = None
        while not await self._try_to_hold():
            holder = dig(self._lease, "spec", "holderIdentity")
            if holder and holder != reported:
                log.info("the Lease is held", holder=holder)
                reported = holder
            await asyncio.sleep(_RETRY_EVERY)
        self._leading.set(1)
        log.info("leading")

    async def _step_down(self) -> None:
        try:
            await self._vacate()
        except ApiError:
            # A renewal that was cancelled on its way may have landed between our read and our write.
            await self._vacate()

    async def _renew(self) -> None:
        """Return once the Lease is renewed or lost. Pauses include the time that slow requests took."""
        next_try = self._renewed_at + leases.RENEW_EVERY
        while True:
            await asyncio.sleep(next_try - self._clock.now())
            next_try = self._clock.now() + _RETRY_EVERY
            if await self._try_to_hold():
                return
            if not self.fence.failure:
                self.fence.close()
                self.fence.failure = Error("another process holds it")
                return

    async def _try_to_hold(self) -> bool:
        """Take or renew the Lease. If that is False without a `fence.failure`, another process holds it."""
        try:
            held = await self._hold()
        except Error as error:
            if isinstance(error, ApiError) and error.code == 409:
                # Losing a race is routine, and not worth a line in the log.
                self.fence.failure = error
            else:
                self._note_failure(error)
            return False
        self.fence.failure = None
        return held

    async def _hold(self) -> bool:
        if self._holder() == self.identity:
            # Usually nobody has written since we did, and one request is enough.
            with suppress(ApiError):
                await self._write_claim()
                return True
        await self._read()
        if self._is_held_by_another():
            return False
        await self._write_claim()
        return True

    async def _read(self) -> None:
        before = self._spec()
        self._lease = await self._lock.read()
        if self._spec() != before:
            self._changed_at = self._clock.now()

    async def _write_claim(self) -> None:
        spec = leases.claimed(self._spec(), self.identity, self._clock.timestamp("microseconds"))
        sent_at = self._clock.now()
        self._lease = await self._lock.write(self._lease, spec)
        self._renewed_at = sent_at
        self.fence.renewed(sent_at)

    async def _vacate(self) -> None:
        await self._read()
        if self._holder() == self.identity:
            await self._lock.write(self._lease, leases.vacated(self._spec()))

    def _is_held_by_another(self) -> bool:
        if self._holder() in ("", self.identity):
            return False
        duration: int = self._spec().get("leaseDurationSeconds", 0)
        return self._clock.now() < self._changed_at + duration

    def _spec(self) -> Object:
        return (self._lease or {}).get("spec") or {}

    def _holder(self) -> str:
        return self._spec().get("holderIdentity") or ""
