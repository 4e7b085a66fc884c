"""With --sharding, keeps one controller working on the parents in this replica's buckets, and on no other."""

import asyncio
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from metacontroller.controller.handlers import EventHandlers
from metacontroller.kube.informers import SharedInformers
from metacontroller.model.buckets import Buckets, bucket_of
from metacontroller.model.errors import Error
from metacontroller.model.objects import Key
from metacontroller.plan.spec import ParentRef
from metacontroller.sharding.share import Follower, Share
from metacontroller.sync.caches import Caches

_RETRY_SECONDS = 1
_LONGEST_BATCH_SECONDS = 0.25


def in_batches(delay: float, now: float) -> float:
    """A resync's delay, made longer by at most a sixteenth so that it ends together with others.

    A replica has too few resyncs to stay awake between them, and waking for each costs a third more CPU.
    """
    if delay <= 0:
        return delay
    step = 2.0 ** math.floor(math.log2(min(delay / 16, _LONGEST_BATCH_SECONDS)))
    return math.ceil((now + delay) / step) * step - now


class Shard:
    """One run of one controller on one replica.

    A bucket is held, then loaded, then draining, and then gone. Bodies are kept for as long as it is held,
    and syncs begin only while it is loaded and not draining.
    """

    def __init__(self, share: Share, caches: Caches, informers: SharedInformers) -> None:
        self.loaded: dict[int, float] = {}
        """The buckets for which the caches show every write of the last holder, and when they were taken."""
        self._share = share
        self._caches = caches
        self._informers = informers
        self._changed = asyncio.Event()

    def holds(self, parent: Key) -> bool:
        """Whether a parent is in one of this replica's buckets."""
        return bucket_of(parent) in self._share.taken_at

    def has_loaded(self, parent: Key) -> bool:
        """Whether an object with this key is ours to count and queue, if it is a parent."""
        return bucket_of(parent) in self.loaded

    def may_sync(self, parent: Key) -> bool:
        """Whether a sync of this parent may begin now."""
        bucket = bucket_of(parent)
        return bucket in self.loaded and bucket not in self._share.draining

    def note_cut_short(self, parent: Key, now: float) -> None:
        """Take in that a sync was cancelled. Its hook call or write may still be under way."""
        self._share.keep_a_while(bucket_of(parent), now)

    async def load(self, handlers: EventHandlers) -> list[ParentRef]:
        """Catch up with the buckets that are not loaded yet. Queues their parents, and returns them."""
        new = {bucket: at for bucket, at in self._share.taken_at.items() if bucket not in self.loaded}
        if not new:
            return []
        await self._caches.catch_up(max(new.values()))
        still_held = self._still_held(new)
        self.loaded |= still_held
        parents = []
        for resource, informer in self._caches.parents.items():
            objects = (obj for obj in informer.cache.objects.values() if bucket_of(obj.key) in still_held)
            parents += handlers.queue_existing(resource, objects)
        return parents

    async def keep_loading(self, handlers: EventHandlers, gained: Callable[[list[ParentRef]], None]) -> None:
        """Load each bucket that we take, until cancelled."""
        while True:
            self._changed.clear()
            try:
                gained(await self.load(handlers))
            except Error:
                # The runner reports a watch that keeps failing.
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                await self._changed.wait()

    @contextmanager
    def following(self, syncing: set[ParentRef], lost: Callable[[Buckets], None]) -> Iterator[None]:
        """For the length of the block, keep the buckets of running syncs, and report each change."""

        def changed() -> None:
            before = frozenset(self.loaded)
            self.loaded = self._still_held(self.loaded)
            if gone := before.difference(self.loaded):
                self._informers.drop_unwanted_bodies_soon()
            lost(gone)
            self._changed.set()

        # Buckets may have gone while the controller was starting.
        changed()
        with self._share.followed_by(Follower(changed, lambda: (ref.key for ref in syncing))):
            yield

    def _still_held(self, buckets: dict[int, float]) -> dict[int, float]:
        """One that we have given up and taken again may have had another holder in between."""
        return {bucket: at for bucket, at in buckets.items() if self._share.taken_at.get(bucket) == at}
