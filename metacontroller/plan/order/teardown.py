"""Deletes children in reverse order. It goes by the stored annotations, so it needs no memory and no hook.

Applies order and readiness to all the planned children of one sync.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from metacontroller.model import names
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.model.reports import Reason, Wait, WaitReason
from metacontroller.plan.children.planner import ChildPlan, ChildPlanner
from metacontroller.plan.core.deletion import Deletion
from metacontroller.plan.core.plan import NOTHING_TO_DO, Plan
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.snapshot import Snapshot
from metacontroller.plan.order import teardown
from metacontroller.plan.order.dependencies import Directory, describe_cycle, find_cycle, references


class Dependent(NamedTuple):
    """A child that exists, or is about to, and that depends on others."""

    name: str
    namespace: str
    depends_on: str
    uid: str = ""


class Teardown(NamedTuple):
    """Which deletions may be made now."""

    due: Sequence[Deletion]
    later: Sequence[Deletion] = ()
    """The deletions that wait for their dependents."""
    plan: Plan = NOTHING_TO_DO
    """What there is to report about them. It has no stages."""


def stored_dependents(children: Iterable[tuple[Resource, CachedObject]]) -> list[Dependent]:
    """Those of these children that have a depends-on annotation."""
    return [
        Dependent(resource.describe(obj.key), obj.namespace, depends_on, obj.uid)
        for resource, obj in children
        if (depends_on := obj.our_annotations.get(names.DEPENDS_ON))
    ]


def in_reverse_order(
    unwanted: Sequence[Deletion], dependents: Sequence[Dependent], snapshot: Snapshot
) -> Teardown:
    """Defer the deletion of each child for as long as another depends on it, even a terminating one."""
    if not dependents:
        return Teardown(unwanted)
    # A retained child is not deleted anyway, and a terminating one is past waiting.
    deletable = {
        each.obj.uid
        for each in unwanted
        if not each.obj.terminating and not (each.rule and each.rule.retained)
    }
    uids = (
        ((resource.group_kind, obj.key), obj.uid)
        for resource, objects in snapshot.children.items()
        for obj in objects
    )
    directory = Directory(uids, snapshot.parent.namespace)
    needed_by: dict[str, list[Dependent]] = {}
    for dependent in dependents:
        for reference in references(dependent.depends_on):
            for uid in directory.find(reference, dependent.namespace):
                if uid in deletable and uid != dependent.uid:
                    needed_by.setdefault(uid, []).append(dependent)

    due = [each for each in unwanted if each.obj.uid not in needed_by]
    blocked = {each.obj.uid: each for each in unwanted if each.obj.uid in needed_by}
    waiting = []
    for uid, deletion in blocked.items():
        first = needed_by[uid][0]
        waiting.append(
            Wait(
                child=str(deletion),
                action="delete",
                dependency=first.name,
                reason=WaitReason.DEPENDENT,
                why="still depends on it",
                is_next=first.uid not in blocked,
            )
        )
    problems = []
    if cycle := find_cycle({uid: [each.uid for each in needed_by[uid]] for uid in blocked}):
        circle = describe_cycle([str(blocked[uid]) for uid in reversed(cycle)])
        message = (
            f"the stored {names.DEPENDS_ON} annotations form a cycle, so these stay: {circle}; remove one"
        )
        problems.append(Problem(Reason.CHILD_KEPT, message, failing=False))
    return Teardown(due, list(blocked.values()), Plan(waits=waiting, problems=problems))


def is_used(snapshot: Snapshot) -> bool:
    """Whether any of the parent's children depends on another, or has just ceased to."""
    objects = chain.from_iterable(snapshot.children.values())
    return bool(snapshot.decisions.deferred) or any(
        names.DEPENDS_ON in obj.our_annotations for obj in objects
    )


def plan_teardown(
    planner: ChildPlanner, plans: Sequence[ChildPlan], unwanted: Sequence[Deletion], hidden: frozenset[str]
) -> Teardown:
    """The unwanted children in reverse order."""
    if not unwanted:
        return Teardown(())
    snapshot = planner.snapshot
    observed = [(resource, obj) for resource, obj in planner.observed.values() if obj.uid not in hidden]
    if snapshot.parent.terminating:
        # We never delete a kind that another controller shares, so waiting for it would never end.
        observed = [(resource, obj) for resource, obj in observed if not snapshot.owner.sharing(resource)]
    dependents = teardown.stored_dependents(observed)
    # A child that is made anew on an older revision needs what that revision gave it.
    dependents += [
        Dependent(str(plan.desired), plan.desired.namespace, plan.desired.depends_on)
        for plan in plans
        if plan.desired.depends_on and (plan.writes or plan.waiting)
    ]
    return teardown.in_reverse_order(unwanted, dependents, snapshot)


def deferred_uids(snapshot: Snapshot, removal: Teardown) -> frozenset[str]:
    """The unwanted children that have had to wait for a dependent, now or earlier, and are not gone yet."""
    earlier = snapshot.decisions.deferred.intersection(deletion.obj.uid for deletion in removal.due)
    return earlier.union(deletion.obj.uid for deletion in removal.later)


def judged_by_hook(planner: ChildPlanner, plans: Sequence[ChildPlan]) -> frozenset[str]:
    """The UIDs of the children whose readiness the hook has stated itself."""
    judged = (planner.live(plan.desired) for plan in plans if plan.desired.verdict is not None)
    return frozenset(obj.uid for obj in judged if obj)


def awaits_unwatched(plans: Sequence[ChildPlan]) -> bool:
    """Whether a child may be waiting for one that is being created, of which no watch will tell."""
    return any(each.is_unwatched and each.writes for each in plans) and any(each.waiting for each in plans)
