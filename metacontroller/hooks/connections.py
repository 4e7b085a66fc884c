"""One hook's connection pool, which limits the size of reply headers and records DNS and TLS metrics.

The timing is done in subclasses of aiohttp's resolver and connector. aiohttp's tracing could do it too, but
would slow down every call and not only those that open a connection.
"""

import asyncio
import socket
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import aiohttp
from aiohttp.abc import ResolveResult
from aiohttp.connector import Connection
from prometheus_client import Histogram

from metacontroller import __version__
from metacontroller.model import names
from metacontroller.runtime import metrics
from metacontroller.runtime.clock import Clock

_IDLE_SECONDS = 4
"""How long an idle connection is kept.

Node and uvicorn close theirs after five seconds. We close ours first, because a call fails if it uses a
connection that the hook is closing.
"""
_MAX_HEADER_BYTES = 10 * 2**20
"""The limit on the total size of a reply's headers. Go's client has the same limit."""
_MAX_HEADERS = 10_000


class _StepMetrics(NamedTuple):
    """The two series that v4 exports for a DNS lookup or a TLS handshake. Only `done` has a duration."""

    start: Histogram
    done: Histogram


class _TimedResolver(aiohttp.ThreadedResolver):
    def __init__(self, lookups: _StepMetrics, dns_names: Mapping[str, str]) -> None:
        super().__init__()
        self._dns_names = dns_names
        self._lookups = lookups

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        self._lookups.start.observe(0)
        with self._lookups.done.time():
            results = await super().resolve(self._dns_names.get(host, host), port, family)
        # The certificate is checked against `hostname`, so that must stay the host in the URL even if we
        # looked up another name.
        return [{**result, "hostname": host} for result in results]


class _HeaderLimit(asyncio.Protocol):
    """Sits between a transport and aiohttp, and aborts the connection if a reply's headers are too large.

    aiohttp limits only the size of each header and the number of headers. A reply that reached both limits
    would take far too much memory.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self.allowance: int | None = None
        """How many more header bytes may arrive. None once the headers have been received."""
        self._transport = transport
        self._inner = cast(asyncio.Protocol, transport.get_protocol())
        self._error: Exception | None = None

    def data_received(self, data: bytes) -> None:
        if self.allowance is not None:
            if self.allowance <= 0:
                self._error = ValueError(f"its reply has over {_MAX_HEADER_BYTES // 2**20} MiB of headers")
                self._transport.abort()
                return
            self.allowance -= len(data)
        self._inner.data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._inner.connection_lost(self._error or exc)

    def eof_received(self) -> bool | None:
        return self._inner.eof_received()

    def pause_writing(self) -> None:
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._inner.resume_writing()


class _Connector(aiohttp.TCPConnector):
    def __init__(self, resolver: _TimedResolver, handshakes: _StepMetrics, clock: Clock) -> None:
        super().__init__(limit=0, keepalive_timeout=_IDLE_SECONDS, resolver=resolver)
        self._handshakes = handshakes
        self._clock = clock

    async def connect(self, req: aiohttp.ClientRequest, *args: Any, **kwargs: Any) -> Connection:
        began = self._clock.now()
        connection = await super().connect(req, *args, **kwargs)
        transport = connection.transport
        if transport is None or transport.is_closing():
            return connection
        limit = transport.get_protocol()
        if not isinstance(limit, _HeaderLimit):
            # The connection is new, and not from the pool.
            limit = _HeaderLimit(transport)
            transport.set_protocol(limit)
            if req.url.scheme == "https":
                self._handshakes.start.observe(0)
                self._handshakes.done.observe(self._clock.now() - began)
        limit.allowance = _MAX_HEADER_BYTES
        return connection


def headers_received(response: aiohttp.ClientResponse) -> None:
    """Lift the header limit, so that the body does not count against it.

    Call this before reading the body.
    """
    transport = response.connection.transport if response.connection else None
    if transport is None or transport.is_closing():
        return
    limit = transport.get_protocol()
    if isinstance(limit, _HeaderLimit):
        limit.allowance = None


def open_session(
    series: metrics.Series,
    hook_metrics: metrics.HookMetrics,
    labels: tuple[str, ...],
    clock: Clock,
    dns_names: Mapping[str, str],
) -> aiohttp.ClientSession:
    """Open the HTTP session for one hook. It keeps no cookies, and leaves the deadline to its caller."""
    lookups = _StepMetrics(
        start=series.of(hook_metrics.dns_seconds, *labels, "dns_start"),
        done=series.of(hook_metrics.dns_seconds, *labels, "dns_done"),
    )
    handshakes = _StepMetrics(
        start=series.of(hook_metrics.tls_seconds, *labels, "tls_handshake_start"),
        done=series.of(hook_metrics.tls_seconds, *labels, "tls_handshake_done"),
    )
    return aiohttp.ClientSession(
        connector=_Connector(_TimedResolver(lookups, dns_names), handshakes, clock),
        headers={"User-Agent": f"{names.COMPONENT}/{__version__}", "Accept-Encoding": "gzip"},
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
        max_line_size=_MAX_HEADER_BYTES,
        max_field_size=_MAX_HEADER_BYTES,
        max_headers=_MAX_HEADERS,
    )
