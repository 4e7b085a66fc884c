"""Gives each App a Deployment and a Service."""

from typing import TypedDict

from server import Object, serve


class Request(TypedDict):
    parent: Object
    children: dict[str, dict[str, Object]]  # Those that exist, by "Kind.apiVersion" and then by name.


class Reply(TypedDict):
    children: list[Object]  # All that should exist. Any other child is deleted.
    status: Object


def sync(request: Request) -> Reply:
    """Say what one App should have. This is called whenever it or one of its children changes."""
    name = request["parent"]["metadata"]["name"]
    spec = request["parent"]["spec"]
    labels = {"example.com/app": name}
    container = {"name": "app", "image": spec["image"], "ports": [{"containerPort": spec["port"]}]}
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {
            "replicas": spec["replicas"],
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    }
    service = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name},
        "spec": {"selector": labels, "ports": [{"port": 80, "targetPort": spec["port"]}]},
    }
    observed = request["children"]["Deployment.apps/v1"].get(name, {})
    ready = observed.get("status", {}).get("readyReplicas", 0)
    return {"children": [deployment, service], "status": {"readyReplicas": ready}}


if __name__ == "__main__":
    serve({"/sync": sync})
