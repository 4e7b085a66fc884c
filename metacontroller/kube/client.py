"""HTTP to the API server. Every request has a deadline, and every failure becomes one of our errors."""

import asyncio
import io
import math
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import NamedTuple

import aiohttp
import msgspec
from yarl import URL

from metacontroller import __version__
from metacontroller.kube import requests
from metacontroller.kube.credentials import sources
from metacontroller.kube.credentials.login import Login
from metacontroller.kube.requests import Request
from metacontroller.model import jsontext, lists, names
from metacontroller.model.errors import ApiError, Unreachable
from metacontroller.model.jsontext import Object
from metacontroller.model.lists import Page
from metacontroller.model.objects import CachedObject, Key, Resource, dig
from metacontroller.runtime import metrics, network
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.fence import Fence
from metacontroller.runtime.rate_limit import TokenBucket
from metacontroller.runtime.tasks import background

DEADLINE = 40.0
"""The default request timeout, in seconds.

The server gives up on a write after 34 s, so no write can take effect after we have stopped waiting.
"""
_PAGE_SIZE = 500
_THROTTLED_TRIES = 4
_MAX_RETRY_AFTER_SECONDS = 8
_MAX_HEADERS = 8192
"""The limit on response headers, which is high because each warning is a separate header.

The server stops adding warnings once their text has reached 4,096 characters.
"""
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')


class Response(NamedTuple):
    """The response to a successful request."""

    body: bytes
    warnings: tuple[str, ...]

    def decode(self) -> Object:
        """The body as a JSON object."""
        decoded: Object = jsontext.decode(self.body)
        return decoded


class Client:
    """Sends requests to the API server. All of the program's traffic to the server goes through this class.

    An error response is raised as ApiError, and the lack of a response as Unreachable.
    """

    def __init__(
        self,
        login: Login,
        request_pool: aiohttp.ClientSession,
        watch_pool: aiohttp.ClientSession,
        limit: TokenBucket | None,
        clock: Clock,
    ) -> None:
        self.clock = clock
        self.server = login.server
        self.namespace = login.namespace
        """The Pod's namespace, else the kubeconfig context's."""
        self.fence: Fence | None = None
        """The fence that every write must pass, if this process has one."""
        self._login = login
        self._request_pool = request_pool
        self._watch_pool = watch_pool
        self._limit = limit
        self._throttled_until = -math.inf
        self._host = URL(login.server).host_port_subcomponent

    async def send(
        self, request: Request, *, deadline: float = DEADLINE, for_lease: bool = False
    ) -> Response:
        """Send a request built by `kube.requests`. With `for_lease`, skip the rate limit and the fence."""
        fence = None if for_lease or request.method == "GET" else self.fence
        if self._limit and not for_lease:
            await asyncio.sleep(self._limit.reserve())
        with self._translating_errors(deadline):
            async with asyncio.timeout(deadline):
                response = await self._open(self._request_pool, request, fence)
                body = await _read(response)
        return Response(body, _warnings(response))

    def spare_requests(self) -> float:
        """How many requests could be sent now without waiting for --client-go-qps or a Retry-After."""
        if self.clock.now() < self._throttled_until:
            return 0
        return self._limit.tokens() if self._limit else math.inf

    async def page(self, resource: Resource, namespace: str, query: Mapping[str, str]) -> Page:
        """Fetch one page of a list."""
        request = requests.get(requests.path(resource, namespace), query)
        response = await self.send(request, deadline=2 * DEADLINE)
        with self._translating_errors(DEADLINE):
            page = lists.parse_page(resource, response.body)
        return page._replace(objects=self._translating_errors_of(page.objects))

    async def pages(self, resource: Resource, namespace: str = "", **selectors: str) -> AsyncIterator[Page]:
        """Fetch one consistent list, a page at a time."""
        query = {**selectors, "limit": str(_PAGE_SIZE)}
        while True:
            page = await self.page(resource, namespace, query)
            yield page
            if not page.next_page:
                return
            query["continue"] = page.next_page

    async def list(self, resource: Resource, namespace: str = "", **selectors: str) -> list[CachedObject]:
        """Fetch a whole list."""
        return [obj async for page in self.pages(resource, namespace, **selectors) for obj in page.objects]

    async def read(self, resource: Resource, key: Key) -> CachedObject | None:
        """Fetch one object, or return None if it does not exist.

        This lists by name, so it needs only the `list` permission that an informer needs anyway, and not
        `get`.
        """
        namespace, name = key
        matches = await self.list(resource, namespace, **requests.named(name))
        # An aggregated API may ignore the selector.
        return next((obj for obj in matches if obj.name == name), None)

    @asynccontextmanager
    async def watch(
        self, resource: Resource, namespace: str, query: Mapping[str, str], deadline: float
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """Open one watch, and yield its lines."""
        request = requests.get(requests.path(resource, namespace), {**query, "watch": "true"})
        with self._translating_errors(deadline):
            async with asyncio.timeout(deadline):
                response = await self._open(self._watch_pool, request)
                async with response:
                    yield _lines(response.content)

    async def _open(
        self, pool: aiohttp.ClientSession, request: Request, fence: Fence | None = None
    ) -> aiohttp.ClientResponse:
        url = URL(self.server + request.target, encoded=True)
        headers = [("Accept", request.accept), ("Content-Type", request.content_type)]
        tries = 0
        while True:
            tries += 1
            credentials = self._login.current()
            response = await pool.request(
                request.method,
                url,
                data=fence.guard(request.body) if fence else request.body,
                headers=headers + credentials.headers,
                allow_redirects=False,
                **credentials.options,
            )
            metrics.api_requests(response.status, request.method, self._host).inc()
            if response.status < 300:
                return response
            body = await response.read()
            # The server has not acted on a request that it refuses with 401 or 429, so even a create is safe
            # to repeat.
            if response.status == 401 and tries == 1:
                await self._login.replace(credentials)
            elif response.status == 429 and tries < _THROTTLED_TRIES:
                delay = _retry_after(response)
                # Report no spare capacity for twice the delay, so that a burst of new requests does not
                # follow the retried ones.
                self._throttled_until = max(self._throttled_until, self.clock.now() + 2 * delay)
                await asyncio.sleep(delay)
            elif response.status == 401:
                raise refusal(401, body).during(f"log in to {self.server}")
            else:
                # Raise the error without assigning it to a variable. Otherwise the error and this frame would
                # form a reference cycle, which would keep the request in memory.
                raise refusal(response.status, body)

    def _translating_errors_of(self, objects: Iterator[CachedObject]) -> Iterator[CachedObject]:
        with self._translating_errors(DEADLINE):
            yield from objects

    @contextmanager
    def _translating_errors(self, deadline: float) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, OSError, msgspec.DecodeError) as error:
            metrics.api_requests("<error>", "", self._host).inc()
            if isinstance(error, TimeoutError):
                cause = f"no answer within {deadline:.0f} s"
            else:
                cause = network.cause_of(error)
            message = f"cannot reach the API server at {self.server}: {cause}"
            raise Unreachable(message) from network.detached(error)


@asynccontextmanager
async def connect(
    kubeconfig: str | None, context: str | None, limit: TokenBucket | None = None, clock: Clock | None = None
) -> AsyncIterator[Client]:
    """Find credentials and yield a client that uses them. Nothing is sent yet."""
    clock = clock or Clock()
    source = sources.find(kubeconfig, context, clock)
    access = await source.load()
    async with background() as tasks, _pool() as request_pool, _pool() as watch_pool:
        yield Client(Login(source, access, clock, tasks), request_pool, watch_pool, limit, clock)


def refusal(code: int, body: bytes) -> ApiError:
    """Build an ApiError from a Status object, or from the HTTP code if the body is something else."""
    try:
        status = jsontext.decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError):
        status = None
    excerpt = body[:200].decode(errors="replace")
    message = dig(status, "message") or f"the API server answered {code}: {excerpt}"
    causes = tuple(
        (cause.get("field", ""), cause.get("message", "")) for cause in dig(status, "details", "causes") or ()
    )
    return ApiError(dig(status, "code") or code, dig(status, "reason") or "", message.strip(), causes)


def _retry_after(response: aiohttp.ClientResponse) -> int:
    seconds = response.headers.get("Retry-After", "")
    return min(int(seconds), _MAX_RETRY_AFTER_SECONDS) if seconds.isdecimal() else 1


def _warnings(response: aiohttp.ClientResponse) -> tuple[str, ...]:
    if "Warning" not in response.headers:
        return ()
    quoted = _WARNING.findall(",".join(response.headers.getall("Warning")))
    return tuple(re.sub(r"\\(.)", r"\1", warning) for warning in quoted)


async def _read(response: aiohttp.ClientResponse) -> bytes:
    """Read a response's whole body.

    aiohttp's own `read` holds up to three copies of the body, and a list can be many megabytes.
    """
    with io.BytesIO() as body:
        async with response:
            while chunk := await response.content.readany():
                body.write(chunk)
        return body.getvalue()


async def _lines(stream: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    """Split a watch stream into lines.

    aiohttp's own splitting refuses long lines, but the event for a valid object can be several megabytes.
    """
    partial_line: list[bytes] = []
    async for chunk in stream.iter_any():
        *complete_lines, rest = chunk.split(b"\n")
        for line in complete_lines:
            yield b"".join((*partial_line, line))
            partial_line.clear()
        if rest:
            partial_line.append(rest)


def _pool() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # Do not limit connections. The number of workers already bounds them, and a Lease renewal must never
        # wait for a free one.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=60),
        # Ask for no compression, which costs the server more than it saves on a cluster's network.
        headers={"User-Agent": f"{names.COMPONENT}/{__version__}", "Accept-Encoding": "identity"},
        timeout=aiohttp.ClientTimeout(sock_connect=10),
        cookie_jar=aiohttp.DummyCookieJar(),
        read_bufsize=2**18,
        max_field_size=2**17,
        max_headers=_MAX_HEADERS,
    )
