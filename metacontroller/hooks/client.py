"""Calls one hook, and returns the bytes of its reply."""

import asyncio
import math
import time
from contextlib import AsyncExitStack
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
from yarl import URL

from metacontroller.hooks import connections
from metacontroller.hooks.credentials import Credentials
from metacontroller.hooks.etag import Replies, Stored
from metacontroller.model import secrets
from metacontroller.model.errors import HookFailed, HookThrottled, InvalidSpec
from metacontroller.model.webhooks import Hook
from metacontroller.runtime import metrics, network
from metacontroller.runtime.clock import Clock

_LARGE = 2**20
_LONGEST_QUOTE = 2**16
_LONGEST_RETRY_AFTER = 24 * 3600
_MOST_REDIRECTS = 10


class ReplyLimits:
    """Bounds the memory of replies on their way in: each has a size limit, and few may be large at once."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.large = asyncio.Semaphore(6)


class HookClient:
    def __init__(
        self,
        name: str,
        hook: Hook,
        credentials: Credentials,
        limits: ReplyLimits,
        series: metrics.Series,
        clock: Clock,
    ) -> None:
        self._clock = clock
        assert hook.webhook
        self.name, self.version, self.strict = name, hook.version, hook.strict
        self.credentials = credentials
        etag = hook.webhook.etag
        self.replies = Replies(etag) if etag and etag.enabled else None
        self._url, self._timeout = URL(hook.webhook.address), hook.webhook.timeout_seconds
        self._proxy = network.proxy_for(self._url)
        self._shown = str(self._url.with_user(None))
        # Its own share, so that one flooding hook leaves room for the large replies of others.
        self._limits, self._large = limits, asyncio.Semaphore(2)
        self._series, self._metrics = series, metrics.HOOKS[name]
        self._labels = (*series.controller, self._shown)
        self._in_flight = series.of(self._metrics.in_flight, *self._labels)
        self._seconds = series.of(self._metrics.seconds, *self._labels, "post")
        self._session = connections.session(series, self._metrics, self._labels)

    async def close(self) -> None:
        await self._session.close()

    async def call(self, request: bytes, uid: str, revision: str = "") -> bytes:
        """`uid` and `revision` say which parent, at which version, the request is about."""
        stored = self.replies.get(uid, revision) if self.replies else None
        began = self._clock.now()
        self._in_flight.inc()
        try:
            async with asyncio.timeout(self._timeout), await self._send(request, stored) as response:
                self._series.of(self._metrics.requests, *self._labels, str(response.status), "post").inc()
                body = await self._body(response, stored)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            what = f"could not be called: {network.cause_of(error)}"
            if isinstance(error, TimeoutError):
                what = f"gave no answer within its timeout of {self._timeout:g} s"
            elif isinstance(error, aiohttp.ServerDisconnectedError):
                what = "closed the connection without an answer; see its own log"
            raise self._failure(what) from network.detached(error)
        except InvalidSpec as error:
            raise HookFailed(str(error)) from error
        finally:
            self._in_flight.dec()
            self._seconds.observe(self._clock.now() - began)
        if self.replies and response.status == 200 and (tag := response.headers.get("ETag")):
            self.replies.put(uid, revision, tag, body)
        return body

    async def _send(self, request: bytes, stored: Stored | None) -> aiohttp.ClientResponse:
        """Follows redirects itself, since aiohttp would take the client certificate along to any host."""
        presented = self.credentials.current()
        url, data, trusted = self._url, request, True
        for _ in range(_MOST_REDIRECTS):
            headers = {"Content-Type": "application/json"}
            if stored:
                headers["If-None-Match"] = stored.tag
            if presented.authorization and trusted:
                headers["Authorization"] = presented.authorization
            options: dict[str, Any] = {"proxy": self._proxy if trusted else network.proxy_for(url)}
            if url.scheme == "https":
                options["ssl"] = presented.tls(trusted=trusted)
            response = await self._session.request(
                "POST" if data else "GET",
                url,
                data=data or None,
                headers=headers,
                allow_redirects=False,
                **options,
            )
            if response.status not in (301, 302, 303, 307, 308) or "Location" not in response.headers:
                return response
            response.close()
            url = url.join(URL(response.headers["Location"]))
            data = data if response.status >= 307 else b""
            trusted = trusted and (url.scheme, url.host, url.port) == (
                self._url.scheme,
                self._url.host,
                self._url.port,
            )
        raise self._failure(f"redirected {_MOST_REDIRECTS} times")

    async def _body(self, response: aiohttp.ClientResponse, stored: Stored | None) -> bytes:
        code = response.status
        if code == 200:
            return await self._read(response)
        if code in (304, 412) and stored and stored.expires > self._clock.now():
            return stored.body
        if code == 429:
            raise HookThrottled(
                str(self._failure("answered 429")), _retry_after(response.headers.get("Retry-After", ""))
            )
        if code in (304, 412) and self.replies:
            raise self._failure(f"answered {code}, but there is no stored reply to replay")
        try:
            words = await response.content.readexactly(_LONGEST_QUOTE)
        except asyncio.IncompleteReadError as short:
            words = short.partial
        raise self._failure(f"answered {code}, not 200: {secrets.quotable(words)}".rstrip(": "))

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        limit, chunks, size = self._limits.size, [], 0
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

    def _failure(self, what: str) -> HookFailed:
        return HookFailed(f"the {self.name} hook at {self._url.with_user(None).with_query(None)} {what}")


def _retry_after(header: str) -> float | None:
    try:
        seconds = (
            int(header)
            if header.isdecimal()
            else math.ceil(parsedate_to_datetime(header).timestamp() - time.time())
        )
    except ValueError:
        return None
    return min(seconds, _LONGEST_RETRY_AFTER) if seconds > 0 else None
