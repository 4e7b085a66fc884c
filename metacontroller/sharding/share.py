"""This process's share of the buckets, as its controllers see it."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from metacontroller.model.buckets import NONE, Buckets, bucket_of
from metacontroller.model.leases import LEASE_SECONDS
from metacontroller.model.objects import Key
from metacontroller.sharding.replica import Replica
from metacontroller.sharding.table import Table, staying


class ShareListener(NamedTuple):
    """A controller that works on the share."""

    changed: Callable[[], None]
    """Called when buckets or replicas have come or gone."""
    syncing: Callable[[], Iterable[Key]]
    """The parents whose sync is running. Their buckets are not given up."""


class Share:
    """Tells controllers which parents are theirs, and the membership which buckets they are busy in."""

    def __init__(self, replica: Replica) -> None:
        self.identity = replica.identity
        self.taken_at: dict[int, float] = {}
        """The buckets that we hold, and since when. What was listed before that may lack others' writes."""
        self.replicas: list[str] = []
        self._replica = replica
        self._followers: list[ShareListener] = []
        self._kept_until: dict[int, float] = {}
        self._news = asyncio.Event()

    @property
    def draining(self) -> Buckets:
        """The buckets that we still hold, but in which no sync may begin."""
        return self._replica.draining

    @contextmanager
    def followed_by(self, follower: ShareListener) -> Iterator[None]:
        """Keep a controller informed for the length of the block."""
        self._followers.append(follower)
        try:
            yield
        finally:
            self._followers.remove(follower)

    def busy(self) -> Buckets:
        """The buckets in which a sync is running, or may still have effects."""
        if not self._replica.held:
            return NONE
        syncing = frozenset(bucket_of(parent) for each in self._followers for parent in each.syncing())
        return syncing.union(self._kept_until)

    def keep_a_while(self, bucket: int, now: float) -> None:
        """Have a bucket count as busy for as long as it would stay ours if we died now."""
        self._kept_until[bucket] = now + LEASE_SECONDS

    def catch_up(self, now: float) -> None:
        """Pass on whatever the last step of the state machine has changed."""
        self._kept_until = {bucket: until for bucket, until in self._kept_until.items() if now < until}
        taken_at = {bucket: self.taken_at.get(bucket, now) for bucket in self._replica.held}
        replicas = list(self._replica.table)
        if taken_at != self.taken_at or replicas != self.replicas:
            self.taken_at = taken_at
            self.replicas = replicas
            for follower in self._followers:
                follower.changed()
        self._news.set()

    async def complete(self) -> None:
        """Wait until we hold as many buckets as we are to."""
        await self._until(lambda: self._replica.has_its_share)

    @contextmanager
    def having_stopped(self, controller_uid: str) -> Iterator[None]:
        """Tell the other replicas, for the length of the block, that we have stopped a deleted controller."""
        self._replica.stopped |= {controller_uid}
        try:
            yield
        finally:
            self._replica.stopped -= {controller_uid}

    async def turn_to_clean_up(self, controller_uid: str) -> None:
        """Wait until every replica has stopped a deleted controller. Only for the oldest does this return."""

        def is_our_turn(table: Table) -> bool:
            all_stopped = all(controller_uid in row.stopped for row in table.values())
            return all_stopped and staying(table)[:1] == [self.identity]

        await self._until(lambda: is_our_turn(self._replica.table))

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._news.clear()
            await self._news.wait()
