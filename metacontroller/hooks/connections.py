"""One hook's pool of connections, which limits a reply's headers and feeds the DNS and TLS metrics.

Subclasses do the timing, since aiohttp's tracing would slow every call and not only new connections.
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
"""Less than the five of Node and uvicorn: a call on a connection that the hook is closing would fail."""
_MOST_HEADER_BYTES = 10 * 2**20
"""Of all of a reply's headers together, as in Go."""
_MOST_HEADERS = 10_000


class _StepMetrics(NamedTuple):
    """The two series that v4 has for a step of connecting. Only `done` holds a duration."""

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
            found = await super().resolve(self._dns_names.get(host, host), port, family)
        # The certificate is checked against `hostname`.
        return [{**result, "hostname": host} for result in found]


class _HeaderLimit(asyncio.Protocol):
    """Stands between a transport and aiohttp, and ends a connection whose reply has too many header bytes.

    aiohttp limits only each header and their number, and the product of the two is far too much memory.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self.allowance: int | None = None
        """The bytes that may still come, while headers are expected."""
        self._transport = transport
        self._inner = cast(asyncio.Protocol, transport.get_protocol())
        self._error: Exception | None = None

    def data_received(self, data: bytes) -> None:
        if self.allowance is not None:
            if self.allowance <= 0:
                self._error = ValueError(f"its reply has over {_MOST_HEADER_BYTES // 2**20} MiB of headers")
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
        limit.allowance = _MOST_HEADER_BYTES
        return connection


def headers_received(response: aiohttp.ClientResponse) -> None:
    """Lift the limit on headers, so that it does not count the body. Call this before reading one."""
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
        max_line_size=_MOST_HEADER_BYTES,
        max_field_size=_MOST_HEADER_BYTES,
        max_headers=_MOST_HEADERS,
    )
