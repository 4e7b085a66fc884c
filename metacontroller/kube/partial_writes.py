"""Writes to an object that is not ours, such as a parent's finalizer, so that only what we change is stored.

Just after a CRD gains a field, an open watch still prunes it, under the true resourceVersion. An update
from that copy would erase the field.
"""

from typing import NamedTuple

from metacontroller.kube import requests
from metacontroller.kube.client import Client, Response
from metacontroller.model import merge_patch
from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.plan.core.writes import Verb

_DENIAL_SECONDS = 600.0
"""For how long we take it that a role still lacks `patch`."""


class Change(NamedTuple):
    """What we want changed in one version of an object."""

    resource: Resource
    subresource: str
    before: CachedObject
    after: Object
    field_manager: str = ""


class PartialWrites:
    """Sends a change as a merge patch or, where the role lacks `patch`, as an update of a fresh copy."""

    def __init__(self, api: Client) -> None:
        self._api = api
        self._denied_until: dict[tuple[Resource, str], float] = {}

    async def send(self, change: Change, *, dry_run: bool) -> Response:
        """Make the change. Raises ApiError with 409 if the object has a newer version."""
        resource, subresource, before, after, field_manager = change
        right = resource, subresource
        patch = merge_patch.between(before.decode(), after)
        patch["metadata"] = {**patch.get("metadata", {}), "resourceVersion": before.version}

        def request(verb: Verb, body: Object) -> requests.Request:
            return requests.write(
                verb,
                resource,
                before.key,
                body,
                dry_run=dry_run,
                subresource=subresource,
                field_manager=field_manager,
            )

        now = self._api.clock.now()
        if now >= self._denied_until.get(right, now):
            try:
                return await self._api.send(request("patch", patch))
            except ApiError as error:
                if not error.denied:
                    raise
                self._denied_until[right] = now + _DENIAL_SECONDS

        whole = await self._whole(resource, before)
        try:
            return await self._api.send(request("update", merge_patch.applied(whole.decode(), patch)))
        except ApiError as error:
            if error.denied:
                # Whoever mends the role may grant either verb.
                self._denied_until.pop(right, None)
            raise

    async def _whole(self, resource: Resource, known: CachedObject) -> CachedObject:
        if resource.built_in:
            # Its schema is part of the server, so our copy lacks nothing.
            return known
        found = await self._api.read(resource, known.key)
        if found is None:
            raise ApiError(404, "NotFound", f"{resource.describe(known.key)} is gone")
        return found
