"""Reads objects into a cache ahead of its watch: those that may be wrong, and those that lack a body."""

import asyncio
from collections.abc import Collection, Iterable

from metacontroller.kube import requests
from metacontroller.kube.cache import Cache
from metacontroller.kube.client import Client
from metacontroller.kube.invalidations import Invalidations, WriterId
from metacontroller.model.errors import Error
from metacontroller.model.objects import CachedObject, Key

_MOST_READ_SINGLY = 10
_TRIES_BY_NAME = 2


class Reader:
    """Reads for one informer. With `name`, its cache holds only the objects of that name."""

    def __init__(self, api: Client, cache: Cache, name: str) -> None:
        self.invalidations = Invalidations()
        self._api = api
        self._cache = cache
        self._name = name
        self._fetching_bodies = asyncio.Lock()

    async def refresh(self, writer: WriterId) -> None:
        """Read the objects that this writer has invalidated."""
        keys = self.invalidations.of(writer)
        if not keys:
            return
        latest = self.invalidations.latest
        # Some names cannot be asked for, such as one too long for a URL. The informer's own list works.
        by_name = self.invalidations.failed_reads(writer) < _TRIES_BY_NAME
        try:
            await self._read(keys, self._cheapest_lists(keys) if by_name else self._whole_lists())
        except Error:
            self.invalidations.note_failed_read(writer)
            raise
        self.invalidations.settle(writer, latest)

    async def fetch_bodies(self, objects: Collection[CachedObject]) -> None:
        """Read those of the objects that still lack a body."""
        # Many parents may want the same ones, which only the first need fetch.
        async with self._fetching_bodies:
            current = (self._cache.objects.get(obj.key) for obj in objects)
            keys = [obj.key for obj in current if obj and obj.body is None]
            await self._read(keys, self._cheapest_lists(keys))

    def _cheapest_lists(self, keys: Collection[Key]) -> Collection[Key]:
        """A list is a namespace and a name, either of which may be empty to match all."""
        if len(keys) <= max(_MOST_READ_SINGLY, len(self._cache.objects) // 100):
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
