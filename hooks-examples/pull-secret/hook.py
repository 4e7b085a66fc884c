"""Copies a pull secret into each labelled namespace, and has its default ServiceAccount use it."""

import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Fixed here, and never taken from the namespace: whoever could name the source could read any Secret.
SOURCE_NAMESPACE, NAME = "pull-secret", "registry"


def customize(request: dict) -> dict:
    namespace = request["parent"]["metadata"]["name"]
    source = {"apiVersion": "v1", "resource": "secrets", "namespace": SOURCE_NAMESPACE, "names": [NAME]}
    account = {
        "apiVersion": "v1",
        "resource": "serviceaccounts",
        "namespace": namespace,
        "names": ["default"],
    }
    return {"relatedResources": [source, account]}


def sync(request: dict) -> dict:
    namespace, related = request["object"]["metadata"]["name"], request["related"]
    source = related["Secret.v1"].get(f"{SOURCE_NAMESPACE}/{NAME}")
    if source is None:
        # The source may only be in the middle of a rotation, so what is there stays.
        return {"skipChildren": True}
    metadata = {"name": NAME, "namespace": namespace}
    copy = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": metadata,
        "type": source["type"],
        "data": source["data"],
    }
    patch = {
        "apiVersion": "v1",
        "kind": "ServiceAccount",
        "metadata": {"name": "default", "namespace": namespace},
        "imagePullSecrets": [{"name": NAME}],
    }
    # A new namespace gets its account a moment later, which brings the next sync.
    return {"attachments": [copy], "patches": [patch] if related["ServiceAccount.v1"] else []}


def finalize(_: dict) -> dict:
    """A namespace that loses its label loses the copy. The patch would go even without this hook."""
    return {"attachments": [], "finalized": True}


HOOKS = {"/customize": customize, "/sync": sync, "/finalize": finalize}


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
