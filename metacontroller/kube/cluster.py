"""The cluster as a sync uses it. Every write goes through here, so that the caches know of it at once."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple

from metacontroller.kube import client
from metacontroller.kube.discovery import Discovery
from metacontroller.kube.informers import SharedInformers
from metacontroller.model import objects
from metacontroller.model.errors import ApiError, Conflict, Unreachable
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import NAMESPACES, CachedObject, Key, Resource, dig
from metacontroller.plan.writes import Verb
from metacontroller.runtime.tasks import background

_METHODS = {
    "create": "POST",
    "update": "PUT",
    "status": "PUT",
    "apply": "PATCH",
    "patch": "PATCH",
    "delete": "DELETE",
}
_CONTENT_TYPES = {"apply": client.APPLY_PATCH, "patch": client.MERGE_PATCH}
_EDIT_TRIES = 5
_LANDING_SECONDS = 0.5
Attempt = Callable[[CachedObject], Awaitable[CachedObject]]


class Written(NamedTuple):
    obj: CachedObject
    """The object as the server stored it. After a delete, it may be only the server's note of success."""
    gone: bool
    warnings: tuple[str, ...]


@dataclass
class Cluster:
    api: client.Client
    discovery: Discovery
    informers: SharedInformers
    field_manager: str
    fence: Callable[[], None] = lambda: None
    """Raises once this process may no longer act, as when its Lease has run out."""

    async def write(
        self, verb: Verb, resource: Resource, key: Key, body: Object, *, dry_run: bool = False
    ) -> Written:
        self.fence()
        try:
            written = await self._send(verb, resource, key, body, dry_run)
        except (ApiError, Unreachable, asyncio.CancelledError) as error:
            # Either the write may have happened, or its refusal shows the cache to be behind.
            lost = not isinstance(error, ApiError) or error.code >= 500
            behind = isinstance(error, ApiError) and error.code in (404, 409)
            if (lost and not dry_run) or (behind and not (dry_run and verb == "create")):
                self.invalidate(resource, key)
            if isinstance(error, Unreachable) and not dry_run:
                # The server may still be storing it, and a read that came too soon would settle nothing.
                await asyncio.sleep(_LANDING_SECONDS)
                self.invalidate(resource, key)
            raise
        if dry_run:
            return written
        return self._remember(resource, written, key if verb == "delete" else written.obj.key, body)

    def invalidate(self, resource: Resource, key: Key) -> None:
        """Have this object read before the next hook call that could show it."""
        for informer in self.informers.holding(resource, key):
            informer.invalidate(key)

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

    async def _send(self, verb: Verb, resource: Resource, key: Key, body: Object, dry_run: bool) -> Written:
        where = client.path(
            resource, key[0], "" if verb == "create" else key[1], "status" * (verb == "status")
        )
        query = {"dryRun": "All"} if dry_run else {}
        if verb == "delete" and dry_run:
            # A delete that has a body takes its options from there alone.
            body = {**body, "dryRun": ["All"]}
        if verb == "apply":
            query |= {"fieldManager": self.field_manager, "force": "true"}
        content_type = _CONTENT_TYPES.get(verb, client.JSON)
        response = await self.api.request(_METHODS[verb], where, body, query, content_type=content_type)
        obj = objects.parse(resource, response.body)
        ending = verb == "delete" or obj.terminating
        return Written(obj, ending and not _lingers(resource, obj), response.warnings)

    def _remember(self, resource: Resource, written: Written, key: Key, sent: Object) -> Written:
        for informer in self.informers.holding(resource, key):
            if written.gone:
                informer.cache.deleted(key, written.obj.uid or dig(sent, "preconditions", "uid"))
            elif informer.cache.resource.api_version == resource.api_version:
                informer.cache.written(written.obj)
                # The watch may have brought it first, and whoever keeps the answer should not keep a copy.
                cached = informer.cache.objects.get(key)
                if cached and cached.body and cached.version == written.obj.version:
                    written = written._replace(obj=cached)
            else:
                informer.invalidate(key)
        return written


def _lingers(resource: Resource, obj: CachedObject) -> bool:
    """Whether a deleted object is still there. A Namespace has finalizers of its own, in its spec."""
    if not obj.terminating:
        return False
    if obj.finalizers or resource.group_kind == NAMESPACES.group_kind:
        return True
    return bool(dig(obj.decode(), "metadata", "deletionGracePeriodSeconds"))


@asynccontextmanager
async def open_cluster(
    api: client.Client, namespaces: tuple[str, ...], discovery_interval: float, field_manager: str
) -> AsyncIterator[Cluster]:
    async with background() as tasks:
        yield Cluster(
            api, Discovery(api, discovery_interval), SharedInformers(api, namespaces, tasks), field_manager
        )
