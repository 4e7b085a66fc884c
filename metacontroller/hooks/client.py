"""Calls one hook, and returns the bytes of its reply."""

import asyncio
import math
from contextlib import AsyncExitStack
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
from yarl import URL

from metacontroller.hooks import connections
from metacontroller.hooks.address import Address
from metacontroller.hooks.credentials import Credentials, CredentialValues
from metacontroller.hooks.etag import CachedReply, ReplyCache
from metacontroller.model import secrets
from metacontroller.model.errors import HookFailed, HookThrottled, InvalidSpec
from metacontroller.model.webhooks import Hook
from metacontroller.runtime import metrics, network
from metacontroller.runtime.clock import Clock

_LARGE = 2**20
_LONGEST_QUOTE = 2**16
_LONGEST_RETRY_AFTER = 24 * 3600
_MOST_REDIRECTS = 10
_REDIRECTS_TO_GET = (301, 302, 303)
_REDIRECTS = (*_REDIRECTS_TO_GET, 307, 308)
_NOT_MODIFIED = (304, 412)


class ReplyLimits:
    """Bounds the memory of replies on their way in: each has a size limit, and few may be large at once."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.large = asyncio.Semaphore(6)


class HookClient:
    """The HTTP client for one hook of one controller: its sync, finalize or customize hook."""

    def __init__(
        self,
        name: str,
        hook: Hook,
        credentials: Credentials,
        limits: ReplyLimits,
        series: metrics.Series,
        clock: Clock,
    ) -> None:
        assert hook.webhook
        self.name = name
        self.version = hook.version
        self.strict = hook.strict
        self.credentials = credentials
        etag = hook.webhook.etag
        self.replies = ReplyCache(etag, clock) if etag and etag.enabled else None

        self._clock = clock
        self._address = Address.parse(hook.webhook.address)
        self._proxy = network.proxy_for(self._address.url)
        self._timeout = hook.webhook.timeout_seconds
        self._limits = limits
        # Its own share, so that one flooding hook leaves room for the large replies of others.
        self._large = asyncio.Semaphore(2)

        self._series = series
        self._metrics = metrics.HOOKS[name]
        without_password = URL(hook.webhook.address).with_user(None)
        self._labels = (*series.controller, str(without_password))
        self._in_flight = series.of(self._metrics.in_flight, *self._labels)
        self._seconds = series.of(self._metrics.seconds, *self._labels, "post")
        self._session = connections.open_session(series, self._metrics, self._labels, clock)

    async def close(self) -> None:
        """Close the hook's connections."""
        await self._session.close()

    async def call(self, request: bytes, uid: str, revision: str = "") -> bytes:
        """Send a request and return the reply's body, or raise HookFailed.

        `uid` and `revision` say which parent, at which version, the request is about. ETags are kept by them.
        """
        cached = self.replies.get(uid, revision) if self.replies else None
        began = self._clock.now()
        self._in_flight.inc()
        try:
            async with asyncio.timeout(self._timeout):
                response = await self._follow_redirects(request, cached)
                async with response:
                    self._count(response)
                    body = await self._body_of(response, cached)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise self._failure(self._describe(error)) from network.detached(error)
        except InvalidSpec as error:
            raise HookFailed(str(error)) from error
        finally:
            self._in_flight.dec()
            self._seconds.observe(self._clock.now() - began)
        if self.replies and response.status == 200 and (tag := response.headers.get("ETag")):
            self.replies.put(uid, revision, tag, body)
        return body

    async def _follow_redirects(self, request: bytes, cached: CachedReply | None) -> aiohttp.ClientResponse:
        """Not left to aiohttp, which would take the client certificate along to any host."""
        credentials = self.credentials.current()
        address = self._address
        body: bytes | None = request
        trusted = True
        for _ in range(_MOST_REDIRECTS):
            response = await self._send(address, body, cached, credentials, trusted)
            connections.headers_received(response)
            if response.status not in _REDIRECTS or not response.headers.get("Location"):
                return response
            response.close()
            address = address.redirected(response.headers["Location"])
            if response.status in _REDIRECTS_TO_GET:
                body = None
            if not address.same_origin(self._address):
                trusted = False
        raise self._failure(f"redirected {_MOST_REDIRECTS} times")

    async def _send(
        self,
        address: Address,
        body: bytes | None,
        cached: CachedReply | None,
        credentials: CredentialValues,
        trusted: bool,
    ) -> aiohttp.ClientResponse:
        """Make one request. Only a `trusted` address is shown the token and the client certificate."""
        url = address.url
        headers = dict(address.headers)
        if body:
            headers["Content-Type"] = "application/json"
        if cached:
            headers["If-None-Match"] = cached.tag
        if credentials.authorization and trusted:
            headers["Authorization"] = credentials.authorization
        options: dict[str, Any] = {"proxy": self._proxy if trusted else network.proxy_for(url)}
        if url.scheme == "https":
            options["ssl"] = credentials.tls(trusted=trusted)
        method = "POST" if body else "GET"
        return await self._session.request(
            method, url, data=body, headers=headers, allow_redirects=False, **options
        )

    def _count(self, response: aiohttp.ClientResponse) -> None:
        answered = self._series.of(self._metrics.requests, *self._labels, str(response.status), "post")
        answered.inc()

    async def _body_of(self, response: aiohttp.ClientResponse, cached: CachedReply | None) -> bytes:
        code = response.status
        if code == 200:
            return await self._read(response)
        if code in _NOT_MODIFIED and self.replies:
            if cached and cached.expires > self._clock.now():
                return cached.body
            raise self._failure(f"answered {code}, but there is no stored reply to replay")
        if code == 429:
            delay = retry_after(response.headers.get("Retry-After", ""), self._clock.unix_time())
            raise HookThrottled(str(self._failure("answered 429")), delay)
        try:
            beginning = await response.content.readexactly(_LONGEST_QUOTE)
        except asyncio.IncompleteReadError as short:
            beginning = short.partial
        raise self._failure(f"answered {code}, not 200: {secrets.quotable(beginning)}".rstrip(": "))

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        limit = self._limits.size
        chunks = []
        size = 0
        too_large = (response.content_length or 0) > limit
        async with AsyncExitStack() as held:
            while not too_large and (chunk := await response.content.readany()):
                if size <= _LARGE < size + len(chunk):
                    await held.enter_async_context(self._large)
                    await held.enter_async_context(self._limits.large)
                chunks.append(chunk)
                size += len(chunk)
                too_large = size > limit
        if too_large:
            # The exception would keep this frame, and with it the chunks.
            chunks.clear()
            raise self._failure(
                f"sent a reply of more than {limit / 2**20:g} MiB; return less, or raise --max-reply-size"
            )
        return b"".join(chunks)

    def _describe(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"gave no answer within its timeout of {self._timeout:g} s"
        if isinstance(error, aiohttp.ServerDisconnectedError):
            return "closed the connection without an answer; see its own log"
        return f"could not be called: {network.cause_of(error)}"

    def _failure(self, what: str) -> HookFailed:
        return HookFailed(f"the {self.name} hook at {self._address} {what}")


def retry_after(header: str, unix_time: float) -> float | None:
    """The seconds to wait that a Retry-After header asks for, or None if it names no time in the future."""
    try:
        if header.isdecimal():
            seconds = int(header)
        else:
            moment = parsedate_to_datetime(header)
            seconds = math.ceil(moment.timestamp() - unix_time)
    except ValueError:
        return None
    return min(seconds, _LONGEST_RETRY_AFTER) if seconds > 0 else None
