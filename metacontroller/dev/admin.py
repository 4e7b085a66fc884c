"""The daemon's API client, for the code of `dev`, which has no event loop."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from metacontroller.kube import client, discovery, requests
from metacontroller.kube.requests import Request
from metacontroller.model import resources
from metacontroller.model.errors import ApiError, Error
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource

T = TypeVar("T")
Listing = dict[Resource, list[CachedObject]]
"""All objects of some resources."""


class ControlPlaneError(Error):
    """The local control plane did not start, or refused a request."""


class Admin:
    """Makes blocking requests with the administrator's kubeconfig. A failure is a ControlPlaneError."""

    def __init__(self, kubeconfig: Path) -> None:
        self._kubeconfig = str(kubeconfig)

    def send(self, request: Request) -> client.Response | None:
        """Send one request. None if the server answers 404."""

        async def unless_missing(api: client.Client) -> client.Response | None:
            try:
                return await api.send(request)
            except ApiError as error:
                if error.code == 404:
                    return None
                raise

        return self._run(unless_missing)

    def objects(self, resource: Resource, **selectors: str) -> list[Object]:
        """List a resource in all namespaces."""
        found = self._run(lambda api: api.list(resource, **selectors))
        return [obj.decode() for obj in found]

    def resources(self, api_version: str) -> list[Resource]:
        """List the resources that the server has in an API version."""
        return self._run(lambda api: discovery.served_in(api, api_version))

    def listing(self, wanted: Iterable[Resource]) -> Listing:
        """List several resources on one connection. One that the server no longer has is empty."""

        async def list_each(api: client.Client) -> Listing:
            found: Listing = {}
            for resource in wanted:
                try:
                    found[resource] = await api.list(resource)
                except ApiError as error:
                    if error.code != 404:
                        raise
                    found[resource] = []
            return found

        return self._run(list_each)

    def all_resources(self) -> list[Resource]:
        """List every resource whose objects the server stores, each in its preferred version."""

        async def discover(api: client.Client) -> list[Resource]:
            found: dict[str, Resource] = {}
            for root in ("/api", "/apis"):
                response = await api.send(requests.get(root))
                for api_version in resources.api_versions(response.decode()):
                    for resource in await discovery.served_in(api, api_version):
                        found.setdefault(resource.group_kind, resource)
            return [resource for resource in found.values() if resource.watchable]

        return self._run(discover)

    def _run(self, work: Callable[[client.Client], Awaitable[T]]) -> T:
        async def connected() -> T:
            async with client.connect(self._kubeconfig, None) as api:
                return await work(api)

        # In a thread, the loop leaves alone the caller's signal handlers, and any loop that it has.
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(asyncio.run, connected()).result()
            except Error as error:
                raise ControlPlaneError(str(error)) from error
