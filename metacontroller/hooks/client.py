"""Calls one hook, and returns the bytes of its reply."""

import asyncio
import math
import re
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

import aiohttp
from yarl import URL

from metacontroller.hooks import connections, reading
from metacontroller.hooks.address import Address
from metacontroller.hooks.credentials import Credentials, CredentialValues
from metacontroller.hooks.deadlines import Deadlines
from metacontroller.hooks.etag import CachedReply, ReplyCache
from metacontroller.hooks.memory import ReplyMemory, Reservation
from metacontroller.model import secrets, urls
from metacontroller.model.errors import HookFailed, HookThrottled, HookUnreachable, InvalidSpec
from metacontroller.model.webhooks import Hook
from metacontroller.runtime import metrics, network, tracing
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.fence import Fence

DRY_RUN_HEADER = "Metacontroller-Dry-Run"
_MAX_QUOTED_BYTES = 2**16
_MAX_RETRY_AFTER_SECONDS = 24 * 3600
_MAX_REDIRECTS = 10
_REDIRECTS_TO_GET = (301, 302, 303)
_REDIRECTS = (*_REDIRECTS_TO_GET, 307, 308)
_NOT_MODIFIED = (304, 412)
_URL_IN_TEXT = re.compile(r"https?://\S+")


class HookClient:
    """The HTTP client for one hook of one controller."""

    def __init__(
        self,
        name: str,
        hook: Hook,
        credentials: Credentials,
        memory: ReplyMemory,
        series: metrics.Series,
        clock: Clock,
        *,
        canary: bool = False,
        fence: Fence | None = None,
        dry_run: bool = False,
        counted_as: str | None = None,
    ) -> None:
        assert hook.webhook
        self.name = f"canary {name}" if canary else name
        """The hook's name in messages, such as "sync" or "canary sync"."""
        self.version = hook.version
        self.strict = hook.strict
        self.credentials = credentials
        self.limits = memory.limits
        etag = hook.webhook.etag
        self.replies = ReplyCache(etag, clock) if etag and etag.enabled else None

        self._clock = clock
        self._fence = fence
        self._address = Address.parse(hook.webhook.address)
        self._headers = {DRY_RUN_HEADER: "true"} if dry_run else {}
        self._calls = 0
        self._last_call_ended = -math.inf
        self._public_url = str(self._address)
        self._url_scrubber = secrets.Scrubber(urls.private_parts(hook.webhook.address))
        self._proxy = network.proxy_for(self._address.url)
        self._deadlines = Deadlines(hook.webhook.timeout_seconds)
        self._memory = memory

        counted = metrics.HOOKS[counted_as or name]
        labels = (*series.controller, str(URL(str(self._address))))
        self._in_flight = series.of(counted.in_flight, *labels)
        self._seconds = series.of(counted.seconds, *labels, "post")
        self._answers = partial(series.of, counted.requests, *labels)
        self._session = connections.open_session(
            series, counted, labels=labels, clock=clock, dns_names=hook.webhook.dns_names
        )

    async def close(self) -> None:
        """Close the hook's connections."""
        await self._session.close()

    @property
    def idle_seconds(self) -> float:
        """For how long no call has been under way."""
        return 0 if self._calls else self._clock.now() - self._last_call_ended

    def reserve(self) -> Reservation:
        """Reserve memory for one sync's replies. Keep the block open for as long as they are in use."""
        return self._memory.reserve(self)

    async def call(self, request: bytes, reservation: Reservation, uid: str, revision: str = "") -> bytes:
        """Send a request and return the reply's body, or raise HookFailed.

        `uid` and `revision` identify the parent and the revision that the request is about. Together they are
        the key of the ETag cache.
        """
        cached = self.replies.get(uid, revision) if self.replies else None
        began = self._clock.now()
        stopped_before = self._deadlines.seconds_stopped
        self._in_flight.inc()
        self._calls += 1
        try:
            with tracing.Request("POST", self._public_url, hook=self.name) as traced:
                headers = self._headers | {"traceparent": traced.traceparent}
                if cached:
                    headers["If-None-Match"] = cached.tag
                exchange = self._exchange(request, headers, cached, reservation, traced)
                response, body = await self._deadlines.within_timeout(exchange, reservation)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            problem = self._describe(error)
            stopped = self._deadlines.seconds_stopped - stopped_before
            if stopped >= 1:
                # We stop reading a reply while it waits for memory. A hook that has its own write timeout
                # then closes the connection, so name the wait as a possible cause.
                problem += f"; the cause may be that its large replies had to wait {stopped:.0f} s for memory"
            was_reached = isinstance(error, TimeoutError | aiohttp.ServerDisconnectedError)
            kind = HookFailed if was_reached else HookUnreachable
            raise kind(str(self._failure(problem))) from network.detached(error)
        except reading.Abandoned as error:
            raise self._failure(str(error)) from None
        except InvalidSpec as error:
            raise HookFailed(str(error)) from error
        finally:
            self._in_flight.dec()
            self._calls -= 1
            self._last_call_ended = self._clock.now()
            self._seconds.observe(self._last_call_ended - began)
        if self.replies and response.status == 200 and (tag := response.headers.get("ETag")):
            self.replies.put(uid, revision, tag, body)
        return body

    async def _exchange(
        self,
        request: bytes,
        headers: Mapping[str, str],
        cached: CachedReply | None,
        reservation: Reservation,
        traced: tracing.Request,
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        async with await self._follow_redirects(request, headers) as response:
            traced.status = response.status
            self._answers(str(response.status), "post").inc()
            return response, await self._body_of(response, cached, reservation)

    async def _follow_redirects(self, request: bytes, headers: Mapping[str, str]) -> aiohttp.ClientResponse:
        """Send the request, follow any redirects, and return the final response.

        aiohttp can follow redirects itself, but it would present the client certificate to any host. Here the
        credentials are no longer sent once a redirect has left the hook's origin.
        """
        credentials = self.credentials.current()
        address = self._address
        body: bytes | None = request
        trusted = True
        for _ in range(_MAX_REDIRECTS):
            response = await self._send(
                address, body, headers=headers, credentials=credentials, trusted=trusted
            )
            connections.headers_received(response)
            if response.status not in _REDIRECTS or not response.headers.get("Location"):
                return response
            response.close()
            address = address.redirected(response.headers["Location"])
            if response.status in _REDIRECTS_TO_GET:
                body = None
            if not address.same_origin(self._address):
                trusted = False
        raise self._failure(f"redirected {_MAX_REDIRECTS} times")

    async def _send(
        self,
        address: Address,
        body: bytes | None,
        *,
        headers: Mapping[str, str],
        credentials: CredentialValues,
        trusted: bool,
    ) -> aiohttp.ClientResponse:
        """Make one request. The token and the client certificate go only to a `trusted` address."""
        url = address.url
        headers = {**address.headers, **headers}
        if body:
            headers["Content-Type"] = "application/json"
        if credentials.authorization and trusted:
            headers["Authorization"] = credentials.authorization
        options: dict[str, Any] = {"proxy": self._proxy if trusted else network.proxy_for(url)}
        if url.scheme == "https":
            options["ssl"] = credentials.tls(trusted=trusted)
        elif options["proxy"]:
            # The proxy itself may speak TLS.
            options["ssl"] = network.tls_context(None, None)
        method = "POST" if body else "GET"
        data = self._fence.guard(body) if self._fence else body
        return await self._session.request(
            method, url, data=data, headers=headers, allow_redirects=False, **options
        )

    async def _body_of(
        self, response: aiohttp.ClientResponse, cached: CachedReply | None, reservation: Reservation
    ) -> bytes:
        code = response.status
        if code == 200:
            reading.check_size(response.content_length or 0, self.limits)
            return await reading.read_body(
                response.content.readany, reservation, deadlines=self._deadlines, limits=self.limits
            )
        if code in _NOT_MODIFIED and self.replies:
            if cached and cached.expires > self._clock.now():
                return cached.body
            raise self._failure(f"answered {code}, but there is no stored reply to replay")
        if code == 429:
            delay = retry_after(response.headers.get("Retry-After", ""), self._clock.unix_time())
            raise HookThrottled(str(self._failure("answered 429")), delay)
        try:
            beginning = await response.content.readexactly(_MAX_QUOTED_BYTES)
        except asyncio.IncompleteReadError as incomplete:
            beginning = incomplete.partial
        raise self._failure(f"answered {code}, not 200: {secrets.quotable(beginning)}".rstrip(": "))

    def _describe(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"gave no answer within its timeout of {self._deadlines.seconds:g} s"
        if isinstance(error, aiohttp.ServerDisconnectedError):
            return "closed the connection without an answer; see its own log"
        # aiohttp's message may contain the whole URL. After a redirect, that URL can have a query that the
        # scrubber does not know, so remove the private parts of every URL in the text.
        cause = _URL_IN_TEXT.sub(lambda url: urls.public(url[0]), network.cause_of(error))
        return f"could not be called: {cause}"

    def _failure(self, problem: str) -> HookFailed:
        # Many servers quote the request line in their error pages, and its query may hold a key.
        return HookFailed(f"the {self.name} hook at {self._address} {self._url_scrubber.scrub(problem)}")


def retry_after(header: str, unix_time: float) -> float | None:
    """Parse a Retry-After header into seconds to wait. None if it names no time in the future."""
    try:
        if header.isdecimal():
            seconds = int(header)
        else:
            moment = parsedate_to_datetime(header)
            # An HTTP date is in GMT, even in the one format that names no zone.
            seconds = math.ceil(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - unix_time)
    except ValueError:
        return None
    return min(seconds, _MAX_RETRY_AFTER_SECONDS) if seconds > 0 else None
