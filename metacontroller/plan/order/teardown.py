"""Deletes children in reverse order. It goes by the stored annotations, so it needs no memory and no hook."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from metacontroller.model import names
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.plan.order.dependencies import Directory, describe_cycle, find_cycle, references
from metacontroller.plan.order.waiting import Waiting
from metacontroller.plan.ownership.deletion import Deletion
from metacontroller.plan.problems import Problem


class Dependent(NamedTuple):
    """A child that exists, or is about to, and that depends on others."""

    name: str
    namespace: str
    depends_on: str
    uid: str = ""


class Teardown(NamedTuple):
    """Which deletions may be made now."""

    due: Sequence[Deletion]
    waiting: Sequence[Waiting] = ()
    problems: Sequence[Problem] = ()
    put_off: frozenset[str] = frozenset()
    """The UIDs of those that wait."""


def stored_dependents(children: Iterable[tuple[Resource, CachedObject]]) -> list[Dependent]:
    """Those of these children that have a depends-on annotation."""
    return [
        Dependent(resource.describe(obj.key), obj.namespace, depends_on, obj.uid)
        for resource, obj in children
        if (depends_on := obj.our_annotations.get(names.DEPENDS_ON))
    ]


def in_reverse_order(
    unwanted: Sequence[Deletion], dependents: Sequence[Dependent], parent_namespace: str
) -> Teardown:
    """Put off the deletion of each child for as long as another depends on it, even a terminating one."""
    if not dependents:
        return Teardown(unwanted)
    # A retained child is not deleted anyway, and a terminating one is past waiting.
    deletable = [
        each for each in unwanted if not each.obj.terminating and not (each.rule and each.rule.retained)
    ]
    directory = Directory(
        (((each.resource.group_kind, each.obj.key), each.obj.uid) for each in deletable), parent_namespace
    )
    needed_by: dict[str, list[Dependent]] = {}
    for dependent in dependents:
        for reference in references(dependent.depends_on):
            for uid in directory.find(reference, dependent.namespace):
                if uid != dependent.uid:
                    needed_by.setdefault(uid, []).append(dependent)

    due = [each for each in unwanted if each.obj.uid not in needed_by]
    blocked = {each.obj.uid: each for each in unwanted if each.obj.uid in needed_by}
    waiting = []
    for uid, deletion in blocked.items():
        first = needed_by[uid][0]
        why = f"{first.name}, which still depends on it"
        waiting.append(Waiting(str(deletion), "delete", why, is_next=first.uid not in blocked))
    cycle = find_cycle({uid: [each.uid for each in needed_by[uid]] for uid in blocked})
    if not cycle:
        return Teardown(due, waiting, put_off=frozenset(blocked))
    circle = describe_cycle([str(blocked[uid]) for uid in reversed(cycle)])
    message = f"the stored {names.DEPENDS_ON} annotations form a cycle, so these stay: {circle}; remove one"
    return Teardown(due, waiting, [Problem("ChildKept", message, failing=False)], frozenset(blocked))
