"""Changes part of an object that is not ours, such as a parent's finalizers, and leaves the rest intact.

Just after a CRD gains a field, a watch that was already open still prunes that field from its events,
although they have the current resourceVersion. An update from such a copy would succeed, and erase the field.

We therefore send only the difference, as a merge patch with the resourceVersion as a precondition. If the
role lacks `patch`, we read the object again, apply the patch locally, and send an update.
"""

from typing import NamedTuple

from metacontroller.kube import requests
from metacontroller.kube.client import Client, Response
from metacontroller.model import merge_patch
from metacontroller.model.accounts import Account
from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.plan.core.writes import Verb

_DENIAL_SECONDS = 600.0
"""How long after a denied patch we assume that the role still lacks `patch`."""


class Change(NamedTuple):
    """What we want changed in one version of an object."""

    resource: Resource
    subresource: str
    before: CachedObject
    after: Object
    field_manager: str = ""


class PartialWrites:
    """Sends a change as a merge patch or, where the role lacks `patch`, as an update of a fresh copy."""

    def __init__(self, api: Client, account: Account | None = None) -> None:
        self._api = api
        self._account = account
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
                account=self._account,
            )

        now = self._api.clock.now()
        if now >= self._denied_until.get(right, now):
            try:
                return await self._api.send(request("patch", patch))
            except ApiError as error:
                if not error.denied:
                    raise
                self._denied_until[right] = now + _DENIAL_SECONDS

        complete = await self._complete_copy(resource, before)
        try:
            return await self._api.send(request("update", merge_patch.applied(complete.decode(), patch)))
        except ApiError as error:
            if error.denied:
                # Both verbs are denied. Whoever fixes the role may grant either, so try `patch` again next
                # time.
                self._denied_until.pop(right, None)
            raise

    async def _complete_copy(self, resource: Resource, known: CachedObject) -> CachedObject:
        if resource.built_in:
            # A built-in kind has no CRD that could change, so the cached copy is complete.
            return known
        live = await self._api.read(resource, known.key)
        if live is None:
            raise ApiError(404, "NotFound", f"{resource.describe(known.key)} is gone")
        return live
