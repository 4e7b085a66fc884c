"""Bundles the API clients and the caches through which the daemon uses a cluster."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from metacontroller.kube.client import Client
from metacontroller.kube.discovery import Discovery
from metacontroller.kube.informers import SharedInformers
from metacontroller.kube.openapi import Schemas
from metacontroller.kube.write_client import WriteClient
from metacontroller.model.errors import ApiError, Conflict
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.runtime.fan_out import FanOut
from metacontroller.runtime.tasks import background

_EDIT_TRIES = 5
Attempt = Callable[[CachedObject], Awaitable[CachedObject]]
"""Writes a change to this version of an object, and returns what was stored."""


@dataclass
class Cluster:
    """The clients and caches that all controllers of a process share."""

    api: Client
    discovery: Discovery
    schemas: Schemas
    client: WriteClient
    """The client that writes with the daemon's own identity."""
    informers: SharedInformers
    field_manager: str
    fan_out: FanOut
    """Bounds the requests that syncs make at once."""

    def cache_read(self, resource: Resource, obj: CachedObject) -> None:
        """Enter an object that has just been read into the caches, ahead of their watches."""
        for informer in self.informers.holding(resource, obj.key):
            if informer.cache.resource.api_version == resource.api_version:
                informer.cache.written(obj)

    async def edit(self, resource: Resource, obj: CachedObject, change: Attempt) -> CachedObject:
        """Call `change` on an object, and retry on the newer version after each conflict.

        Raises Conflict if the object keeps changing, is gone, or has been replaced by another of the same
        name.
        """
        for _ in range(_EDIT_TRIES):
            try:
                return await change(obj)
            except ApiError as error:
                if error.code not in (404, 409):
                    raise
                newer = await self.api.read(resource, obj.key)
                if newer is None or newer.uid != obj.uid:
                    raise Conflict(f"{resource.describe(obj.key)} is gone") from error
                if newer.version == obj.version:
                    raise
                obj = newer
        raise Conflict(f"{resource.describe(obj.key)} keeps changing")


@asynccontextmanager
async def open_cluster(
    api: Client, namespaces: tuple[str, ...], discovery_interval: float, field_manager: str
) -> AsyncIterator[Cluster]:
    """Yield a Cluster, whose informers end with the block."""
    async with background() as tasks:
        informers = SharedInformers(api, namespaces, tasks)
        yield Cluster(
            api=api,
            discovery=Discovery(api, discovery_interval),
            schemas=Schemas(api, discovery_interval),
            client=WriteClient(api, informers, field_manager),
            informers=informers,
            field_manager=field_manager,
            fan_out=FanOut(api.spare_requests),
        )
