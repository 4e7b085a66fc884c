"""A ConfigCopy keeps a copy of one ConfigMap in every namespace that has certain labels."""

import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def customize(request: dict) -> dict:
    """Name what sync needs to see. A change to any of it causes a sync."""
    spec = request["parent"]["spec"]
    source = {"namespace": spec["source"]["namespace"], "names": [spec["source"]["name"]]}
    targets = {"labelSelector": {"matchLabels": spec["namespaceLabels"]}}
    return {
        "relatedResources": [
            {"apiVersion": "v1", "resource": "configmaps", **source},
            {"apiVersion": "v1", "resource": "namespaces", **targets},
        ]
    }


def sync(request: dict) -> dict:
    where = request["parent"]["spec"]["source"]
    copies = request["children"]["ConfigMap.v1"]
    source = request["related"]["ConfigMap.v1"].get(f"{where['namespace']}/{where['name']}")
    if source is None:
        # Returning no children would delete the copies, which workloads may still mount.
        warning = {"type": "Warning", "reason": "SourceMissing", "message": "The copies stay as they are."}
        return {"children": list(copies.values()), "status": {"copies": len(copies)}, "events": [warning]}
    children = [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": where["name"], "namespace": name},
            "data": source.get("data", {}),
            "binaryData": source.get("binaryData", {}),
        }
        for name, namespace in request["related"]["Namespace.v1"].items()
        if name != where["namespace"] and "deletionTimestamp" not in namespace["metadata"]
    ]
    return {"children": children, "status": {"copies": len(copies)}}


HOOKS = {"/sync": sync, "/customize": customize}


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
