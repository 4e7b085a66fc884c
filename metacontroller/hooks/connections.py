"""One hook's pool of connections, timed for the DNS and TLS metrics.

Subclasses do the timing, since aiohttp's tracing would slow every call and not only new connections.
"""

import socket
from typing import Any, NamedTuple
from weakref import WeakSet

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


class _StepMetrics(NamedTuple):
    """The two series that v4 has for a step of connecting. Only `done` holds a duration."""

    start: Histogram
    done: Histogram


class _TimedResolver(aiohttp.ThreadedResolver):
    def __init__(self, lookups: _StepMetrics) -> None:
        super().__init__()
        self._lookups = lookups

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        self._lookups.start.observe(0)
        with self._lookups.done.time():
            return await super().resolve(host, port, family)


class _TimedConnector(aiohttp.TCPConnector):
    def __init__(self, lookups: _StepMetrics, handshakes: _StepMetrics, clock: Clock) -> None:
        super().__init__(limit=0, keepalive_timeout=_IDLE_SECONDS, resolver=_TimedResolver(lookups))
        self._handshakes = handshakes
        self._clock = clock
        self._already_timed: WeakSet[Any] = WeakSet()

    async def connect(self, req: aiohttp.ClientRequest, *args: Any, **kwargs: Any) -> Connection:
        began = self._clock.now()
        connection = await super().connect(req, *args, **kwargs)
        # A connection from the pool comes with the protocol object that it had before.
        if req.url.scheme == "https" and connection.protocol not in self._already_timed:
            self._already_timed.add(connection.protocol)
            self._handshakes.start.observe(0)
            self._handshakes.done.observe(self._clock.now() - began)
        return connection


def open_session(
    series: metrics.Series, hook_metrics: metrics.HookMetrics, labels: tuple[str, ...], clock: Clock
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
        connector=_TimedConnector(lookups, handshakes, clock),
        headers={"User-Agent": f"{names.COMPONENT}/{__version__}", "Accept-Encoding": "gzip"},
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
    )
