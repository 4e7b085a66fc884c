"""The daemon's API client, for the code of `dev`, which has no event loop."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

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


class _Connection(NamedTuple):
    api: client.Client
    loop: asyncio.AbstractEventLoop


class Admin:
    """Makes blocking requests with the administrator's kubeconfig. A failure is a ControlPlaneError."""

    def __init__(self, kubeconfig: Path) -> None:
        self._kubeconfig = str(kubeconfig)
        self._kept: _Connection | None = None

    @contextmanager
    def keeping_connection(self) -> Iterator[None]:
        """Have the requests of this block share a connection. Outside one, each logs in anew."""
        with self._connection() as self._kept:
            try:
                yield
            finally:
                self._kept = None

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
        """List several resources. One that the server no longer has is empty."""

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

    def _run(self, work: Callable[[client.Client], Coroutine[None, None, T]]) -> T:
        try:
            with nullcontext(self._kept) if self._kept else self._connection() as connection:
                return asyncio.run_coroutine_threadsafe(work(connection.api), connection.loop).result()
        except Error as error:
            raise ControlPlaneError(str(error)) from error

    @contextmanager
    def _connection(self) -> Iterator[_Connection]:
        opened: Future[_Connection] = Future()
        done: Future[None] = Future()
        # In a thread, the loop leaves alone the caller's signal handlers, and any loop that it has.
        with ThreadPoolExecutor(1) as thread:
            try:
                holding = thread.submit(asyncio.run, self._hold(opened, done))
                either: list[Future[Any]] = [opened, holding]
                wait(either, return_when=FIRST_COMPLETED)
                if not opened.done():
                    holding.result()  # Raises why the login failed.
                yield opened.result()
            finally:
                done.set_result(None)

    async def _hold(self, opened: Future[_Connection], done: Future[None]) -> None:
        async with client.connect(self._kubeconfig, None) as api:
            opened.set_result(_Connection(api, asyncio.get_running_loop()))
            await asyncio.wrap_future(done)
