"""Fetches the server's OpenAPI v3 documents, one API version at a time and only when a merge needs one."""

import asyncio
from collections import defaultdict
from typing import NamedTuple

import msgspec

from metacontroller.kube import requests
from metacontroller.kube.client import Client
from metacontroller.model import jsontext
from metacontroller.model.errors import ApiError
from metacontroller.model.objects import Resource, dig
from metacontroller.plan.fields.schema import UNKNOWN, Document, Schema
from metacontroller.runtime.logs import log

_INDEX = "/openapi/v3"
_RETRY_SECONDS = 1.0


class _Fetched(NamedTuple):
    checked_at: float
    address: str | None
    """The document's URL in the OpenAPI index, which ends in a hash of the content."""
    document: Document | None


class Schemas:
    """The schemas of child kinds. Every authenticated user may read them, so no RBAC rule is needed."""

    def __init__(self, api: Client, interval: float) -> None:
        self._api = api
        self._interval = interval
        self._fetched: dict[str, _Fetched] = {}
        self._fetching: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def find(self, resource: Resource) -> Schema:
        """Return the resource's schema, at most `interval` seconds old, or UNKNOWN if the server has none."""
        async with self._fetching[resource.api_version]:
            known = self._fetched.get(resource.api_version)
            # The server serves a new CRD a moment before it publishes the schema, so look for a missing
            # schema again soon.
            lifetime = _RETRY_SECONDS if _schema_in(known, resource) is UNKNOWN else self._interval
            if known is None or self._api.clock.now() - known.checked_at > lifetime:
                known = await self._revalidate(resource.api_version, known)
                self._fetched[resource.api_version] = known
            return _schema_in(known, resource)

    async def _revalidate(self, api_version: str, known: _Fetched | None) -> _Fetched:
        now = self._api.clock.now()
        root = requests.version_path(api_version)
        try:
            index = await self._api.send(requests.get(_INDEX))
            address = dig(jsontext.decode(index.body), "paths", root.lstrip("/"), "serverRelativeURL")
            if address is None:
                return _Fetched(now, None, None)
            if known and known.address == address:
                return known._replace(checked_at=now)
            response = await self._api.send(requests.get(_INDEX + root))
        except (ApiError, msgspec.DecodeError) as error:
            if known is None:
                log.warning(
                    "cannot fetch the OpenAPI schema, so the merge keys of lists are guessed",
                    api=api_version,
                    error=str(error),
                )
                return _Fetched(now, None, None)
            return known._replace(checked_at=now)
        return _Fetched(now, address, Document(response.body))


def _schema_in(fetched: _Fetched | None, resource: Resource) -> Schema:
    return fetched.document.schema_of(resource) if fetched and fetched.document else UNKNOWN
