"""A blocking wrapper of the daemon's API client, for `dev` and `test`, which have no event loop."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from metacontroller.kube import client, discovery, requests
from metacontroller.kube.requests import Request
from metacontroller.model import resources
from metacontroller.model.errors import ApiError, Error
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource

T = TypeVar("T")
Listing = dict[Resource, list[CachedObject]]
"""The objects of several resources, by resource."""


class ControlPlaneError(Error):
    """The local control plane did not start, or refused a request."""


class _Connection(NamedTuple):
    api: client.Client
    portal: BlockingPortal


class AdminClient:
    """Makes blocking requests with the administrator's kubeconfig. Failures raise ControlPlaneError."""

    def __init__(self, kubeconfig: Path) -> None:
        self._kubeconfig = str(kubeconfig)
        self._shared: _Connection | None = None

    @contextmanager
    def keeping_connection(self) -> Iterator[None]:
        """Share one connection among the requests in this block. Otherwise each request opens its own."""
        with self._connection() as self._shared:
            try:
                yield
            finally:
                self._shared = None

    def send(self, request: Request) -> client.Response | None:
        """Send one request. Returns None if the server answers 404."""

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
        listed = self._run(lambda api: api.list(resource, **selectors))
        return [obj.decode() for obj in listed]

    def resources(self, api_version: str) -> list[Resource]:
        """List the resources that the server has in an API version."""
        return self._run(lambda api: discovery.served_in(api, api_version))

    def listing(self, wanted: Iterable[Resource]) -> Listing:
        """List several resources. A resource that the server no longer serves gets an empty list."""

        async def list_each(api: client.Client) -> Listing:
            listing: Listing = {}
            for resource in wanted:
                try:
                    listing[resource] = await api.list(resource)
                except ApiError as error:
                    if error.code != 404:
                        raise
                    listing[resource] = []
            return listing

        return self._run(list_each)

    def all_resources(self) -> list[Resource]:
        """List every resource whose objects the server stores, each in its preferred version."""

        async def discover(api: client.Client) -> list[Resource]:
            by_group_kind: dict[str, Resource] = {}
            for root in ("/api", "/apis"):
                response = await api.send(requests.get(root))
                for api_version in resources.api_versions(response.decode()):
                    for resource in await discovery.served_in(api, api_version):
                        by_group_kind.setdefault(resource.group_kind, resource)
            return [resource for resource in by_group_kind.values() if resource.watchable]

        return self._run(discover)

    def _run(self, work: Callable[[client.Client], Awaitable[T]]) -> T:
        try:
            with nullcontext(self._shared) if self._shared else self._connection() as connection:
                return connection.portal.call(work, connection.api)
        except Error as error:
            raise ControlPlaneError(str(error)) from error

    @contextmanager
    def _connection(self) -> Iterator[_Connection]:
        # The portal is opened and closed from a worker thread, because KeyboardInterrupt is raised only in
        # the main thread. If `start_blocking_portal` is interrupted while it starts or stops, it waits
        # forever for an event loop that it never told to stop.
        with ThreadPoolExecutor(1) as worker:
            # This empty task starts the worker while nothing is open. An executor that is interrupted as it
            # starts a thread loses track of it, and would run the close concurrently with the open.
            worker.submit(lambda: None).result()
            cleanup = ExitStack()
            try:
                yield worker.submit(self._open, cleanup).result()
            finally:
                worker.submit(cleanup.close).result()

    def _open(self, cleanup: ExitStack) -> _Connection:
        # The portal has its own thread, so it does not disturb the caller's signal handlers or event loop.
        portal = cleanup.enter_context(start_blocking_portal())
        connecting = portal.wrap_async_context_manager(client.connect(self._kubeconfig, None))
        return _Connection(cleanup.enter_context(connecting), portal)
