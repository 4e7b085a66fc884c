"""Reads one parent's children, and leaves it to the daemon's ownership rules to say which are its own."""

import asyncio
from collections.abc import Iterable
from itertools import chain

from metacontroller.explain.facts import Child, Found
from metacontroller.explain.reads import Reads
from metacontroller.model import names
from metacontroller.model.errors import SyncError
from metacontroller.model.objects import PODS, CachedObject, Key, Resource, dig
from metacontroller.model.rules import ChildRule
from metacontroller.model.schema import validate
from metacontroller.model.selectors import LabelSelector, Selector
from metacontroller.plan.ownership import abandoned, claims
from metacontroller.plan.ownership.claims import Ownership
from metacontroller.plan.ownership.owner import Owner
from metacontroller.plan.spec import Spec

_WORKLOADS = {"Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps", "Job.batch"}
_MOST_WORKLOADS_OPENED = 10


async def read_children(reads: Reads, spec: Spec, owner: Owner) -> list[Child]:
    """The children of every declared kind that may be read."""
    rules = spec.resources.children.items()
    groups = await asyncio.gather(*(_of_kind(reads, owner, resource, rule) for resource, rule in rules))
    return [child for group in groups for child in group]


async def read_abandoned(
    reads: Reads, former: Iterable[Resource], owner: Owner
) -> dict[Resource, list[CachedObject]]:
    """The children of the kinds that have left the controller's rules."""
    found = {}
    home = owner.parent.namespace
    for resource in former:
        by_key: dict[Key, CachedObject] = {}
        with reads.optional(f"{resource}, which have left the controller's rules"):
            if resource.namespaced or not home:
                by_key |= {obj.key: obj for obj in await reads.picked(resource, home, owner.holds)}
            if owner.outside_finalizer in owner.parent.finalizers:
                tracked = await reads.labelled(
                    resource, "", Selector.of({names.PARENT_UID: owner.parent.uid})
                )
                by_key |= {obj.key: obj for obj in tracked}
        if children := abandoned.among(owner, resource, by_key.values()):
            found[resource] = children
    return found


async def with_unready_pods(reads: Reads, children: list[Child]) -> list[Child]:
    """The same children, the first few unready workloads with their Pods, which usually show the cause."""
    workloads = [each.found for each in children if each.found.resource.group_kind in _WORKLOADS]
    unready = [each for each in workloads if not each.readiness.is_ready][:_MOST_WORKLOADS_OPENED]
    pods = await asyncio.gather(*(_unready_pods(reads, each) for each in unready))
    by_uid = {workload.obj.uid: found for workload, found in zip(unready, pods, strict=True)}
    return [each._replace(pods=by_uid.get(each.found.obj.uid, ())) for each in children]


async def _of_kind(reads: Reads, owner: Owner, resource: Resource, rule: ChildRule) -> list[Child]:
    home = owner.parent.namespace
    selector = owner.child_selector.selector
    found: list[CachedObject] = []

    def is_related(obj: CachedObject) -> bool:
        return claims.classify(owner, rule, obj) is not Ownership.OTHERS

    if resource.namespaced or not home:
        with reads.optional(f"{resource} {f'in {home}' if home else 'across the cluster'}"):
            if selector:
                found += await reads.labelled(resource, home, selector)
            else:
                found += await reads.picked(resource, home, is_related)
    is_elsewhere = bool(rule.outside) or (not resource.namespaced and owner.tracks_by_label(rule, ""))
    if is_elsewhere or rule.retained:
        # These are the parent's by their tracking label, whatever the selector says.
        namespace = "" if is_elsewhere else home
        with reads.optional(f"{resource} {f'in {namespace}' if namespace else 'across the cluster'}"):
            found += await reads.labelled(
                resource, namespace, Selector.of({names.PARENT_UID: owner.parent.uid})
            )
    by_key = {obj.key: obj for obj in found if is_related(obj)}
    ours, candidates = claims.sort_out(owner, resource, rule, by_key.values(), ())
    children = [Child(Found(resource, obj), rule, Ownership.OURS) for obj in ours]
    for candidate in chain(*claims.split_bystanders(owner, candidates)):
        children.append(Child(Found(resource, candidate.obj), rule, candidate.ownership))
    return sorted(children, key=lambda child: child.found.obj.key)


async def _unready_pods(reads: Reads, workload: Found) -> list[Found]:
    written = dig(workload.obj.decode(), "spec", "selector") or {}
    selector = validate(LabelSelector, written, SyncError).compiled()
    pods: list[Found] = []
    if selector.requirements:
        with reads.optional(f"{PODS} in {workload.obj.namespace}"):
            pods += [Found(PODS, obj) for obj in await reads.labelled(PODS, workload.obj.namespace, selector)]
    return [pod for pod in pods if not pod.readiness.is_ready]
