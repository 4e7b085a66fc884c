"""HTTP to the API server. Every request has a deadline, and every failure becomes one of our errors."""

import asyncio
import re
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import aiohttp
import msgspec
from yarl import URL

from metacontroller import __version__
from metacontroller.kube import credentials
from metacontroller.model import jsontext, names, objects
from metacontroller.model.errors import ApiError, InputError, Unreachable
from metacontroller.model.objects import CachedObject, Key, Page, Resource, dig
from metacontroller.runtime import metrics, network
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.logs import log
from metacontroller.runtime.rate_limit import TokenBucket

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
DEADLINE = 40.0
"""The server gives up on a write after 34 s, so none lands after we stop waiting."""
_PAGE_SIZE = 500
_THROTTLED_TRIES = 4
_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
"""The server reads an apply as YAML, which refuses these or takes them for line breaks."""
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')

Headers = list[tuple[str, str]]
Lines = AbstractAsyncContextManager[AsyncIterator[bytes]]


class Response(NamedTuple):
    body: bytes
    warnings: tuple[str, ...]


def path(resource: Resource, namespace: str = "", name: str = "", subresource: str = "") -> str:
    where = _collection(resource, namespace)
    if name:
        where = f"{where}/{quote(name, safe='')}"
    return f"{where}/{subresource}" if subresource else where


@lru_cache(maxsize=1024)
def _collection(resource: Resource, namespace: str) -> str:
    scope = f"/namespaces/{quote(namespace, safe='')}" if resource.namespaced and namespace else ""
    return f"{root(resource.api_version)}{scope}/{quote(resource.plural, safe='')}"


def root(api_version: str) -> str:
    group, _, version = (quote(part, safe="") for part in api_version.rpartition("/"))
    return f"/apis/{group}/{version}" if group else f"/api/{version}"


def named(name: str) -> dict[str, str]:
    """The query that narrows a list or a watch to one name, if one is given."""
    return {"fieldSelector": "metadata.name=" + re.sub(r"[\\,=]", r"\\\g<0>", name)} if name else {}


def refusal(code: int, body: bytes) -> ApiError:
    try:
        status = jsontext.decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError):
        status = None
    message = (
        dig(status, "message") or f"the API server answered {code}: {body[:200].decode(errors='replace')}"
    )
    causes = tuple(
        (each.get("field", ""), each.get("message", "")) for each in dig(status, "details", "causes") or ()
    )
    return ApiError(dig(status, "code") or code, dig(status, "reason") or "", message.strip(), causes)


class Client:
    def __init__(
        self,
        source: credentials.Source,
        access: credentials.Access,
        pools: tuple[aiohttp.ClientSession, aiohttp.ClientSession],
        limit: TokenBucket | None,
        clock: Clock,
    ) -> None:
        self.clock = clock
        self.namespace = source.namespace
        self.server = access.server
        self._source, self._limit = source, limit
        self._requests, self._watches = pools
        self._host = URL(access.server).host_port_subcomponent
        self._renewing = asyncio.Lock()
        self._access = access
        self._use(access)

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Mapping[str, str] | None = None,
        *,
        content_type: str = JSON,
        accept: str = JSON,
        deadline: float = DEADLINE,
        limited: bool = True,
    ) -> Response:
        if self._limit and limited:
            await asyncio.sleep(self._limit.reserve())
        data = None if body is None else jsontext.encode(body)
        if data and content_type == APPLY_PATCH:
            data = _NOT_IN_YAML.sub(lambda found: rf"\u{ord(found[0]):04x}", data.decode()).encode()
        headers = [("Accept", accept), ("Content-Type", content_type)]
        with self._translating(deadline):
            async with (
                asyncio.timeout(deadline),
                await self._open(self._requests, method, path, query, headers, data) as response,
            ):
                return Response(await response.read(), _warnings(response))

    async def pages(self, resource: Resource, namespace: str = "", **selectors: str) -> AsyncIterator[Page]:
        """One consistent list, a page at a time."""
        query = {**selectors, "limit": str(_PAGE_SIZE)}
        while True:
            response = await self.request(
                "GET", path(resource, namespace), query=query, deadline=2 * DEADLINE
            )
            with self._translating(DEADLINE):
                page = objects.parse_page(resource, response.body)
            del response
            yield page
            if not page.next_page:
                return
            query["continue"] = page.next_page

    async def list(self, resource: Resource, namespace: str = "", **selectors: str) -> list[CachedObject]:
        return [obj async for page in self.pages(resource, namespace, **selectors) for obj in page.objects]

    async def read(self, resource: Resource, key: Key) -> CachedObject | None:
        """One object, by a list on its name: whoever may watch may do that, even without the `get` right."""
        return next(iter(await self.list(resource, key[0], **named(key[1]))), None)

    @asynccontextmanager
    async def watch(
        self, resource: Resource, namespace: str, query: Mapping[str, str], deadline: float
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """The lines of one watch."""
        where, query = path(resource, namespace), {**query, "watch": "true"}
        with self._translating(deadline):
            async with (
                asyncio.timeout(deadline),
                await self._open(self._watches, "GET", where, query, [("Accept", JSON)], None) as response,
            ):
                yield _lines(response.content)

    async def _open(
        self,
        pool: aiohttp.ClientSession,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        headers: Headers,
        data: bytes | None,
    ) -> aiohttp.ClientResponse:
        url = URL(f"{self.server}{path}?{urlencode(query)}" if query else self.server + path, encoded=True)
        tries = 0
        while True:
            # Only one request waits for a renewal. The old credentials serve the rest until they are refused.
            if self.clock.now() > self._access.expires and not self._renewing.locked():
                await self._renew(self._access)
            access, tries = self._access, tries + 1
            response = await pool.request(
                method,
                url,
                data=data,
                headers=headers + access.headers,
                allow_redirects=False,
                **self._transport,
            )
            metrics.api_requests(response.status, method, self._host).inc()
            if response.status < 300:
                return response
            async with response:
                words = await response.read()
            # Neither of these refusals has done anything, so even a create is safe to repeat.
            if response.status == 401 and tries == 1:
                await self._renew(access)
            elif response.status == 429 and tries < _THROTTLED_TRIES:
                wait = response.headers.get("Retry-After", "")
                await asyncio.sleep(min(int(wait), 8) if wait.isdecimal() else 1)
            elif response.status == 401:
                raise refusal(401, words).during(f"log in to {self.server}")
            else:
                # Held in a variable, the error and this frame would keep each other, and the request, alive.
                raise refusal(response.status, words)

    async def _renew(self, stale: credentials.Access) -> None:
        async with self._renewing:
            if self._access is not stale:
                return
            try:
                self._use(await self._source.load())
            except InputError as error:
                # The old credentials may well last until the new ones can be read.
                log.warning("cannot renew the credentials", error=str(error))
                self._access = stale._replace(expires=self.clock.now() + 5)

    def _use(self, access: credentials.Access) -> None:
        self._transport: dict[str, Any] = {"proxy": access.proxy or network.proxy_for(URL(self.server))}
        if self.server.startswith("https:"):
            try:
                tls = network.tls_context(access.authorities, access.identity, access.verify)
            except (ssl.SSLError, ValueError) as error:
                raise InputError(
                    f"a certificate or key for {self.server} is not valid PEM: {error}"
                ) from None
            self._transport |= {"ssl": tls, "server_hostname": access.server_name}
        self._access = access

    @contextmanager
    def _translating(self, deadline: float) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, OSError, msgspec.DecodeError) as error:
            metrics.api_requests("<error>", "", self._host).inc()
            cause = (
                f"no answer within {deadline:.0f} s"
                if isinstance(error, TimeoutError)
                else network.cause_of(error)
            )
            message = f"cannot reach the API server at {self.server}: {cause}"
            raise Unreachable(message) from network.detached(error)


def _warnings(response: aiohttp.ClientResponse) -> tuple[str, ...]:
    if "Warning" not in response.headers:
        return ()
    found = _WARNING.findall(",".join(response.headers.getall("Warning")))
    return tuple(re.sub(r"\\(.)", r"\1", each) for each in found)


async def _lines(stream: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    """aiohttp's own splitting refuses a long line, and a legal object can make one of several megabytes."""
    begun: list[bytes] = []
    async for chunk in stream.iter_any():
        *ended, rest = chunk.split(b"\n")
        for line in ended:
            yield b"".join((*begun, line))
            begun.clear()
        if rest:
            begun.append(rest)


def _pool() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=60),
        # Compression costs the server more than a cluster's own network saves.
        headers={"User-Agent": f"{names.COMPONENT}/{__version__}", "Accept-Encoding": "identity"},
        timeout=aiohttp.ClientTimeout(sock_connect=10),
        cookie_jar=aiohttp.DummyCookieJar(),
        read_bufsize=2**18,
        max_field_size=2**17,
    )


@asynccontextmanager
async def connect(
    kubeconfig: str | None, context: str | None, limit: TokenBucket | None = None, clock: Clock | None = None
) -> AsyncIterator[Client]:
    source = credentials.find(kubeconfig, context)
    access = await source.load()
    # No cap on connections: workers bound them already, and a Lease renewal must never wait for one.
    async with _pool() as requests, _pool() as watches:
        yield Client(source, access, (requests, watches), limit, clock or Clock())
