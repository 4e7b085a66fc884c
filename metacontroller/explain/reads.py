"""The reads that `explain` makes. A refused read is noted, and does not stop the others."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from metacontroller.kube import requests
from metacontroller.kube.client import Client
from metacontroller.model import lists, objects
from metacontroller.model.errors import ApiError
from metacontroller.model.objects import CachedObject, Key, Resource
from metacontroller.model.selectors import Selector
from metacontroller.runtime import redaction

_ONLY_METADATA = f"{requests.JSON};g=meta.k8s.io;v=v1;as=PartialObjectMetadataList,{requests.JSON}"
_FROM_CACHE = {"resourceVersion": "0"}
"""Lists from the watch cache, which filters in memory.

Otherwise an older server reads every object of the kind from etcd.
"""
_MAX_READ_SINGLY = 30


class Reads:
    """Reads from the API server with whatever rights the user has."""

    def __init__(self, api: Client) -> None:
        self.api = api
        self.unseen: list[str] = []
        """What could not be read, and why."""

    @contextmanager
    def optional(self, what: str) -> Iterator[None]:
        """If the server refuses a read in the block, note that `what` is unseen, and leave the block."""
        try:
            yield
        except ApiError as error:
            note = f"{what}: {'you may not list them' if error.denied else error}"
            if note not in self.unseen:
                self.unseen.append(note)

    async def one(self, resource: Resource, key: Key) -> CachedObject | None:
        """Read one object, or return None if it does not exist.

        This lists the object by name, and falls back to a get if the user may not list. If the object is a
        Secret, its values are registered for redaction. Errors are raised, and only `optional` notes them.
        """
        try:
            obj = await self.api.read(resource, key)
        except ApiError as error:
            if not error.denied:
                raise
            obj = await self._get(resource, key)
        redaction.learn_objects(resource, [obj] if obj else [])
        return obj

    async def labelled(self, resource: Resource, namespace: str, labels: Selector) -> list[CachedObject]:
        """The objects that a selector matches."""
        matching = await self.api.list(resource, namespace, labelSelector=str(labels), **_FROM_CACHE)
        redaction.learn_objects(resource, matching)
        return matching

    async def picked(
        self, resource: Resource, namespace: str, wanted: Callable[[CachedObject], bool]
    ) -> list[CachedObject]:
        """List the objects that `wanted` accepts, where no label selector can find them.

        This lists only metadata, and then reads the wanted objects singly unless there are many.
        """
        request = requests.get(requests.path(resource, namespace), _FROM_CACHE, accept=_ONLY_METADATA)
        response = await self.api.send(request)
        keys = [obj.key for obj in lists.parse_page(resource, response.body).objects if wanted(obj)]
        if len(keys) > _MAX_READ_SINGLY:
            return list(filter(wanted, await self.labelled(resource, namespace, Selector())))
        fetched = await asyncio.gather(*(self.one(resource, key) for key in keys))
        return [obj for obj in fetched if obj]

    async def _get(self, resource: Resource, key: Key) -> CachedObject | None:
        try:
            response = await self.api.send(requests.get(requests.path(resource, *key)))
        except ApiError as error:
            if error.code == 404:
                return None
            raise
        return objects.parse(resource, response.body)
