"""HTTP to the API server. Every request has a deadline, and every failure becomes one of our errors."""

import asyncio
import io
import math
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import TypeVar

import aiohttp
import msgspec
from yarl import URL

from metacontroller import __version__
from metacontroller.kube import requests
from metacontroller.kube.congestion import WriteWindow
from metacontroller.kube.credentials import sources
from metacontroller.kube.credentials.login import Login
from metacontroller.kube.paging import PageSize, TooLarge
from metacontroller.kube.requests import Request
from metacontroller.model import jsontext, lists, names
from metacontroller.model.accounts import Account, AccountDenied, Right
from metacontroller.model.errors import ApiError, Unreachable
from metacontroller.model.jsontext import Object
from metacontroller.model.lists import Page
from metacontroller.model.objects import CachedObject, Key, Resource, dig
from metacontroller.runtime import metrics, network, tracing
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.fence import Fence
from metacontroller.runtime.rate_limit import TokenBucket
from metacontroller.runtime.tasks import background

DEADLINE = 40.0
"""The default request timeout, in seconds.

The server gives up on a write after 34 s, so no write can take effect after we have stopped waiting.
"""
_THROTTLED_TRIES = 4
_MAX_RETRY_AFTER_SECONDS = 8
_MAX_HEADERS = 8192
"""The limit on response headers, which is high because each warning is a separate header.

The server stops adding warnings once their text has reached 4,096 characters.
"""
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')
_ABANDONED = "the API server is overloaded, so this write was abandoned to make room for renewing the Lease"
T = TypeVar("T")


class _Throttled(ApiError):
    """A 429, with the number of seconds that the server has asked us to wait."""

    def __init__(self, error: ApiError, retry_after: int) -> None:
        super().__init__(error.code, error.reason, str(error), error.causes)
        self.retry_after = retry_after


class Response(msgspec.Struct, frozen=True):
    """The response to a successful request."""

    body: bytes
    warnings: tuple[str, ...]
    status: int = 200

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
        self._window = WriteWindow(clock)
        self._throttled_until = -math.inf
        self._host = URL(login.server).host_port_subcomponent

    async def send(
        self,
        request: Request,
        *,
        deadline: float = DEADLINE,
        for_lease: bool = False,
        max_bytes: float = math.inf,
    ) -> Response:
        """Send a request built by `kube.requests`. A read of more than `max_bytes` raises TooLarge.

        With `for_lease`, the request skips the rate limit, the window of writes and the fence.
        """
        if for_lease:
            return await self._send_for_lease(request, deadline)
        with tracing.Request(request.method, request.target) as traced:
            if self._limit:
                await asyncio.sleep(self._limit.reserve())
            if request.method == "GET":
                response = await self._retrying(partial(self._read_once, request, deadline, max_bytes))
            else:
                response = await self._retrying(partial(self._write_once, request, deadline))
            traced.status = response.status
        return response

    def independent(self) -> "Client":
        """A client with the same credentials that has no fence, and waits for none of this one's requests."""
        return Client(self._login, self._request_pool, self._watch_pool, None, self.clock)

    def spare_requests(self) -> float:
        """How many requests could be sent now without waiting for the server or the rate limit."""
        if self.clock.now() < self._throttled_until:
            return 0
        return min(self._window.spare(), self._limit.tokens() if self._limit else math.inf)

    async def page(
        self, resource: Resource, namespace: str, query: Mapping[str, str], max_bytes: float = math.inf
    ) -> Page:
        """Fetch one page of a list."""
        request = requests.get(requests.path(resource, namespace), query)
        response = await self.send(request, deadline=2 * DEADLINE, max_bytes=max_bytes)
        with self._translating_errors(DEADLINE):
            page = lists.parse_page(resource, response.body)
        return page._replace(objects=self._translating_errors_of(page.objects))

    async def pages(self, resource: Resource, namespace: str = "", **selectors: str) -> AsyncIterator[Page]:
        """Fetch one consistent list, in pages whose size is bounded both in objects and in bytes."""
        query = dict(selectors)
        # A server that answers from its cache ignores the limit, so asking for less would not help.
        size = PageSize(is_honoured="resourceVersion" not in query)
        while True:
            try:
                page = await self.page(
                    resource, namespace, query | {"limit": str(size.limit)}, size.max_bytes
                )
            except TooLarge as error:
                size.shrink(error.objects)
                continue
            yield page
            if not page.next_page:
                return
            size.adapt(page.size)
            query["continue"] = page.next_page

    async def list(self, resource: Resource, namespace: str = "", **selectors: str) -> list[CachedObject]:
        """Fetch a whole list."""
        return [obj async for page in self.pages(resource, namespace, **selectors) for obj in page.objects]

    async def may(self, right: Right, account: Account | None = None) -> bool:
        """Ask whether we have a right or, by impersonating `account`, whether that has it."""
        response = await self.send(requests.access_review(right, account))
        return dig(response.decode(), "status", "allowed") is True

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
                response = await self._retrying(partial(self._open, self._watch_pool, request))
                async with response:
                    yield _lines(response.content)

    async def _send_for_lease(self, request: Request, deadline: float) -> Response:
        """Send a request for the Lease at once, and tell the write window when it begins and how it ends.

        The deadline covers all retries together, whereas other requests have one for each attempt.
        """
        self._window.lease_sent()
        overloaded = True
        try:
            with self._translating_errors(deadline):
                async with asyncio.timeout(deadline):
                    response = await self._retrying(partial(self._exchange, request))
            overloaded = False
            return response
        except ApiError as error:
            overloaded = error.is_overload
            raise
        finally:
            self._window.lease_finished(overloaded=overloaded)

    async def _read_once(self, request: Request, deadline: float, max_bytes: float) -> Response:
        with self._translating_errors(deadline):
            async with asyncio.timeout(deadline):
                return await self._exchange(request, max_bytes=max_bytes)

    async def _write_once(self, request: Request, deadline: float) -> Response:
        namespace, resource = request.place
        flight = await self._window.admit(namespace, (request.method, resource))
        overloaded = None
        try:
            if request.before_send:
                request.before_send()
            with self._translating_errors(deadline):
                # The deadline runs from when the write is sent, as the server's own does.
                async with asyncio.timeout(deadline) as flight.timeout:
                    response = await self._exchange(request, self.fence)
            overloaded = False
            return response
        except ApiError as error:
            overloaded = True if error.is_overload else None
            raise
        except Unreachable:
            overloaded = True
            if not flight.is_abandoned:
                raise
        finally:
            self._window.finish(flight, overloaded=overloaded)
        # A proxy may still pass the write on. Keep the promise that none lands after we have stopped waiting.
        await asyncio.sleep(flight.sent_at + deadline - self.clock.now())
        raise Unreachable(_ABANDONED)

    async def _retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Repeat a request a few times while the server answers 429, and so has not acted on it."""
        for _ in range(_THROTTLED_TRIES - 1):
            try:
                return await attempt()
            except _Throttled as error:
                delay = error.retry_after
            # Report no spare capacity for twice the delay, so that a burst of new requests does not follow
            # the retried ones.
            self._throttled_until = max(self._throttled_until, self.clock.now() + 2 * delay)
            await asyncio.sleep(delay)
        return await attempt()

    async def _exchange(
        self, request: Request, fence: Fence | None = None, max_bytes: float = math.inf
    ) -> Response:
        began = self.clock.now()
        try:
            response = await self._open(self._request_pool, request, fence)
            return Response(await _read(response, max_bytes), _warnings(response), response.status)
        finally:
            metrics.api_seconds(request.method, self._host).observe(self.clock.now() - began)

    async def _open(
        self, pool: aiohttp.ClientSession, request: Request, fence: Fence | None = None
    ) -> aiohttp.ClientResponse:
        url = URL(self.server + request.target, encoded=True)
        headers = [("Accept", request.accept), ("Content-Type", request.content_type)]
        has_logged_in_again = False
        while True:
            credentials = self._login.current()
            response = await pool.request(
                request.method,
                url,
                data=fence.guard(request.body) if fence else request.body,
                headers=headers + credentials.headers_as(request.account),
                allow_redirects=False,
                **credentials.options,
            )
            metrics.api_requests(response.status, request.method, self._host).inc()
            if response.status < 300:
                return response
            body = await response.read()
            # Each error is raised without being assigned to a variable. Otherwise the error and this frame
            # would form a reference cycle, which would keep the request in memory.
            if response.status == 429:
                raise _Throttled(refusal(429, body), _retry_after(response))
            if response.status != 401:
                raise refusal(response.status, body, request.account)
            if has_logged_in_again:
                raise refusal(401, body).during(f"log in to {self.server}")
            # The server has not acted on a request that it refuses with 401, so even a create is safe to
            # repeat.
            await self._login.replace(credentials)
            has_logged_in_again = True

    def _translating_errors_of(self, objects: Iterator[CachedObject]) -> Iterator[CachedObject]:
        with self._translating_errors(DEADLINE):
            yield from objects

    @contextmanager
    def _translating_errors(self, deadline: float) -> Iterator[None]:
        """Raise Unreachable in place of whatever kept a response from arriving."""
        try:
            yield
        except (aiohttp.ClientError, OSError, msgspec.DecodeError) as error:
            metrics.api_requests("<error>", "", self._host).inc()
            is_late = isinstance(error, TimeoutError)
            cause = f"no answer within {deadline:.0f} s" if is_late else network.cause_of(error)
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


def refusal(code: int, body: bytes, account: Account | None = None) -> ApiError:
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
    error = ApiError(dig(status, "code") or code, dig(status, "reason") or "", message.strip(), causes)
    return (account and AccountDenied.within(error, account)) or error


def _retry_after(response: aiohttp.ClientResponse) -> int:
    seconds = response.headers.get("Retry-After", "")
    return min(int(seconds), _MAX_RETRY_AFTER_SECONDS) if seconds.isdecimal() else 1


def _warnings(response: aiohttp.ClientResponse) -> tuple[str, ...]:
    if "Warning" not in response.headers:
        return ()
    quoted = _WARNING.findall(",".join(response.headers.getall("Warning")))
    return tuple(re.sub(r"\\(.)", r"\1", warning) for warning in quoted)


async def _read(response: aiohttp.ClientResponse, max_bytes: float) -> bytes:
    """Read a response's whole body.

    aiohttp's own `read` holds up to three copies of the body, and a list can be many megabytes.
    """
    with io.BytesIO() as body:
        async with response:
            while chunk := await response.content.readany():
                body.write(chunk)
                if body.tell() > max_bytes:
                    raise TooLarge(body.getvalue())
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
