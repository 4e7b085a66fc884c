"""One hook's pool of connections, timed for the DNS and TLS metrics."""

import socket
import time
from typing import Any

import aiohttp
from aiohttp.abc import ResolveResult
from prometheus_client import Histogram

from metacontroller import __version__
from metacontroller.model import names
from metacontroller.runtime import metrics

_IDLE_SECONDS = 4
"""Less than the five of Node and uvicorn: a call on a connection that the hook is closing would fail."""


class _Resolver(aiohttp.ThreadedResolver):
    began: Histogram
    ended: Histogram

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        self.began.observe(0)
        with self.ended.time():
            return await super().resolve(host, port, family)


class _Connector(aiohttp.TCPConnector):
    began: Histogram
    ended: Histogram

    async def _create_connection(self, req: aiohttp.ClientRequest, *args: Any, **kwargs: Any) -> Any:
        began = time.monotonic()
        connection = await super()._create_connection(req, *args, **kwargs)
        if req.is_ssl():
            self.began.observe(0)
            self.ended.observe(time.monotonic() - began)
        return connection


def session(
    series: metrics.Series, measured: metrics.HookMetrics, labels: tuple[str, ...]
) -> aiohttp.ClientSession:
    """Subclasses do the timing, since aiohttp's tracing would tax every call and not only new connections."""
    resolver = _Resolver()
    resolver.began = series.of(measured.dns_seconds, *labels, "dns_start")
    resolver.ended = series.of(measured.dns_seconds, *labels, "dns_done")
    connector = _Connector(limit=0, keepalive_timeout=_IDLE_SECONDS, resolver=resolver)
    connector.began = series.of(measured.tls_seconds, *labels, "tls_handshake_start")
    connector.ended = series.of(measured.tls_seconds, *labels, "tls_handshake_done")
    return aiohttp.ClientSession(
        connector=connector,
        headers={"User-Agent": f"{names.COMPONENT}/{__version__}", "Accept-Encoding": "gzip"},
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
    )
