"""Sends writes to the API server under one identity, and enters each answer in the caches at once.

That is how a sync always sees the effect of our own earlier writes, however far the watches lag. If an answer
is lost, or shows that a cache is behind, the object is marked to be read again before that parent's next hook
call.
"""

import asyncio
from typing import NamedTuple

from metacontroller.kube import requests
from metacontroller.kube.client import Client
from metacontroller.kube.informers import SharedInformers
from metacontroller.kube.invalidations import WriterId
from metacontroller.kube.partial_writes import Change, PartialWrites
from metacontroller.model import objects
from metacontroller.model.errors import ApiError, Unreachable
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import NAMESPACES, CachedObject, Key, Resource, dig
from metacontroller.plan.core.writes import ApplyOptions, Verb, Write

_LANDING_SECONDS = 0.5


class Written(NamedTuple):
    """The result of a write that succeeded."""

    obj: CachedObject
    """The object as the server stored it. After a delete, it may be only the server's note of success."""
    gone: bool
    warnings: tuple[str, ...]


class WriteClient:
    """Writes with the credentials of one API client. What it learns of their rights stays with it."""

    def __init__(self, api: Client, informers: SharedInformers, field_manager: str) -> None:
        self._api = api
        self._informers = informers
        self._field_manager = field_manager
        self._partial_writes = PartialWrites(api)

    async def write(self, write: Write, *, writer: WriterId | None, dry_run: bool = False) -> Written:
        """Make one write. Raises ApiError if the server refuses it.

        `writer` names the parent whose next sync must read the object again if the outcome is in doubt. It is
        None for a caller that can wait for the watch to tell.
        """
        resource = write.resource
        try:
            written = await self._send(write, dry_run)
        except (ApiError, Unreachable, asyncio.CancelledError) as error:
            if _cache_may_be_wrong(write.verb, error, dry_run):
                self.invalidate(resource, write.key, writer)
            if isinstance(error, Unreachable) and not dry_run:
                # The server may still be storing the object, and a read that came too soon would settle
                # nothing.
                await asyncio.sleep(_LANDING_SECONDS)
                self.invalidate(resource, write.key, writer)
            raise
        if dry_run:
            return written
        # The server may have generated the name. Its answer to a delete may be only a Status.
        key = write.key if write.verb == "delete" else written.obj.key
        return self._cache(resource, key, write.body, written, writer)

    def invalidate(self, resource: Resource, key: Key, writer: WriterId | None) -> None:
        """Have this object read again before the writer's next hook call."""
        if writer is None:
            return
        for informer in self._informers.holding(resource, key):
            informer.invalidate(key, writer)

    async def _send(self, write: Write, dry_run: bool) -> Written:
        resource = write.resource
        apply_options = write.apply_options or ApplyOptions(
            self._field_manager if write.verb == "apply" else "", force=True
        )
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
                # The watch may have brought it first, and whoever keeps the answer should not keep a copy.
                cached = cache.objects.get(key)
                if cached and cached.body and cached.version == written.obj.version:
                    written = written._replace(obj=cached)
            elif writer is not None:
                informer.invalidate(key, writer)
        return written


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
