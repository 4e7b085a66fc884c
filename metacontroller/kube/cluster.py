"""The cluster as a sync uses it. Every write goes through here, so that the caches know of it at once."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple

from metacontroller.kube import client
from metacontroller.kube.caches import Caches
from metacontroller.kube.discovery import Discovery
from metacontroller.model import objects
from metacontroller.model.errors import ApiError, Stale, Unreachable
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import NAMESPACES, Entry, Key, Resource, dig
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
Attempt = Callable[[Entry], Awaitable[Entry]]


class Written(NamedTuple):
    entry: Entry
    """The object as the server stored it. After a delete, it may be only the server's note of success."""
    gone: bool
    warnings: tuple[str, ...]


@dataclass
class Cluster:
    api: client.Client
    discovery: Discovery
    caches: Caches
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
                self.doubt(resource, key)
            if isinstance(error, Unreachable) and not dry_run:
                # The server may still be storing it, and a read that came too soon would settle nothing.
                await asyncio.sleep(_LANDING_SECONDS)
                self.doubt(resource, key)
            raise
        if dry_run:
            return written
        return self._remember(resource, written, key if verb == "delete" else written.entry.key, body)

    def doubt(self, resource: Resource, key: Key) -> None:
        """Have this object read before the next hook call that could show it."""
        for watch in self.caches.holding(resource, key):
            watch.doubt(key)

    async def edit(self, resource: Resource, entry: Entry, change: Attempt) -> Entry:
        """Run a write of `entry`, again on the newer version after each conflict, but never on a namesake."""
        for _ in range(_EDIT_TRIES):
            try:
                return await change(entry)
            except ApiError as error:
                if error.code not in (404, 409):
                    raise
                newer = await self.api.read(resource, entry.key)
                if newer is None or newer.uid != entry.uid:
                    raise Stale(f"{resource.describe(entry.key)} is gone") from error
                if newer.version == entry.version:
                    raise
                entry = newer
        raise Stale(f"{resource.describe(entry.key)} keeps changing")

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
        entry = objects.parse(resource, response.body)
        ending = verb == "delete" or entry.terminating
        return Written(entry, ending and not _lingers(resource, entry), response.warnings)

    def _remember(self, resource: Resource, written: Written, key: Key, sent: Object) -> Written:
        for watch in self.caches.holding(resource, key):
            if written.gone:
                watch.store.deleted(key, written.entry.uid or dig(sent, "preconditions", "uid"))
            elif watch.store.resource.api_version == resource.api_version:
                watch.store.written(written.entry)
                # The watch may have brought it first, and whoever keeps the answer should not keep a copy.
                cached = watch.store.entries.get(key)
                if cached and cached.body and cached.version == written.entry.version:
                    written = written._replace(entry=cached)
            else:
                watch.doubt(key)
        return written


def _lingers(resource: Resource, entry: Entry) -> bool:
    """Whether a deleted object is still there. A Namespace has finalizers of its own, in its spec."""
    if not entry.terminating:
        return False
    if entry.finalizers or resource.group_kind == NAMESPACES.group_kind:
        return True
    return bool(dig(entry.decode(), "metadata", "deletionGracePeriodSeconds"))


@asynccontextmanager
async def open_cluster(
    api: client.Client, namespaces: tuple[str, ...], discovery_interval: float, field_manager: str
) -> AsyncIterator[Cluster]:
    async with background() as tasks:
        yield Cluster(api, Discovery(api, discovery_interval), Caches(api, namespaces, tasks), field_manager)
