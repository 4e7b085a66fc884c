"""Connects the buckets that this process holds with the controllers that work on them."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from metacontroller.model.buckets import NONE, Buckets
from metacontroller.model.leases import LEASE_SECONDS
from metacontroller.sharding.replica import Replica
from metacontroller.sharding.table import Table, staying


class ShareListener(NamedTuple):
    """The callbacks of a controller that works on this process's buckets."""

    changed: Callable[[], None]
    """Called when buckets or replicas have come or gone."""
    busy: Callable[[], Iterable[int]]
    """Returns the buckets that the controller cannot give up yet."""


class Share:
    """Tells controllers which buckets this process holds, and tells `Membership` which of them are busy."""

    def __init__(self, replica: Replica) -> None:
        self.identity = replica.identity
        self.taken_at: dict[int, float] = {}
        """When we took each bucket that we hold. An earlier list may lack the previous holder's writes."""
        self.replicas: list[str] = []
        self._replica = replica
        self._listeners: list[ShareListener] = []
        self._kept_until: dict[int, float] = {}
        self._updated = asyncio.Event()

    @property
    def draining(self) -> Buckets:
        """The buckets that we still hold, but in which no sync may begin."""
        return self._replica.draining

    @contextmanager
    def followed_by(self, listener: ShareListener) -> Iterator[None]:
        """Register a controller's callbacks for the duration of the block."""
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def busy(self) -> Buckets:
        """The buckets in which a sync is running, may still have effects, or has results to store."""
        if not self._replica.held:
            return NONE
        return frozenset(self._kept_until).union(*(listener.busy() for listener in self._listeners))

    def keep_a_while(self, bucket: int, now: float) -> None:
        """Treat a bucket as busy for LEASE_SECONDS, which is how long it would stay ours if we died now.

        This is for a sync that was cancelled, whose hook call or write may still be in flight.
        """
        self._kept_until[bucket] = now + LEASE_SECONDS

    def catch_up(self, now: float) -> None:
        """Copy the state machine's buckets and replicas, and notify the controllers if they changed."""
        self._kept_until = {bucket: until for bucket, until in self._kept_until.items() if now < until}
        taken_at = {bucket: self.taken_at.get(bucket, now) for bucket in self._replica.held}
        replicas = list(self._replica.table)
        if taken_at != self.taken_at or replicas != self.replicas:
            self.taken_at = taken_at
            self.replicas = replicas
            for listener in self._listeners:
                listener.changed()
        self._updated.set()

    async def complete(self) -> None:
        """Wait until we hold our full quota of buckets."""
        await self._until(lambda: self._replica.has_its_share)

    @contextmanager
    def having_stopped(self, controller_uid: str) -> Iterator[None]:
        """Publish in our row, for the duration of the block, that we have stopped a deleted controller."""
        self._replica.stopped |= {controller_uid}
        try:
            yield
        finally:
            self._replica.stopped -= {controller_uid}

    async def turn_to_clean_up(self, controller_uid: str) -> None:
        """Wait until every replica has stopped a deleted controller, and we are the one to clean up.

        That is the oldest replica that is not leaving. On the others, this keeps waiting.
        """

        def is_our_turn(table: Table) -> bool:
            all_stopped = all(controller_uid in row.stopped for row in table.values())
            return all_stopped and staying(table)[:1] == [self.identity]

        await self._until(lambda: is_our_turn(self._replica.table))

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._updated.clear()
            await self._updated.wait()
