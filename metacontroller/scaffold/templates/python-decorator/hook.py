"""Gives each Deployment that asks for it a PodDisruptionBudget."""

from typing import TypedDict

from server import Object, serve


class Request(TypedDict):
    object: Object
    attachments: dict[str, dict[str, Object]]  # Those that exist, by "Kind.apiVersion" and then by name.


class Reply(TypedDict):
    attachments: list[Object]  # All that should exist. Any other attachment is deleted.


class FinalReply(Reply):
    finalized: bool  # Whether the cleanup is done. Until it is, finalize is called again.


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


def finalize(request: Request) -> FinalReply:
    """Clean up. This is called in place of sync once a Deployment loses the annotation or is deleted."""
    return {"attachments": [], "finalized": not any(request["attachments"].values())}


if __name__ == "__main__":
    serve({"/sync": sync, "/finalize": finalize})
