"""Which parents this process works on: all of them, or with --sharding those in its buckets.

Each parent is in one of 64 buckets, by a hash of its name. A lone process is a replica that holds every
bucket permanently. The process chooses once between `AllParents` and `Buckets`, and no other code asks
whether it is sharded.

With --sharding, a bucket passes through these states in one run of a controller:

1. Held. The Lease gives it to this replica, and the caches keep the bodies of its parents and their children.
2. Loaded. Every cache has been listed since the bucket was taken, so it shows each write of the last holder.
   Only now are its parents queued. With an older view, a hook could generate a password that already exists.
3. Draining. No further sync begins, and the bucket goes to another replica when the running ones have ended.
"""

import asyncio
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol

from metacontroller.model.buckets import ALL, bucket_of
from metacontroller.model.errors import Error
from metacontroller.model.objects import CachedObject, Key, Resource
from metacontroller.sharding.share import Share, ShareListener
from metacontroller.sync.caches import Caches

Objects = Iterable[tuple[Resource, CachedObject]]
_RETRY_SECONDS = 1
_MAX_BATCH_SECONDS = 0.25


class Assignment(Protocol):
    """The parents that one run of one controller works on in this process."""

    @property
    def loaded(self) -> Mapping[int, float]:
        """The buckets that are loaded, each with the time at which this process took it."""

    @property
    def is_draining(self) -> bool:
        """Whether some buckets are about to go to another replica."""

    def holds(self, parent: Key) -> bool:
        """Whether to keep the bodies of this parent and its children."""

    def has_loaded(self, parent: Key) -> bool:
        """Whether to count and queue this parent."""

    def may_sync(self, parent: Key) -> bool:
        """Whether a sync of this parent may begin now."""

    def note_cut_short(self, parent: Key, now: float) -> None:
        """Record that a sync was cancelled, so that its hook call or a write may still be under way."""

    def resync_delay(self, delay: float, now: float) -> float:
        """The delay to use for a periodic resync that is due in `delay` seconds."""

    async def load(self) -> Objects:
        """Load the buckets that are held but not loaded yet, and return their objects of the parent kinds."""

    async def keep_loading(self, gained: Callable[[Objects], None]) -> None:
        """Load each bucket that this process takes from now on, and pass its objects to `gained`."""

    def following(
        self, busy: Callable[[], Iterable[int]], changed: Callable[[], None]
    ) -> AbstractContextManager[None]:
        """For the length of a block, keep the `busy` buckets, and report when others go."""


class AllParents:
    """The assignment of a process without --sharding. It hashes no name, and lists nothing a second time."""

    loaded: Mapping[int, float] = dict.fromkeys(ALL, 0.0)
    is_draining = False

    def __init__(self, caches: Caches) -> None:
        self._caches = caches

    def holds(self, parent: Key) -> bool:
        return True

    has_loaded = may_sync = holds

    def note_cut_short(self, parent: Key, now: float) -> None:
        """No other process can take the parent while this one has the Lease."""

    def resync_delay(self, delay: float, now: float) -> float:
        return delay

    async def load(self) -> Objects:
        return _parent_objects(self._caches)

    async def keep_loading(self, gained: Callable[[Objects], None]) -> None:
        """There is no further bucket to take."""

    def following(
        self, busy: Callable[[], Iterable[int]], changed: Callable[[], None]
    ) -> AbstractContextManager[None]:
        return nullcontext()


class Buckets:
    """The assignment of one replica, which follows that replica's share of the buckets."""

    def __init__(self, share: Share, caches: Caches) -> None:
        self.loaded: dict[int, float] = {}
        self._share = share
        self._caches = caches
        self._changed = asyncio.Event()

    @property
    def is_draining(self) -> bool:
        return bool(self._share.draining)

    def holds(self, parent: Key) -> bool:
        return bucket_of(parent) in self._share.taken_at

    def has_loaded(self, parent: Key) -> bool:
        return bucket_of(parent) in self.loaded

    def may_sync(self, parent: Key) -> bool:
        bucket = bucket_of(parent)
        return bucket in self.loaded and bucket not in self._share.draining

    def note_cut_short(self, parent: Key, now: float) -> None:
        self._share.keep_a_while(bucket_of(parent), now)

    def resync_delay(self, delay: float, now: float) -> float:
        """Lengthen the delay by at most a sixteenth, so that nearby resyncs fall due together.

        A replica has too few resyncs to stay awake between them, and waking for each costs a third more CPU.
        """
        if delay <= 0:
            return delay
        step = 2.0 ** math.floor(math.log2(min(delay / 16, _MAX_BATCH_SECONDS)))
        return math.ceil((now + delay) / step) * step - now

    async def load(self) -> Objects:
        new = {bucket: at for bucket, at in self._share.taken_at.items() if bucket not in self.loaded}
        if not new:
            return ()
        await self._caches.catch_up(max(new.values()))
        still_held = self._still_held(new)
        self.loaded |= still_held
        return [
            (resource, obj)
            for resource, obj in _parent_objects(self._caches)
            if bucket_of(obj.key) in still_held
        ]

    async def keep_loading(self, gained: Callable[[Objects], None]) -> None:
        while True:
            self._changed.clear()
            try:
                gained(await self.load())
            except Error:
                # The runner reports a watch that keeps failing.
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                await self._changed.wait()

    @contextmanager
    def following(self, busy: Callable[[], Iterable[int]], changed: Callable[[], None]) -> Iterator[None]:
        def share_changed() -> None:
            before = len(self.loaded)
            self.loaded = self._still_held(self.loaded)
            if len(self.loaded) < before:
                self._caches.watches.shared.drop_unwanted_bodies_soon()
            changed()
            self._changed.set()

        # Buckets may have gone while the controller was starting.
        share_changed()
        with self._share.followed_by(ShareListener(share_changed, busy)):
            yield

    def _still_held(self, buckets: dict[int, float]) -> dict[int, float]:
        """Keep the buckets that we have held without a break.

        One that we gave up and took again may have had another holder in between.
        """
        return {bucket: at for bucket, at in buckets.items() if self._share.taken_at.get(bucket) == at}


def _parent_objects(caches: Caches) -> Objects:
    return [
        (resource, obj)
        for resource, informer in caches.parents.items()
        for obj in informer.cache.objects.values()
    ]
