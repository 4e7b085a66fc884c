"""Stands in for the kubelet as far as a rollout can tell: new Pods become ready. No container runs."""

from metacontroller.dev.control_plane import ControlPlane
from metacontroller.kube import requests
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import PODS

_CONDITIONS = ("PodScheduled", "Initialized", "ContainersReady", "Ready")


def mark_new_pods_ready(plane: ControlPlane) -> None:
    """Mark each pending Pod as ready. That happens once, so a user can make one unready again."""
    for pod in plane.admin.objects(PODS, fieldSelector="status.phase=Pending"):
        key = pod["metadata"]["namespace"], pod["metadata"]["name"]
        patch = {"status": _ready_status(pod, plane.clock.timestamp())}
        plane.admin.send(requests.write("patch", PODS, key, patch, subresource="status"))


def _ready_status(pod: Object, now: str) -> Object:
    started = {"ready": True, "restartCount": 0, "imageID": "", "state": {"running": {"startedAt": now}}}
    return {
        "phase": "Running",
        "startTime": now,
        "conditions": [{"type": kind, "status": "True", "lastTransitionTime": now} for kind in _CONDITIONS],
        "containerStatuses": [
            {"name": each["name"], "image": each["image"], **started} for each in pod["spec"]["containers"]
        ],
    }
