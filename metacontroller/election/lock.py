"""Reads and writes the Lease. `election/leadership.py` and `sharding/membership.py` decide when."""

from collections.abc import Mapping

from metacontroller.kube import requests
from metacontroller.kube.client import Client
from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import LEASES, Key, with_annotations

REQUEST_SECONDS = 5
"""The timeout of each request, as in client-go. If one hangs, there is time for another before the deadline.
"""


class LeaseLock:
    """Reads and writes one Lease. A write fails with 409 if someone else has written since the read."""

    def __init__(self, api: Client, key: Key) -> None:
        self.key = key
        self._api = api

    async def read(self) -> Object | None:
        """Read the Lease. Returns None if it does not exist."""
        try:
            # Other objects are read with a list, but a role written for v4 may allow only `get` on Leases.
            return await self._send(requests.get(requests.path(LEASES, *self.key)))
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    async def write(
        self, known: Object | None, spec: Object, annotations: Mapping[str, str | None] | None = None
    ) -> Object:
        """Write this spec to the Lease if it has not changed since `known`, and return the stored Lease.

        The Lease is created if `known` is None. `annotations` are set too, and a value of None removes one.
        """
        lease = (known or {"metadata": {"name": self.key[1]}}) | {"spec": spec}
        lease = with_annotations(lease, annotations or {})
        return await self._send(requests.write("update" if known else "create", LEASES, self.key, lease))

    async def _send(self, request: requests.Request) -> Object:
        response = await self._api.send(request, deadline=REQUEST_SECONDS, for_lease=True)
        return response.decode()
