"""Sends writes to the API server, and makes sure that later syncs see their effect.

Syncs read from caches, and a cache that only follows a watch lags behind the server. A sync that ran just
after we created a child would not see that child. The hook might then generate a second password for it, or
we might create it twice. To prevent that we read our own writes, in one of three ways:

- The write succeeds. Its response goes into every cache that holds the object before `write` returns, and a
  deletion leaves a tombstone. kube/cache.py ensures that no older watch event or list undoes either. A cache
  in another API version cannot store the response, so there the object is invalidated instead.
- The outcome is unknown, because no response came, the server answered 5xx, or the request was cancelled. The
  write may have happened, so the object is invalidated. If no response came, the server may still be
  processing the request, so we wait briefly and invalidate the object again.
- The server answers 409 or 404, which shows that the cache is behind. The object is invalidated. A create's
  404 is an exception, because it is about the namespace.

An invalidation (kube/invalidations.py) is recorded for one writer, which is one parent of one controller.
Before that parent's next sync, `Caches.current_parent` reads its invalidated objects from the server. If that
read fails, the sync fails without calling the hook, and no other parent is delayed.

A dry run changes nothing, so its response is never cached. It invalidates an object only if it shows that the
cache is behind.
"""

import asyncio
from collections.abc import Callable

import msgspec

from metacontroller.kube import requests
from metacontroller.kube.client import Client
from metacontroller.kube.informers import SharedInformers
from metacontroller.kube.invalidations import WriterId
from metacontroller.kube.partial_writes import Change, PartialWrites
from metacontroller.model import objects
from metacontroller.model.accounts import Account
from metacontroller.model.errors import ApiError, Unreachable
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import NAMESPACES, CachedObject, Key, Resource, dig
from metacontroller.plan.core.writes import ApplyOptions, Verb, Write

_IN_FLIGHT_SECONDS = 0.5


class Written(msgspec.Struct, frozen=True):
    """The result of a write that succeeded."""

    obj: CachedObject
    """The object as the server stored it. After a delete, it may be only a Status that reports success."""
    gone: bool
    warnings: tuple[str, ...]


class WriteClient:
    """Writes as one identity, and remembers where that may not patch."""

    def __init__(
        self, api: Client, informers: SharedInformers, field_manager: str, account: Account | None = None
    ) -> None:
        self.account = account
        """The ServiceAccount that every request impersonates. None means our own identity."""
        self._api = api
        self._informers = informers
        self._field_manager = field_manager
        self._partial_writes = PartialWrites(api, account)

    def acting_as(self, account: Account) -> "WriteClient":
        """A client that impersonates `account`. It shares only our connections and caches."""
        return WriteClient(self._api, self._informers, self._field_manager, account)

    async def write(
        self,
        write: Write,
        *,
        writer: WriterId | None,
        dry_run: bool = False,
        before_send: Callable[[], None] | None = None,
    ) -> Written:
        """Make one write. Raises ApiError if the server refuses it.

        `writer` names the parent whose next sync must read the object again if the outcome is unknown. Pass
        None if the caller can wait for the watch instead. `before_send` is as in `Request`, and does not
        apply to partial writes.
        """
        resource = write.resource
        try:
            written = await self._send(write, dry_run, before_send)
        except (ApiError, Unreachable, asyncio.CancelledError) as error:
            if _cache_may_be_wrong(write.verb, error, dry_run):
                self.invalidate(resource, write.key, writer)
            if isinstance(error, Unreachable) and not dry_run:
                # The server may still be processing the write, and a read that came too soon would miss it.
                # Wait, and invalidate again in case such a read has cleared the first invalidation.
                await asyncio.sleep(_IN_FLIGHT_SECONDS)
                self.invalidate(resource, write.key, writer)
            raise
        if dry_run:
            return written
        # Take the key from the response, because the server may have generated the name. The response to a
        # delete may be only a Status, so there we use the request's key.
        key = write.key if write.verb == "delete" else written.obj.key
        return self._cache(resource, key, write.body, written, writer)

    def invalidate(self, resource: Resource, key: Key, writer: WriterId | None) -> None:
        """Mark an object to be read from the server before the writer's next hook call."""
        if writer is None:
            return
        for informer in self._informers.holding(resource, key):
            informer.invalidate(key, writer)

    async def _send(self, write: Write, dry_run: bool, before_send: Callable[[], None] | None) -> Written:
        resource = write.resource
        # For a write that is no apply, the server derives the field manager from our User-Agent.
        field_manager = self._field_manager if write.verb == "apply" else ""
        apply_options = write.apply_options or ApplyOptions(field_manager, force=True)
        if write.base:
            subresource = "status" if write.verb == "status" else ""
            change = Change(resource, subresource, write.base, write.body, apply_options.field_manager)
            response = await self._partial_writes.send(change, dry_run=dry_run)
        else:
            request = requests.write(
                write.verb,
                resource,
                write.key,
                write.body,
                dry_run=dry_run,
                field_manager=apply_options.field_manager,
                force=apply_options.force,
                subresource=apply_options.subresource,
                before_send=before_send,
                account=self.account,
            )
            response = await self._api.send(request)
        obj = objects.parse(resource, response.body)
        being_deleted = write.verb == "delete" or obj.terminating
        return Written(obj, being_deleted and not _lingers(resource, obj), response.warnings)

    def _cache(
        self, resource: Resource, key: Key, sent: Object, written: Written, writer: WriterId | None
    ) -> Written:
        for informer in self._informers.holding(resource, key):
            cache = informer.cache
            if written.gone:
                cache.deleted(key, written.obj.uid or dig(sent, "preconditions", "uid"))
            elif cache.resource.api_version == resource.api_version:
                cache.written(written.obj)
                # The watch may have delivered this version first. Return the cached object, so that a caller
                # who keeps the result does not hold a second copy in memory.
                cached = cache.objects.get(key)
                if cached and cached.body and cached.version == written.obj.version:
                    written = msgspec.structs.replace(written, obj=cached)
            elif writer is not None:
                informer.invalidate(key, writer)
        return written


def _cache_may_be_wrong(verb: Verb, error: BaseException, dry_run: bool) -> bool:
    if not isinstance(error, ApiError) or error.code >= 500:
        # The write may have happened, unless it was stopped at admission, which comes before storage.
        return not dry_run and "failed calling webhook" not in str(error)
    if verb == "create":
        # A create's 404 is about the namespace. Its 409 shows that the cache missed the object, except in a
        # dry run, which may be for an object that we know exists.
        return error.code == 409 and not dry_run
    return error.code in (404, 409)


def _lingers(resource: Resource, obj: CachedObject) -> bool:
    """Whether a deleted object is still there. A Namespace has finalizers of its own, in its spec."""
    if not obj.terminating:
        return False
    if obj.finalizers or resource.group_kind == NAMESPACES.group_kind:
        return True
    return bool(dig(obj.decode(), "metadata", "deletionGracePeriodSeconds"))
