"""A Website is one page, served by nginx behind a Service."""

import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def sync(request: dict) -> dict:
    name, spec = request["parent"]["metadata"]["name"], request["parent"]["spec"]
    labels = {"example.com/website": name}
    container = {
        "name": "nginx",
        "image": "nginx:1.28-alpine",
        "volumeMounts": [{"name": "page", "mountPath": "/usr/share/nginx/html"}],
    }
    pod = {"containers": [container], "volumes": [{"name": "page", "configMap": {"name": name}}]}
    children = [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name},
            "data": {"index.html": spec["page"]},
        },
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": name},
            "spec": {
                "replicas": spec["replicas"],
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": pod},
            },
        },
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": name},
            "spec": {"selector": labels, "ports": [{"port": 80}]},
        },
    ]
    observed = request["children"]["Deployment.apps/v1"].get(name, {})
    return {"children": children, "status": {"ready": observed.get("status", {}).get("readyReplicas", 0)}}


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
