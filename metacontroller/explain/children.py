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
    return sorted(children, key=lambda child: (position[child.found.resource], child.found.obj.key))


async def with_unready_pods(reads: Reads, children: list[Child]) -> list[Child]:
    """The same children, the first few unready workloads with their Pods, which usually show the cause."""
    workloads = [each.found for each in children if each.found.resource.group_kind in _WORKLOADS]
    unready = [each for each in workloads if not each.readiness.is_ready][:_MAX_WORKLOADS_OPENED]
    pods = await asyncio.gather(*(_unready_pods(reads, each) for each in unready))
    by_uid = {workload.obj.uid: found for workload, found in zip(unready, pods, strict=True)}
    return [each._replace(pods=by_uid.get(each.found.obj.uid, ())) for each in children]


async def _unready_pods(reads: Reads, workload: TypedObject) -> list[TypedObject]:
    written = dig(workload.obj.decode(), "spec", "selector") or {}
    selector = validate(LabelSelector, written, SyncError).compiled()
    pods: list[TypedObject] = []
    if selector.requirements:
        with reads.optional(f"{PODS} in {workload.obj.namespace}"):
            pods += [
                TypedObject(PODS, obj) for obj in await reads.labelled(PODS, workload.obj.namespace, selector)
            ]
    return [pod for pod in pods if not pod.readiness.is_ready]
