"""An HTTPS relay in front of the API server that can be slow, silent or rude."""

import http.client
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.rig.cluster import Cluster

FORWARDED = ("Authorization", "Accept", "Content-Type", "User-Agent")
EXPIRED = b'{"type":"ERROR","object":{"kind":"Status","message":"too old","reason":"Expired","code":410}}\n'


class Relay(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cluster.folder / "server.crt", cluster.folder / "server.key")
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.cluster = cluster
        self.trust = ssl.create_default_context(cafile=cluster.api.ca)
        self.kubeconfig = cluster.kubeconfig("manager", f"https://127.0.0.1:{self.server_port}")
        self.watch_delay = 0.0  # seconds by which each watch event is held back
        self.silent_before = 0.0  # watches opened before this time deliver nothing, and never end
        self.cut_before = 0.0  # watches opened before this time break in the middle of an event
        self.refuse: Callable[[str, str], int | None] = lambda method, path: None
        self.lose_reply: Callable[[str, str], bool] = lambda method, path: False
        self.expire: Callable[[str], bool] = lambda path: False  # ends a watch as the server does, with 410
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.closed.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        pass  # clients hang up all the time here


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self) -> None:
        relay = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if code := relay.refuse(self.command, self.path):
            self.answer(code, "text/plain", b"refused by the relay", **{"Retry-After": "1"})
            return
        if relay.expire(self.path):
            self.answer(200, "application/json", EXPIRED)
            return
        headers = {name: self.headers[name] for name in FORWARDED if name in self.headers}
        with closing(
            http.client.HTTPSConnection("127.0.0.1", relay.cluster.port, context=relay.trust)
        ) as server:
            server.request(self.command, self.path, body, headers)
            reply = server.getresponse()
            if relay.lose_reply(self.command, self.path):
                self.close_connection = True
            elif reply.status == 200 and any(flag in self.path.lower() for flag in ("watch=true", "watch=1")):
                self.stream(reply)
            else:
                self.answer(reply.status, reply.getheader("Content-Type", "text/plain"), reply.read())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def answer(self, code: int, content_type: str, body: bytes, **headers: str) -> None:
        self.send_response(code)
        for name, value in {
            "Content-Type": content_type,
            "Content-Length": str(len(body)),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def stream(self, reply: http.client.HTTPResponse) -> None:
        relay, opened = self.server, time.monotonic()
        self.close_connection = True
        self.send_response(200)
        self.send_header("Content-Type", reply.getheader("Content-Type"))
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        with suppress(OSError, http.client.HTTPException):
            while (data := reply.read1()) and opened >= relay.silent_before:
                time.sleep(relay.watch_delay)
                chunk = b"%x\r\n%s\r\n" % (len(data), data)
                if opened < relay.cut_before:
                    self.wfile.write(chunk[: len(chunk) // 2])
                    return
                self.wfile.write(chunk)
            if opened < relay.silent_before:
                relay.closed.wait()
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_: object) -> None:
        pass
