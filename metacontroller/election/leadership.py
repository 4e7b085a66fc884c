"""Elects one leader among the replicas, so that only one process calls hooks and writes.

The leader is the process named in the Lease's holderIdentity. The Lease has the format that client-go uses,
so this daemon and Metacontroller v4 exclude each other too. Every write to it is a compare-and-swap, so of
two candidates only one can win.

The leader renews the Lease every RENEW_EVERY seconds. The other processes read it every second, and take it
once it is vacant or they have seen no change for its leaseDurationSeconds. They measure that on their own
clock and ignore the timestamps in the Lease, because the nodes' wall clocks may differ.

The leader must stop before another process can take over. Each renewal lets it act for RENEW_DEADLINE seconds
from when the renewal was sent, which is less than the LEASE_SECONDS that the others wait. After that, or as
soon as it sees another holder, its fence closes: `runtime/fence.py` refuses every hook call and write, and
`keep` raises Deposed. On a normal shutdown the leader vacates the Lease, so that its successor need not wait.
The durations are in `model/leases.py`.
"""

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
    """Leader election for a process without --sharding, which works only while it holds the Lease."""

    def __init__(self, lock: LeaseLock, identity: str, clock: Clock) -> None:
        super().__init__(lock, clock)
        self.identity = identity
        self._lease: Object | None = None
        """The Lease as we last read or wrote it."""
        self._changed_at = 0.0
        """When a read last showed a change in the Lease's spec, by our own clock."""
        self._deleted_claim_ends = -math.inf
        """Until when another process may still work on the strength of a Lease that has been deleted."""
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
            # A renewal that was cancelled in flight may have been stored between our read and our write,
            # which makes the write conflict. Try once more.
            await self._vacate()

    async def _renew(self) -> None:
        """Retry until the Lease is renewed or lost. The time that a request takes counts toward the pause."""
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
        """Try to take or renew the Lease.

        If this returns False and `fence.failure` is not set, another process holds the Lease.
        """
        try:
            held = await self._hold()
        except Error as error:
            if isinstance(error, ApiError) and error.code == 409:
                # A conflict means that another write came first. That is routine, so it is not logged.
                self.fence.failure = error
            else:
                self._note_failure(error)
            return False
        self.fence.failure = None
        return held

    async def _hold(self) -> bool:
        if self._holder() == self.identity:
            # Usually nobody has written the Lease since we did, so try to renew it without reading it.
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
        uid_before = dig(self._lease, "metadata", "uid")
        self._lease = await self._lock.read()
        is_gone = self._lease is None or dig(self._lease, "metadata", "uid") != uid_before
        if self._holder():
            self._deleted_claim_ends = -math.inf
        elif is_gone and before.get("holderIdentity") not in (None, "", self.identity):
            # Someone has deleted or replaced the Lease. Its holder works on, and will claim it again.
            self._deleted_claim_ends = self._clock.now() + before.get("leaseDurationSeconds", 0)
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
            return self._clock.now() < self._deleted_claim_ends
        duration: int = self._spec().get("leaseDurationSeconds", 0)
        return self._clock.now() < self._changed_at + duration

    def _spec(self) -> Object:
        return (self._lease or {}).get("spec") or {}

    def _holder(self) -> str:
        return self._spec().get("holderIdentity") or ""
