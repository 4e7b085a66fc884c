"""The cluster as a sync uses it. Every write goes through here, so that the caches know of it at once."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple

from metacontroller.kube import requests
from metacontroller.kube.client import Client
from metacontroller.kube.discovery import Discovery
from metacontroller.kube.informers import SharedInformers
from metacontroller.kube.invalidations import WriterId
from metacontroller.kube.openapi import Schemas
from metacontroller.kube.partial_writes import Change, PartialWrites
from metacontroller.model import objects
from metacontroller.model.errors import ApiError, Conflict, Unreachable
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import NAMESPACES, CachedObject, Key, Resource, dig
from metacontroller.plan.writes import Applier, Verb
from metacontroller.runtime.fan_out import FanOut
from metacontroller.runtime.tasks import background

_EDIT_TRIES = 5
_LANDING_SECONDS = 0.5
Attempt = Callable[[CachedObject], Awaitable[CachedObject]]
"""Writes a change to this version of an object, and returns what was stored."""


class Written(NamedTuple):
    """The result of a write that succeeded."""

    obj: CachedObject
    """The object as the server stored it. After a delete, it may be only the server's note of success."""
    gone: bool
    warnings: tuple[str, ...]


@dataclass
class Cluster:
    """The API server, together with what we have cached of it."""

    api: Client
    discovery: Discovery
    schemas: Schemas
    partial_writes: PartialWrites
    informers: SharedInformers
    field_manager: str
    fan_out: FanOut
    """Bounds the requests that syncs make at once."""

    async def write(
        self,
        verb: Verb,
        resource: Resource,
        key: Key,
        body: Object,
        *,
        writer: WriterId | None,
        base: CachedObject | None = None,
        applier: Applier | None = None,
        dry_run: bool = False,
    ) -> Written:
        """Make one write, and enter its answer in the caches.

        With `base`, only what `body` changes in that version of the object is stored.
        If the answer is lost, or shows that a cache is behind, the object is invalidated for `writer`.
        None is for a caller that can wait for the watch to tell.
        """
        try:
            written = await self._send(verb, resource, key, body, base, applier, dry_run)
        except (ApiError, Unreachable, asyncio.CancelledError) as error:
            if _cache_may_be_wrong(verb, error, dry_run):
                self.invalidate(resource, key, writer)
            if isinstance(error, Unreachable) and not dry_run:
                # The server may still be storing it, and a read that came too soon would settle nothing.
                await asyncio.sleep(_LANDING_SECONDS)
                self.invalidate(resource, key, writer)
            raise
        if dry_run:
            return written
        if verb != "delete":
            # The server may have generated the name.
            key = written.obj.key
        return self._cache(resource, key, body, written, writer)

    def take_in(self, resource: Resource, obj: CachedObject) -> None:
        """Enter an object that has just been read into the caches, ahead of their watches."""
        for informer in self.informers.holding(resource, obj.key):
            if informer.cache.resource.api_version == resource.api_version:
                informer.cache.written(obj)

    def invalidate(self, resource: Resource, key: Key, writer: WriterId | None) -> None:
        """Have this object read again before the writer's next hook call."""
        if writer is None:
            return
        for informer in self.informers.holding(resource, key):
            informer.invalidate(key, writer)

    async def edit(self, resource: Resource, obj: CachedObject, change: Attempt) -> CachedObject:
        """Run a write of `obj`, again on the newer version after each conflict, but never on a namesake."""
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

    async def _send(
        self,
        verb: Verb,
        resource: Resource,
        key: Key,
        body: Object,
        base: CachedObject | None,
        applier: Applier | None,
        dry_run: bool,
    ) -> Written:
        if base:
            change = Change(
                resource,
                "status" if verb == "status" else "",
                base,
                body,
                applier.field_manager if applier else "",
            )
            response = await self.partial_writes.send(change, dry_run=dry_run)
        else:
            how = applier or Applier(self.field_manager if verb == "apply" else "", force=True)
            request = requests.write(
                verb,
                resource,
                key,
                body,
                dry_run=dry_run,
                field_manager=how.field_manager,
                force=how.force,
                subresource=how.subresource,
            )
            response = await self.api.send(request)
        obj = objects.parse(resource, response.body)
        being_deleted = verb == "delete" or obj.terminating
        gone = being_deleted and not _lingers(resource, obj)
        return Written(obj, gone, response.warnings)

    def _cache(
        self, resource: Resource, key: Key, sent: Object, written: Written, writer: WriterId | None
    ) -> Written:
        for informer in self.informers.holding(resource, key):
            cache = informer.cache
            if written.gone:
                cache.deleted(key, written.obj.uid or dig(sent, "preconditions", "uid"))
            elif cache.resource.api_version == resource.api_version:
                cache.written(written.obj)
                # The watch may have brought it first, and whoever keeps the answer should not keep a copy.
                cached = cache.objects.get(key)
                if cached and cached.body and cached.version == written.obj.version:
                    written = written._replace(obj=cached)
            elif writer is not None:
                informer.invalidate(key, writer)
        return written


@asynccontextmanager
async def open_cluster(
    api: Client, namespaces: tuple[str, ...], discovery_interval: float, field_manager: str
) -> AsyncIterator[Cluster]:
    """Yield a Cluster, whose informers end with the block."""
    async with background() as tasks:
        discovery = Discovery(api, discovery_interval)
        informers = SharedInformers(api, namespaces, tasks)
        schemas = Schemas(api, discovery_interval)
        yield Cluster(
            api, discovery, schemas, PartialWrites(api), informers, field_manager, FanOut(api.spare_requests)
        )


def _cache_may_be_wrong(verb: Verb, error: BaseException, dry_run: bool) -> bool:
    if not isinstance(error, ApiError) or error.code >= 500:
        # The write may have happened.
        return not dry_run
    if verb == "create":
        # A 404 is about the namespace, and a dry run may well be of an object that we know to exist.
        return error.code == 409 and not dry_run
    return error.code in (404, 409)


def _lingers(resource: Resource, obj: CachedObject) -> bool:
    """Whether a deleted object is still there. A Namespace has finalizers of its own, in its spec."""
    if not obj.terminating:
        return False
    if obj.finalizers or resource.group_kind == NAMESPACES.group_kind:
        return True
    return bool(dig(obj.decode(), "metadata", "deletionGracePeriodSeconds"))
