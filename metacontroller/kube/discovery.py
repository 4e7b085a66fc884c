"""Finds out which resources the API server serves.

Each API version is queried separately, so an unavailable API affects only the controllers that use it.
"""

import asyncio
import math
from collections import defaultdict
from typing import NamedTuple

from metacontroller.kube import requests
from metacontroller.kube.client import Client
from metacontroller.model import resources
from metacontroller.model.errors import ApiError, Error, ResourceNotFound
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import Resource, group_of
from metacontroller.model.rules import Rule

_ALL_GROUPS_FORMATS = (
    # Aggregated discovery is v2 from Kubernetes 1.30, and v2beta1 from 1.27 to 1.29. Older servers answer in
    # plain JSON, with only the names of the API versions.
    f"{requests.JSON};g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList",
    f"{requests.JSON};g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList",
    requests.JSON,
)
_FRESH_SECONDS = 0.5
_REQUEST_SECONDS = 10
_MAX_CACHED_VERSIONS = 1000


class _Answer(NamedTuple):
    resources: list[Resource]
    received_at: float


_NO_ANSWER = _Answer([], -math.inf)


class Discovery:
    """Looks up resources, and remembers the server's answers for `interval` seconds."""

    def __init__(self, api: Client, interval: float) -> None:
        self._api = api
        self._clock = api.clock
        self._interval = interval
        self._versions: dict[str, _Answer] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._all_versions = _NO_ANSWER

    async def find(self, api_version: str, field: str, value: str, *, fresh: bool = False) -> Resource | None:
        """Find the resource whose `field` ("plural" or "kind") has this value.

        If the cached answer lacks the resource, a fresh one is checked before None is returned.
        """
        ages = [_FRESH_SECONDS] if fresh else [self._interval, _FRESH_SECONDS]
        for max_age in ages:
            for resource in await self._of_version(api_version, max_age):
                if getattr(resource, field) == value:
                    return resource
        return None

    async def find_in_any_version(self, api_version: str, plural: str) -> Resource | None:
        """Find a resource that was recorded some time ago, and whose API version may be gone by now."""
        if resource := await self.find(api_version, "plural", plural):
            return resource
        for other_version in await self._versions_in_group_of(api_version):
            if resource := await self.find(other_version, "plural", plural):
                return resource
        return None

    async def _versions_in_group_of(self, api_version: str) -> list[str]:
        """List a group's API versions. A failure is raised, since it is no proof that a resource is gone."""
        group = group_of(api_version)
        if not group or not resources.is_api_version(api_version):
            return []
        try:
            response = await self._api.send(requests.get(f"/apis/{group}"), deadline=_REQUEST_SECONDS)
        except ApiError as error:
            if error.code == 404:
                return []
            raise
        return [version["groupVersion"] for version in response.decode().get("versions") or ()]

    async def require(self, field: str, rule: Rule, *, fresh: bool = False) -> Resource:
        """Find the resource that a rule names, or raise an error that says what was probably meant."""
        resource = await self.find(rule.api_version, "plural", rule.resource, fresh=fresh)
        if resource is None:
            hint = resources.suggestion(rule, await self._of_all_versions())
            raise ResourceNotFound(
                f"{field}: the cluster has no resource {rule.resource} in {rule.api_version}; {hint}"
            )
        return resource

    async def _of_version(self, api_version: str, max_age: float) -> list[Resource]:
        # API versions also come from hook replies, and a hook may return a new one each time. Bound the cache
        # so that it cannot grow forever.
        if len(self._versions) > _MAX_CACHED_VERSIONS:
            self._versions.clear()
            self._locks.clear()
        async with self._locks[api_version]:
            answer = self._versions.get(api_version, _NO_ANSWER)
            if self._clock.now() - answer.received_at > max_age:
                served = await served_in(self._api, api_version)
                answer = self._versions[api_version] = _Answer(served, self._clock.now())
            return answer.resources

    async def _of_all_versions(self) -> list[Resource]:
        """List the resources of all API versions.

        The result is only a hint, so failed requests are skipped.
        """
        if self._clock.now() - self._all_versions.received_at > _FRESH_SECONDS:
            served = await self._resources_under("/api") + await self._resources_under("/apis")
            self._all_versions = _Answer(served, self._clock.now())
        return self._all_versions.resources

    async def _resources_under(self, root: str) -> list[Resource]:
        try:
            document = await root_document(self._api, root)
        except Error:
            return []
        if document.get("kind") == "APIGroupDiscoveryList":
            return resources.of_groups(document)
        answers = await asyncio.gather(*map(self._if_available, resources.api_versions(document)))
        return [resource for answer in answers for resource in answer]

    async def _if_available(self, api_version: str) -> list[Resource]:
        try:
            return await self._of_version(api_version, self._interval)
        except Error:
            return []


async def root_document(api: Client, root: str) -> Object:
    """Fetch the discovery document at /api or /apis. An older server lists only API versions there."""
    request = requests.get(root, accept=",".join(_ALL_GROUPS_FORMATS))
    response = await api.send(request, deadline=_REQUEST_SECONDS)
    return response.decode()


async def served_in(api: Client, api_version: str) -> list[Resource]:
    """Fetch the resources of one API version. The list is empty if the server does not serve that version."""
    if not resources.is_api_version(api_version):
        return []
    try:
        response = await api.send(requests.get(requests.version_path(api_version)), deadline=_REQUEST_SECONDS)
    except ApiError as error:
        if error.code == 404:
            return []
        raise ApiError(error.code, error.reason, f"the API {api_version} is unavailable: {error}") from error
    return resources.of_version(api_version, response.decode())
