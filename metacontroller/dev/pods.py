"""Stands in for the kubelet as far as a rollout can tell: new Pods become ready. No container runs."""

from datetime import UTC, datetime

from metacontroller.dev.control_plane import ControlPlane

_CONDITIONS = ("PodScheduled", "Initialized", "ContainersReady", "Ready")


def mark_new_pods_ready(plane: ControlPlane) -> None:
    """Each Pod is marked once, so that a user can make one unready to try a stuck rollout."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    conditions = [{"type": kind, "status": "True", "lastTransitionTime": now} for kind in _CONDITIONS]
    running = {"phase": "Running", "startTime": now, "conditions": conditions}
    started = {"ready": True, "restartCount": 0, "imageID": "", "state": {"running": {"startedAt": now}}}
    for pod in plane.request("GET", "/api/v1/pods?fieldSelector=status.phase=Pending")["items"]:
        path = "/api/v1/namespaces/{namespace}/pods/{name}/status".format_map(pod["metadata"])
        containers = [
            {"name": each["name"], "image": each["image"], **started} for each in pod["spec"]["containers"]
        ]
        plane.request(
            "PATCH", path, {"status": running | {"containerStatuses": containers}}, "merge-patch+json"
        )
