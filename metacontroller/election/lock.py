"""The requests of leader election and of sharding, which decide elsewhere when to make them."""

from collections.abc import Mapping

from metacontroller.kube import requests
from metacontroller.kube.client import Client
from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import LEASES, Key, with_annotations

REQUEST_SECONDS = 5
"""As in client-go: a request that hangs leaves time for another before the leader must stop."""


class LeaseLock:
    """Reads and writes one Lease. A write fails with 409 if someone else has written since the read."""

    def __init__(self, api: Client, key: Key) -> None:
        self.key = key
        self._api = api

    async def read(self) -> Object | None:
        """The Lease, or None if there is none yet."""
        try:
            # By `get`, since a role that was made for v4 need not allow a list of Leases.
            return await self._send(requests.get(requests.path(LEASES, *self.key)))
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    async def write(
        self, known: Object | None, spec: Object, annotations: Mapping[str, str | None] | None = None
    ) -> Object:
        """Give the Lease this spec, provided that it still is as `known`, and return it as stored.

        `annotations` are set, and those that are None removed.
        """
        lease = (known or {"metadata": {"name": self.key[1]}}) | {"spec": spec}
        lease = with_annotations(lease, annotations or {})
        return await self._send(requests.write("update" if known else "create", LEASES, self.key, lease))

    async def _send(self, request: requests.Request) -> Object:
        response = await self._api.send(request, deadline=REQUEST_SECONDS, for_lease=True)
        return response.decode()
