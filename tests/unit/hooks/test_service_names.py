"""The names by which a hook behind a `service` reference is looked up, verified and called."""

import asyncio
import socket
import ssl
from contextlib import closing

import trustme

from metacontroller.hooks import connections
from metacontroller.model.webhooks import Webhook
from metacontroller.runtime import metrics
from metacontroller.runtime.clock import Clock


async def test_only_the_lookup_uses_the_svc_name(monkeypatch):
    looked_up = []
    heads = []

    def getaddrinfo(host, port, *_):
        looked_up.append(host)
        return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", ("127.0.0.1", port))]

    async def serve(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
        writer.close()

    authority = trustme.CA()
    server_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("hook.shop").configure_cert(server_tls)
    client_tls = ssl.create_default_context()
    authority.configure_trust(client_tls)
    with (
        closing(await asyncio.start_server(serve, "127.0.0.1", 0, ssl=server_tls)) as server,
        closing(metrics.Series("CompositeController", "test")) as series,
    ):
        port = server.sockets[0].getsockname()[1]
        service = {"name": "hook", "namespace": "shop", "port": port, "protocol": "https"}
        webhook = Webhook(service=service, path="/sync")
        monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
        labels = (*series.controller, webhook.address)
        session = connections.open_session(series, metrics.HOOKS["sync"], labels, Clock(), webhook.dns_names)
        async with session, session.get(webhook.address, ssl=client_tls) as response:
            assert response.status == 204
    assert looked_up == ["hook.shop.svc"]
    assert b"Host: hook.shop:%d\r\n" % port in heads[0]
