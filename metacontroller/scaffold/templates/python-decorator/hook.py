"""Gives each Deployment that asks for it a PodDisruptionBudget."""

from typing import TypedDict

from server import Object, serve


class Request(TypedDict):
    object: Object
    attachments: dict[str, dict[str, Object]]  # Those that exist, by "Kind.apiVersion" and then by name.


class Reply(TypedDict):
    attachments: list[Object]  # All that should exist. Any other attachment is deleted.


def sync(request: Request) -> Reply:
    """Say what one Deployment should have. This is called whenever it or an attachment changes."""
    deployment = request["object"]
    if deployment["metadata"]["annotations"]["example.com/protect"] != "true":
        return {"attachments": []}
    budget = {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": deployment["metadata"]["name"]},
        "spec": {"maxUnavailable": 1, "selector": deployment["spec"]["selector"]},
    }
    return {"attachments": [budget]}


if __name__ == "__main__":
    serve({"/sync": sync})
