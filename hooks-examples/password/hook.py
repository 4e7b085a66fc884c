"""A Password is a Secret that is generated once and then kept."""

import json
import os
import secrets
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def sync(request: dict) -> dict:
    name, spec = request["parent"]["metadata"]["name"], request["parent"]["spec"]
    # The Secret is the only memory: every request after its creation includes it.
    stored = request["children"]["Secret.v1"].get(name, {}).get("data", {})
    data = {
        "username": encode(spec["username"]),
        "password": stored.get("password") or encode(secrets.token_urlsafe(24)),
    }
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data}
    return {"children": [secret], "status": {"ready": stored == data}}


def encode(text: str) -> str:
    return b64encode(text.encode()).decode()


HOOKS = {"/sync": sync}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = json.dumps(HOOKS[self.path](request)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_request(self, *_: object) -> None:
        """Metacontroller logs every call already."""


ThreadingHTTPServer((os.getenv("HOST", ""), int(os.getenv("PORT", "8080"))), Handler).serve_forever()
