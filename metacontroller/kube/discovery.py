"""Which resources the server has, asked by API version, so that a dead API hurts only its users."""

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
    # Since Kubernetes 1.30, and from 1.27 to 1.29. Older servers answer with the names of the versions.
    f"{requests.JSON};g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList",
    f"{requests.JSON};g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList",
    requests.JSON,
)
_FRESH_SECONDS = 0.5
_REQUEST_SECONDS = 10
_MOST_VERSIONS = 1000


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
        self._asking: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._everything = _NO_ANSWER

    async def find(self, api_version: str, field: str, value: str, *, fresh: bool = False) -> Resource | None:
        """Find the resource with this `plural` or `kind`. An absence is never taken from an old answer."""
        ages = [_FRESH_SECONDS] if fresh else [self._interval, _FRESH_SECONDS]
        for max_age in ages:
            for resource in await self._of_version(api_version, max_age):
                if getattr(resource, field) == value:
                    return resource
        return None

    async def find_in_any_version(self, api_version: str, plural: str) -> Resource | None:
        """Find a resource that was recorded some time ago, and whose API version may be gone by now."""
        if found := await self.find(api_version, "plural", plural):
            return found
        for each in await self._of_all_versions():
            if (each.group, each.plural) == (group_of(api_version), plural):
                return await self.find(each.api_version, "plural", plural)
        return None

    async def require(self, field: str, rule: Rule, *, fresh: bool = False) -> Resource:
        """Find the resource that a rule names, or raise an error that says what was probably meant."""
        found = await self.find(rule.api_version, "plural", rule.resource, fresh=fresh)
        if found is None:
            hint = resources.suggestion(rule, await self._of_all_versions())
            raise ResourceNotFound(
                f"{field}: the cluster has no resource {rule.resource} in {rule.api_version}; {hint}"
            )
        return found

    async def _of_version(self, api_version: str, max_age: float) -> list[Resource]:
        # Hooks name API versions too, and may name a new one each time.
        if len(self._versions) > _MOST_VERSIONS:
            self._versions.clear()
            self._asking.clear()
        async with self._asking[api_version]:
            answer = self._versions.get(api_version, _NO_ANSWER)
            if self._clock.now() - answer.received_at > max_age:
                found = await served_in(self._api, api_version)
                answer = self._versions[api_version] = _Answer(found, self._clock.now())
            return answer.resources

    async def _of_all_versions(self) -> list[Resource]:
        """They serve only a hint, so whatever cannot be fetched is left out."""
        if self._clock.now() - self._everything.received_at > _FRESH_SECONDS:
            found = await self._under("/api") + await self._under("/apis")
            self._everything = _Answer(found, self._clock.now())
        return self._everything.resources

    async def _under(self, root: str) -> list[Resource]:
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
    """What the server says at /api or /apis: every resource, or if it is older only the API versions."""
    request = requests.get(root, accept=",".join(_ALL_GROUPS_FORMATS))
    response = await api.send(request, deadline=_REQUEST_SECONDS)
    return response.decode()


async def served_in(api: Client, api_version: str) -> list[Resource]:
    """Ask the server for the resources of one API version. One that it lacks has none."""
    if not resources.is_api_version(api_version):
        return []
    try:
        response = await api.send(requests.get(requests.version_path(api_version)), deadline=_REQUEST_SECONDS)
    except ApiError as error:
        if error.code == 404:
            return []
        raise ApiError(error.code, error.reason, f"the API {api_version} is unavailable: {error}") from error
    return resources.of_version(api_version, response.decode())
