"""Runs one replica's state machine against the Lease."""

import asyncio
import random
from contextlib import suppress

from metacontroller.election.lock import LeaseLock
from metacontroller.election.participant import Participant
from metacontroller.model.buckets import format_buckets
from metacontroller.model.errors import ApiError, Deposed, Error
from metacontroller.model.jsontext import Object
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.logs import log
from metacontroller.runtime.tasks import wait
from metacontroller.sharding.replica import Replica
from metacontroller.sharding.share import Share
from metacontroller.sharding.table import Table, lease_with, read_lease

_MAX_CONFLICT_PAUSE = 0.1
"""The maximum pause in seconds after a conflict. It is random, so that the losers do not collide again."""
_RELEASE_SECONDS = 5


class Membership(Participant):
    """The Lease handling of a process with --sharding, which works on the buckets in its row of the table."""

    def __init__(self, lock: LeaseLock, identity: str, clock: Clock) -> None:
        super().__init__(lock, clock)
        self._replica = Replica(identity)
        self.share = Share(self._replica)
        self._wake_up = asyncio.Event()

    async def acquire(self) -> None:
        """Wait until our row is in the table. We cannot join while a process without --sharding leads."""
        log.info("waiting to join the replicas", lease=self._label, identity=self._replica.identity)
        reported = None
        while not self._replica.joined:
            await self._renew()
            leader = self._replica.leader
            if leader and leader.spec["holderIdentity"] != reported:
                reported = leader.spec["holderIdentity"]
                log.info("the Lease is held by a process without --sharding", holder=reported)
        self._leading.set(1)
        log.info("joined", replicas=len(self._replica.table))

    def leave(self) -> None:
        """Stop starting syncs, and have `keep` hand over each bucket once its running syncs have ended."""
        self._replica.leave(self._clock.now())
        self._wake_up.set()

    async def _step_down(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_RELEASE_SECONDS):
                while not await self._try_to_remove_our_row():
                    await asyncio.sleep(random.uniform(0, _MAX_CONFLICT_PAUSE))

    async def _renew(self) -> None:
        """Read the Lease, write it if the table changes or a renewal is due, and wait for the next round."""
        self._wake_up.clear()
        try:
            await self._read_and_write()
            self.fence.failure = None
        except Deposed as deposed:
            self.fence.failure = deposed
            self.fence.close()
            return
        except Error as error:
            if _lost_a_race(error):
                await asyncio.sleep(random.uniform(0, _MAX_CONFLICT_PAUSE))
                return
            self._note_failure(error)
        await wait(self._wake_up, self._replica.pause(self._clock.now()))

    async def _read_and_write(self) -> None:
        stored = await self._read()
        now = self._clock.now()
        table = self._replica.propose(now, self.share.busy())
        self._update_share()
        if table is not None:
            await self._write(stored, table)
            for replica in self._replica.table.keys() - table.keys():
                log.warning("a replica has stopped renewing, so its buckets are free", replica=replica)
            self._replica.confirm(table, now)
            self.fence.renewed(now)
            self._update_share()

    async def _try_to_remove_our_row(self) -> bool:
        try:
            stored = await self._read()
            await self._write(stored, self._replica.without_us(self._clock.now(), self.share.busy()))
        except Error as error:
            if _lost_a_race(error):
                return False
            raise
        return True

    async def _read(self) -> Object | None:
        stored = await self._lock.read()
        self._replica.observe(read_lease(stored), self._clock.now())
        return stored

    async def _write(self, stored: Object | None, table: Table) -> None:
        spec, annotations = lease_with(stored, table, self._clock.timestamp("microseconds"))
        await self._lock.write(stored, spec, annotations)

    def _update_share(self) -> None:
        held = self._replica.held
        if held != self.share.taken_at.keys():
            log.info("share changed", buckets=format_buckets(held), replicas=len(self._replica.table))
        self.share.catch_up(self._clock.now())


def _lost_a_race(error: Error) -> bool:
    return isinstance(error, ApiError) and error.code == 409
