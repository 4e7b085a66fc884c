"""Says what is still under way in the cluster, from a listing and from the daemon's own word."""

from collections import Counter
from collections.abc import Iterator

from metacontroller.daemon.activity import Activity
from metacontroller.dev import stand_ins
from metacontroller.dev.admin import Listing
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import NAMESPACES, PODS, SECRETS, CachedObject, Resource, dig, group_of
from metacontroller.model.status import condition_of
from metacontroller.plan.types import CONTROLLER_RESOURCES

DEPLOYMENTS = Resource("apps/v1", "deployments", "Deployment", True, True)
REPLICA_SETS = Resource("apps/v1", "replicasets", "ReplicaSet", True, True)
STATEFUL_SETS = Resource("apps/v1", "statefulsets", "StatefulSet", True, True)
DAEMON_SETS = Resource("apps/v1", "daemonsets", "DaemonSet", True, True)
_WORKLOADS = (DEPLOYMENTS, REPLICA_SETS, STATEFUL_SETS, DAEMON_SETS)
RESOURCES = (*CONTROLLER_RESOURCES, *_WORKLOADS, *stand_ins.RESOURCES, SECRETS)
"""What every listing must have, besides all that the daemon watches."""
_FINALIZERS_OF_KUBERNETES = {
    *("foregroundDeletion", "orphan"),
    *("kubernetes.io/pvc-protection", "batch.kubernetes.io/job-tracking"),
}


def of_daemon(activity: Activity, listing: Listing) -> Iterator[str]:
    """What the daemon has yet to see or to do. `listing` must have been true when it gave `activity`."""
    runners = {each.uid: each for each in activity.controllers}
    for resource in CONTROLLER_RESOURCES:
        for obj in listing[resource]:
            name = resource.describe(obj.key)
            runner = runners.pop(obj.uid, None)
            if runner is None or runner.generation != obj.generation:
                yield f"{name} has not started"
            elif runner.state not in ("Running", "Suspended"):
                ready = condition_of(obj.decode().get("status"), "Ready")
                yield f"{name} is not ready: {dig(ready, 'message') or runner.state}"
            elif runner.busy:
                yield f"{name} is still syncing"
    if runners:
        yield "a deleted controller has not stopped"
    for watch in activity.watches:
        listed = listing[watch.resource]
        # A missed creation or update shows in the version, and a missed deletion in the count.
        newest = max((int(obj.version) for obj in listed), default=0)
        if watch.version < newest or watch.objects != len(listed):
            yield f"metacontroller has not seen the last change to {watch.resource}"


def of_kubernetes(listing: Listing) -> Iterator[str]:
    """What kube-controller-manager is sure to act on."""
    for resource in _WORKLOADS:
        for obj in listing[resource]:
            observed = dig(obj.decode(), "status", "observedGeneration") or 0
            if observed < obj.generation and not obj.terminating:
                yield f"Kubernetes has not acted on {resource.describe(obj.key)}"
    for namespace in listing[NAMESPACES]:
        if namespace.terminating:
            yield f"Namespace {namespace.name} is being deleted"
    kinds = {(resource.group, resource.kind) for resource in listing}
    present = {obj.uid for listed in listing.values() for obj in listed}
    for resource, listed in listing.items():
        for obj in listed:
            owners = obj.decode()["metadata"].get("ownerReferences") or ()
            gone = [
                owner
                for owner in owners
                if (group_of(owner["apiVersion"]), owner["kind"]) in kinds and owner["uid"] not in present
            ]
            if gone and not obj.terminating:
                yield f"the garbage collector has not got to {resource.describe(obj.key)}"


def unfinished(listing: Listing) -> Iterator[str]:
    """What kube-controller-manager has not completed, and never will if a step has got in its way."""
    ready_pods = Counter(
        pod.controller_ref.uid for pod in listing[PODS] if pod.controller_ref and _ready(pod)
    )
    for resource in (DEPLOYMENTS, REPLICA_SETS, STATEFUL_SETS):
        for obj in listing[resource]:
            body = obj.decode()
            has_pods = resource == DEPLOYMENTS or ready_pods[obj.uid] == body["spec"]["replicas"]
            if not (has_pods and _rolled_out(body)):
                yield f"{resource.describe(obj.key)} is rolling out"
    for job in listing[stand_ins.JOBS]:
        body = job.decode()
        status = body.get("status")
        if not (stand_ins.job_outcome(status) or dig(status, "active") or body["spec"].get("suspend")):
            yield f"{stand_ins.JOBS.describe(job.key)} has not started"
    for resource, listed in listing.items():
        for obj in listed:
            if obj.terminating and _FINALIZERS_OF_KUBERNETES.intersection(obj.finalizers):
                yield f"{resource.describe(obj.key)} is being deleted"


def _ready(pod: CachedObject) -> bool:
    condition = condition_of(pod.decode().get("status"), "Ready")
    return bool(dig(condition, "status") == "True")


def _rolled_out(workload: Object) -> bool:
    counts = ["replicas", "readyReplicas"]
    if workload["kind"] != REPLICA_SETS.kind:
        counts.append("updatedReplicas")
    return all((dig(workload, "status", count) or 0) == workload["spec"]["replicas"] for count in counts)
