"""Simulates what the local cluster lacks: the kubelet, a volume provisioner and default ServiceAccounts."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from metacontroller.dev.admin import AdminClient, ControlPlaneError, Listing
from metacontroller.kube import requests
from metacontroller.kube.requests import Request
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import NAMESPACES, PODS, CachedObject, Resource, dig
from metacontroller.model.status import condition_of

ACCOUNTS = Resource("v1", "serviceaccounts", "ServiceAccount", True)
CLAIMS = Resource("v1", "persistentvolumeclaims", "PersistentVolumeClaim", True, True)
JOBS = Resource("batch/v1", "jobs", "Job", True, True)
RESOURCES = (NAMESPACES, ACCOUNTS, CLAIMS, JOBS, PODS)
"""The resources that the listing passed to `act` must include."""
STORAGE_CLASS = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": "kubernetes.io/no-provisioner",
    "allowVolumeExpansion": True,
}
_JOB_RUNS_FOR = timedelta(seconds=2)
_POD_CONDITIONS = ("PodScheduled", "Initialized", "ContainersReady", "Ready")


def act(admin: AdminClient, listing: Listing, now: str, *, finish_jobs: bool) -> bool:
    """Make the writes that a real cluster would have made by now. Returns whether there were any.

    Unless `finish_jobs` is set, a Job's Pods keep running until someone else marks the Job Complete or
    Failed.
    """
    writes = [
        *_default_accounts(listing),
        *_claim_bindings(listing),
        *_pod_changes(listing, now, finish_jobs),
    ]
    for write in writes:
        # A write fails if the object changed after it was listed. The next call will try again.
        with suppress(ControlPlaneError):
            admin.send(write)
    return bool(writes)


def job_outcome(status: Object | None) -> str | None:
    """Return "Complete" or "Failed" if a Job's status says that it has ended, and otherwise None."""
    for outcome in ("Complete", "Failed"):
        if dig(condition_of(status, outcome), "status") == "True":
            return outcome
    return None


def _default_accounts(listing: Listing) -> Iterator[Request]:
    present = {account.namespace for account in listing[ACCOUNTS] if account.name == "default"}
    for namespace in listing[NAMESPACES]:
        if namespace.name not in present and not namespace.terminating:
            key = namespace.name, "default"
            yield requests.write("create", ACCOUNTS, key, {"metadata": {"name": "default"}})


def _claim_bindings(listing: Listing) -> Iterator[Request]:
    for claim in listing[CLAIMS]:
        body = claim.decode()
        spec = body["spec"]
        capacity = {"storage": spec["resources"]["requests"]["storage"]}
        if not spec.get("volumeName"):
            yield requests.write("patch", CLAIMS, claim.key, {"spec": {"volumeName": f"pvc-{claim.uid}"}})
        if dig(body, "status", "capacity") != capacity:
            status = {"phase": "Bound", "accessModes": spec["accessModes"], "capacity": capacity}
            yield _set_status(CLAIMS, claim, status)


def _pod_changes(listing: Listing, now: str, finish_jobs: bool) -> Iterator[Request]:
    """Yield the writes that start pending Pods and end the Pods of finished Jobs.

    A Pod is marked ready only once, so that a user can make it unready again.
    """
    outcomes = {job.uid: job_outcome(job.decode().get("status")) for job in listing[JOBS]}
    for pod in listing[PODS]:
        body = pod.decode()
        phase = dig(body, "status", "phase")
        owner = pod.controller_ref.uid if pod.controller_ref else ""
        if phase == "Pending":
            yield _set_status(PODS, pod, _running_status(body, now))
        elif phase == "Running" and owner in outcomes:
            outcome = outcomes[owner]
            if outcome or (finish_jobs and _has_run(body, now)):
                yield _set_status(PODS, pod, _ended_status(body, now, failed=outcome == "Failed"))


def _has_run(pod: Object, now: str) -> bool:
    started = datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
    return datetime.fromisoformat(now) - started >= _JOB_RUNS_FOR


def _running_status(pod: Object, now: str) -> Object:
    state = {"running": {"startedAt": now}}
    return {"phase": "Running", "startTime": now, **_container_status(pod, now, state, ready=True)}


def _ended_status(pod: Object, now: str, *, failed: bool) -> Object:
    state = {"terminated": {"exitCode": 1 if failed else 0, "finishedAt": now}}
    return {"phase": "Failed" if failed else "Succeeded", **_container_status(pod, now, state, ready=False)}


def _container_status(pod: Object, now: str, state: Object, *, ready: bool) -> Object:
    conditions = [
        {"type": name, "status": str(ready) if "Ready" in name else "True", "lastTransitionTime": now}
        for name in _POD_CONDITIONS
    ]
    common = {"ready": ready, "restartCount": 0, "imageID": "", "state": state}
    statuses = [
        {"name": container["name"], "image": container["image"], **common}
        for container in pod["spec"]["containers"]
    ]
    return {"conditions": conditions, "containerStatuses": statuses}


def _set_status(resource: Resource, obj: CachedObject, status: Object) -> Request:
    patch = {"metadata": {"resourceVersion": obj.version}, "status": status}
    return requests.write("patch", resource, obj.key, patch, subresource="status")
