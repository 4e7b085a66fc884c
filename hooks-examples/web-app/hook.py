"""A WebApp is a database, a migration and an app. The hook says what should exist, and what needs what."""

import hashlib
import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def sync(request: dict) -> dict:
    name, spec = request["parent"]["metadata"]["name"], request["parent"]["spec"]
    db = f"{name}-db"
    # A Job runs once, so each image gets one of its own.
    migrate = f"{name}-migrate-{hashlib.sha256(spec['image'].encode()).hexdigest()[:8]}"
    password = {"secretKeyRef": {"name": spec["passwordSecret"], "key": "password"}}
    env = [{"name": "PGHOST", "value": db}, {"name": "PGPASSWORD", "valueFrom": password}]
    container = {"name": "app", "image": spec["image"], "env": env}
    children = [
        service(db, 5432),
        database(db, password),
        after(job(migrate, container), f"StatefulSet/{db}", f"Service/{db}"),
        after(app(name, container, spec["replicas"]), f"Job/{migrate}", f"StatefulSet/{db}"),
        service(name, 8080),
    ]
    return {"children": children}


def finalize(_: dict) -> dict:
    """Want nothing. The daemon deletes the children in reverse order, and then lets the parent go."""
    return {"children": [], "finalized": True}


def after(child: dict, *others: str) -> dict:
    child["metadata"]["annotations"] = {"metacontroller.k8s.io/depends-on": ", ".join(others)}
    return child


def database(name: str, password: dict) -> dict:
    container = {
        "name": "postgres",
        "image": "postgres:17",
        "env": [{"name": "POSTGRES_PASSWORD", "valueFrom": password}],
        "readinessProbe": {"exec": {"command": ["pg_isready", "--host=localhost"]}},
        "volumeMounts": [{"name": "data", "mountPath": "/var/lib/postgresql/data", "subPath": "data"}],
    }
    # The claim is the StatefulSet's and no child, so the data outlives the WebApp.
    storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = {"metadata": {"name": "data"}, "spec": storage}
    spec = {"serviceName": name, "volumeClaimTemplates": [claim], **pods(name, container)}
    return {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name}, "spec": spec}


def job(name: str, container: dict) -> dict:
    pod = {"restartPolicy": "Never", "containers": [container | {"args": ["migrate"]}]}
    spec = {"backoffLimit": 0, "template": {"spec": pod}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


def app(name: str, container: dict, replicas: int) -> dict:
    spec = {"replicas": replicas, **pods(name, container)}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def service(name: str, port: int) -> dict:
    spec = {"selector": {"example.com/part": name}, "ports": [{"port": port}]}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}


def pods(name: str, container: dict) -> dict:
    labels = {"example.com/part": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    return {"selector": {"matchLabels": labels}, "template": template}


HOOKS = {"/sync": sync, "/finalize": finalize}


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
