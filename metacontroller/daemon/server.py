"""Serves the health and metrics endpoints over HTTP."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

import prometheus_client
from aiohttp import web

from metacontroller.daemon.flag_values import Address
from metacontroller.model import jsontext
from metacontroller.model.errors import InputError

Route = Callable[[], web.Response]


def probe(trouble: Callable[[], str | None]) -> Route:
    """A route that responds with 503 and the message from `trouble`, or with 200 if that returns None."""

    def answer() -> web.Response:
        message = trouble()
        return web.Response(status=503 if message else 200, text=message or "ok")

    return answer


def as_json(value: Callable[[], object]) -> Route:
    """A route that calls `value` for each request, and responds with the result as JSON."""
    return lambda: web.Response(body=jsontext.encode(value()), content_type="application/json")


def metrics() -> web.Response:
    """The route that Prometheus scrapes."""
    return web.Response(
        body=prometheus_client.generate_latest(),
        headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"},
    )


@asynccontextmanager
async def serving(flag: str, address: Address | None, routes: Mapping[str, Route]) -> AsyncIterator[None]:
    """Serve the routes during the block, if there is an address. `flag` names it in errors."""

    async def handle(request: web.BaseRequest) -> web.Response:
        route = routes.get(request.path.rstrip("/"))
        return route() if route else web.Response(status=404, text=f"try {', '.join(routes)}")

    runner = web.ServerRunner(web.Server(handle, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    try:
        if address:
            try:
                site = web.TCPSite(runner, *address)
                await site.start()
            except OSError as error:
                raise InputError(
                    f"cannot listen on {flag}: {error.strerror}; choose another, or 0 for none"
                ) from None
        yield
    finally:
        await runner.cleanup()
