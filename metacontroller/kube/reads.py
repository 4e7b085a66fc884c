"""Reads objects into a cache without waiting for its watch, when they are invalidated or lack a body."""

import asyncio
from collections.abc import Collection, Iterable
from weakref import WeakValueDictionary

from metacontroller.kube import requests
from metacontroller.kube.cache import Cache
from metacontroller.kube.client import Client
from metacontroller.kube.invalidations import Invalidations, WriterId
from metacontroller.model.errors import ApiError
from metacontroller.model.objects import CachedObject, Key

_MAX_SINGLE_READS = 10
_TRIES_BY_NAME = 2


class Reader:
    """Makes the direct reads of one informer. With `name`, the cache holds only objects of that name."""

    def __init__(self, api: Client, cache: Cache, name: str) -> None:
        self.invalidations = Invalidations()
        self._api = api
        self._cache = cache
        self._name = name
        self._fetching_bodies = asyncio.Lock()
        self._listing: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        """A lock for each namespace that is being listed."""

    async def refresh(self, writer: WriterId) -> None:
        """Read the objects that this writer has invalidated: a few by name, and more by a shared list."""
        keys = self.invalidations.of(writer)
        if not keys:
            return
        latest = self.invalidations.latest
        lists = self._cheapest_lists(keys)
        # A read by name can be refused every time, for example if the name is too long for a URL.
        if self.invalidations.failed_reads(writer) >= _TRIES_BY_NAME:
            lists = self._whole_lists()
        if any(name == self._name for _, name in lists):
            await self._list_for_all(writer, latest, {namespace for namespace, _ in lists})
            return
        try:
            await self._read(keys, lists)
        except ApiError as error:
            # An outage is no reason to ask for more afterwards.
            if not error.is_overload:
                self.invalidations.note_failed_read(writer)
            raise
        self.invalidations.settle(writer, latest)

    async def _list_for_all(self, writer: WriterId, up_to: int, namespaces: Collection[str]) -> None:
        """List these namespaces, unless another writer's list settles these invalidations meanwhile."""
        for namespace in namespaces:

            def is_covered(key: Key, namespace: str = namespace) -> bool:
                return namespace in ("", key[0])

            async with self._listing.setdefault(namespace, asyncio.Lock()):
                if any(map(is_covered, self.invalidations.of(writer, up_to))):
                    latest = self.invalidations.latest
                    await self._read(
                        list(filter(is_covered, self.invalidations.keys())), [(namespace, self._name)]
                    )
                    self.invalidations.settle_all(latest, is_covered)

    async def fetch_bodies(self, objects: Collection[CachedObject]) -> None:
        """Fetch the bodies of the given objects that still lack one."""
        # Many parents may want the same objects. With the lock, the first fetches them and the others find
        # them in the cache.
        async with self._fetching_bodies:
            current = (self._cache.objects.get(obj.key) for obj in objects)
            keys = [obj.key for obj in current if obj and obj.body is None]
            await self._read(keys, self._cheapest_lists(keys))

    def _cheapest_lists(self, keys: Collection[Key]) -> Collection[Key]:
        """Choose the list requests that cover these keys: one for each key if they are few, else wider ones.

        Each request is given as a namespace and a name, either of which may be empty to match all.
        """
        if len(keys) <= max(_MAX_SINGLE_READS, len(self._cache.objects) // 100):
            return keys
        namespaces = {namespace for namespace, _ in keys}
        if len(namespaces) == 1:
            return [(namespaces.pop(), self._name)]
        return self._whole_lists()

    def _whole_lists(self) -> list[Key]:
        return [(scope, self._name) for scope in self._cache.scopes]

    async def _read(self, keys: Collection[Key], lists: Iterable[Key]) -> None:
        cache = self._cache
        unseen = {key: cache.objects[key].uid for key in keys if key in cache.objects}
        for namespace, name in lists:
            async for page in self._api.pages(cache.resource, namespace, **requests.named(name)):
                for obj in page.objects:
                    unseen.pop(obj.key, None)
                    cache.written(obj)
        for key, uid in unseen.items():
            cache.deleted(key, uid)
