"""What the hook client sends and accepts, against a socket on loopback that answers with given bytes."""

import asyncio
import re
import ssl
from contextlib import asynccontextmanager, suppress

import pytest
import trustme
import uvloop
from prometheus_client import REGISTRY

from metacontroller.hooks.client import HookClient, retry_after
from metacontroller.hooks.credentials import Credentials
from metacontroller.hooks.memory import ReplyMemory
from metacontroller.model.errors import Deposed, HookFailed
from metacontroller.model.leases import RENEW_DEADLINE
from metacontroller.model.webhooks import Hook
from metacontroller.protocol.limits import MIB, ReplyLimits
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.fence import Fence
from metacontroller.runtime.metrics import Series


def reply(headers=b"", body=b"{}", code=200):
    return b"HTTP/1.1 %d X\r\n%bContent-Length: %d\r\n\r\n%b" % (code, headers, len(body), body)


@asynccontextmanager
async def hook(*replies, url="http://127.0.0.1:PORT/", tls=None, fence=None, **webhook):
    """Yields a function that calls the hook, and a list of the heads of the requests that it got."""

    async def serve(reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError):
            while True:
                heads.append(await reader.readuntil(b"\r\n\r\n"))
                length = re.search(rb"Content-Length: (\d+)", heads[-1])
                await reader.readexactly(int(length[1]) if length else 0)
                writer.write(replies[len(heads) - 1])
                await writer.drain()
        writer.close()

    async def call():
        with client.reserve() as reservation:
            return await client.call(b"{}", reservation, "uid")

    heads = []
    server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls)
    spec = Hook(webhook={"url": url.replace("PORT", str(server.sockets[0].getsockname()[1])), **webhook})
    series = Series("CompositeController", "test")
    credentials = Credentials("sync", spec.webhook, follow=None)
    client = HookClient("sync", spec, credentials, ReplyMemory(ReplyLimits()), series, Clock(), fence=fence)
    try:
        yield call, heads
    finally:
        await client.close()
        series.close()
        server.close()


async def test_no_call_leaves_once_the_fence_has_closed_though_it_began_before(clock):
    fence = Fence("Lease ops/lease", clock)
    fence.renewed(clock.now())
    async with hook(reply(b"Connection: close\r\n"), reply(), fence=fence) as (call, heads):
        assert await call() == b"{}"
        connecting = asyncio.create_task(call())
        await asyncio.sleep(0)
        clock.seconds += RENEW_DEADLINE
        with pytest.raises(HookFailed):
            await connecting
        with pytest.raises(Deposed):
            await call()
    assert len(heads) == 1


async def test_escapes_reach_the_hook_unchanged_also_after_redirects():
    replies = reply(b"Location: b%2fc?s=%3D\r\n", code=307), reply(b"Location: /%7E?\r\n", code=302), reply()
    async with hook(*replies, url="http://127.0.0.1:PORT/%41/a?s=%2B%2f") as (call, heads):
        assert await call() == b"{}"
    assert [head.partition(b" HTTP")[0] for head in heads] == [
        b"POST /%41/a?s=%2B%2f",
        b"POST /%41/b%2fc?s=%3D",
        b"GET /%7E?",
    ]


@pytest.mark.parametrize(("count", "size"), [(1, 9 * MIB), (9_000, 1000)], ids=["large", "many"])
async def test_each_reply_may_have_ten_mib_of_headers_beside_its_body(count, size):
    body = b"{}".ljust(11 * MIB)
    large = reply(b"Set-Cookie: %b\r\n" % (b"x" * size) * count, body)
    async with hook(large, large) as (call, _):
        assert [len(await call()), len(await call())] == [len(body)] * 2


@pytest.mark.parametrize(("count", "size"), [(12, MIB), (10_001, 1)], ids=["large", "many"])
def test_more_headers_than_that_are_refused(count, size):
    async def run():
        async with hook(reply(), reply(b"A: %b\r\n" % (b"x" * size) * count)) as (call, _):
            await call()
            with pytest.raises(HookFailed, match=r"10 MiB of headers|Too many headers"):
                await call()

    uvloop.run(run())


def test_only_a_new_connection_counts_as_a_lookup_and_a_handshake():
    def counted(step, event):
        name = f"metacontroller_sync_{step}_duration_histogram_seconds_count"
        samples = [sample for family in REGISTRY.collect() for sample in family.samples]
        return sum(each.value for each in samples if each.name == name and each.labels["event"] == event)

    async def run():
        replies = reply(), reply(b"Connection: close\r\n"), reply(body=b" " * 11 * MIB)
        bundle = {"inline": authority.cert_pem.bytes().decode()}
        async with hook(*replies, url="https://localhost:PORT/", tls=tls, caBundle=bundle) as (call, _):
            for handshakes in (1, 1, 2):
                await call()
                assert counted("tls", "tls_handshake_done") == handshakes
            assert counted("dns", "dns_done") == counted("dns", "dns_start") >= 1

    authority = trustme.CA()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(tls)
    uvloop.run(run())


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("7", 7),
        ("0", None),
        ("soon", None),
        ("9" * 9, 86_400),
        ("Thu, 01 Jan 1970 00:02:00 GMT", 20),
        ("Thu Jan  1 00:02:00 1970", 20),
    ],
)
def test_retry_after_is_seconds_or_a_date(header, seconds):
    assert retry_after(header, unix_time=100) == seconds


async def test_the_key_in_a_url_is_in_no_metric_and_no_error_even_if_the_hook_quotes_it():
    url = "http://me:private@127.0.0.1:PORT/sync?code=private-key#private"
    async with hook(reply(body=b"Cannot POST /sync?code=private-key", code=404), url=url) as (call, _):
        with pytest.raises(
            HookFailed, match=r"\d/sync answered 404, not 200: Cannot POST /sync\?\(hidden\)$"
        ):
            await call()
        labels = {sample.labels.get("url") for family in REGISTRY.collect() for sample in family.samples}
    [label] = labels - {None}
    assert re.fullmatch(r"http://127.0.0.1:\d+/sync", label)
