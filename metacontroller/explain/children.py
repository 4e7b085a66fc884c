"""Lists a parent's children for display, with the Pods that explain why a workload is not ready."""

import asyncio

from metacontroller.explain.facts import Child, TypedObject
from metacontroller.explain.reads import Reads
from metacontroller.model.errors import SyncError
from metacontroller.model.objects import PODS, dig
from metacontroller.model.schema import validate
from metacontroller.model.selectors import LabelSelector
from metacontroller.plan.core.claims import Ownership
from metacontroller.plan.core.snapshot import Snapshot

_WORKLOADS = {"Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps", "Job.batch"}
_MAX_WORKLOADS_OPENED = 10


def children_in(snapshot: Snapshot) -> list[Child]:
    """A snapshot's children and the objects that the parent may adopt or release, by kind and name."""
    rules = snapshot.controller.resources.children
    children = [
        Child(TypedObject(resource, obj), rules[resource], Ownership.OURS)
        for resource, objects in snapshot.children.items()
        for obj in objects
    ]
    for resource, rule, obj, ownership in (*snapshot.candidates, *snapshot.bystanders):
        children.append(Child(TypedObject(resource, obj), rule, ownership))
    position = {resource: index for index, resource in enumerate(rules)}
    return sorted(children, key=lambda child: (position[child.typed.resource], child.typed.obj.key))


async def with_unready_pods(reads: Reads, children: list[Child]) -> list[Child]:
    """Attach their unready Pods to the first few unready workloads, because Pods usually show the cause."""
    workloads = [child.typed for child in children if child.typed.resource.group_kind in _WORKLOADS]
    unready = [workload for workload in workloads if not workload.readiness.is_ready][:_MAX_WORKLOADS_OPENED]
    pods = await asyncio.gather(*(_unready_pods(reads, workload) for workload in unready))
    by_uid = {workload.obj.uid: workload_pods for workload, workload_pods in zip(unready, pods, strict=True)}
    return [child._replace(pods=by_uid.get(child.typed.obj.uid, ())) for child in children]


async def _unready_pods(reads: Reads, workload: TypedObject) -> list[TypedObject]:
    raw_selector = dig(workload.obj.decode(), "spec", "selector") or {}
    selector = validate(LabelSelector, raw_selector, SyncError).compiled()
    pods: list[TypedObject] = []
    if selector.requirements:
        with reads.optional(f"{PODS} in {workload.obj.namespace}"):
            pods += [
                TypedObject(PODS, obj) for obj in await reads.labelled(PODS, workload.obj.namespace, selector)
            ]
    return [pod for pod in pods if not pod.readiness.is_ready]
