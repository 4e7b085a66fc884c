"""Which resources the server has, asked by API version, so that a dead API hurts only its users."""

import asyncio
import time
from collections import defaultdict

from metacontroller.kube import client
from metacontroller.model import jsontext, resources
from metacontroller.model.errors import ApiError, Error, ResourceNotFound
from metacontroller.model.objects import Resource
from metacontroller.model.rules import Rule

_AGGREGATED = f"application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,{client.JSON}"
_RETRY_SECONDS = 0.5
_MOST_VERSIONS = 1000


class Discovery:
    def __init__(self, api: client.Client, interval: float) -> None:
        self._api, self._interval = api, interval
        self._served: dict[str, tuple[float, list[Resource]]] = {}
        self._asking: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._everything: tuple[float, list[Resource]] = (-_RETRY_SECONDS, [])

    async def find(self, api_version: str, field: str, value: str, *, fresh: bool = False) -> Resource | None:
        """The resource with this `plural` or `kind`. An absence is never taken from an old answer."""
        for age in (_RETRY_SECONDS if fresh else self._interval, _RETRY_SECONDS):
            for resource in await self._version(api_version, age):
                if getattr(resource, field) == value:
                    return resource
        return None

    async def require(self, field: str, rule: Rule, *, fresh: bool = False) -> Resource:
        """The resource that a rule names, or an error that says what was probably meant."""
        found = await self.find(rule.api_version, "plural", rule.resource, fresh=fresh)
        if found is None:
            hint = resources.suggestion(rule, await self._all())
            raise ResourceNotFound(
                f"{field}: the cluster has no resource {rule.resource} in {rule.api_version}; {hint}"
            )
        return found

    async def _version(self, api_version: str, age: float) -> list[Resource]:
        # Hooks name API versions too, and may name a new one each time.
        if len(self._served) > _MOST_VERSIONS:
            self._served.clear()
            self._asking.clear()
        async with self._asking[api_version]:
            known = self._served.get(api_version)
            if known is None or time.monotonic() - known[0] > age:
                found = await self._ask(api_version)
                known = self._served[api_version] = time.monotonic(), found
            return known[1]

    async def _ask(self, api_version: str) -> list[Resource]:
        if not resources.is_api_version(api_version):
            return []
        try:
            response = await self._api.request("GET", client.root(api_version), deadline=10)
        except ApiError as error:
            if error.code == 404:
                return []
            raise ApiError(
                error.code, error.reason, f"the API {api_version} is unavailable: {error}"
            ) from error
        return resources.of_version(api_version, jsontext.decode(response.body))

    async def _all(self) -> list[Resource]:
        if time.monotonic() - self._everything[0] > _RETRY_SECONDS:
            try:
                answers = [
                    await self._api.request("GET", root, accept=_AGGREGATED) for root in ("/api", "/apis")
                ]
            except Error:
                return []
            found = [each for answer in answers for each in resources.of_groups(jsontext.decode(answer.body))]
            self._everything = time.monotonic(), found
        return self._everything[1]
