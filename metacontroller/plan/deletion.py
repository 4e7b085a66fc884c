"""The one decision that every deletion passes through. When unsure, it deletes nothing and says why."""

from collections.abc import Container, Hashable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from metacontroller.model.errors import SyncError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import Entry, Resource, dig
from metacontroller.model.rules import ChildRule
from metacontroller.plan import applied
from metacontroller.plan.brake import Brake
from metacontroller.plan.desired import Desired
from metacontroller.plan.family import Family
from metacontroller.plan.paths import Path
from metacontroller.plan.writes import Problem, Write

_HOLD_DATA = {
    *("PersistentVolumeClaim", "PersistentVolume", "Namespace"),
    "CustomResourceDefinition.apiextensions.k8s.io",
}
_MADE_BY_OTHERS = {"PersistentVolumeClaim", "Secret"}


class Cause(Enum):
    UNWANTED = auto()
    CHANGED = auto()
    IMMUTABLE = auto()
    IMMUTABLE_KEEP_PODS = auto()
    BOOKKEEPING = auto()
    """An object of our own, such as a revision, that is no child."""


@dataclass(frozen=True, slots=True)
class Removal:
    """A wish to delete. Only `decide` turns one into a write."""

    resource: Resource
    entry: Entry
    rule: ChildRule | None
    cause: Cause
    reason: str
    paths: tuple[Path, ...] = ()
    replacement: Desired | None = None
    after: Object | None = None
    """The child with the changes made, to show them."""

    def __str__(self) -> str:
        return self.resource.describe(self.entry.key)


class Verdict(NamedTuple):
    allowed: list[tuple[Removal, Write]]
    held: list[Removal]
    problems: list[Problem]


class Limit(NamedTuple):
    brake: Brake
    parent: Hashable
    now: float


def decide(
    family: Family, removals: Iterable[Removal], returned: Container[str] = (), limit: Limit | None = None
) -> Verdict:
    """`returned` holds the UIDs of children that the hook is known to have returned before."""
    allowed, problems = [], []
    for removal in removals:
        if not family.holds(removal.entry) or removal.entry.terminating:
            continue
        if problem := _objection(family, removal, returned):
            problems.append(problem)
        else:
            allowed.append(removal)
    counted = [
        each for each in allowed if each.cause is not Cause.BOOKKEEPING and not family.parent.terminating
    ]
    if limit and not limit.brake.admit(
        limit.parent, {each.entry.uid: str(each) for each in counted}, limit.now
    ):
        return Verdict([], counted, problems)
    return Verdict([(removal, _write(removal)) for removal in allowed], [], problems)


def _objection(family: Family, removal: Removal, returned: Container[str]) -> Problem | None:
    if removal.rule and removal.rule.retained:
        if removal.cause is Cause.UNWANTED:
            return Problem(
                "ChildKept", f"{removal} is kept by deletionPolicy: Retain, though {removal.reason}", False
            )
        return Problem(
            "SyncError",
            f"cannot replace {removal}: {removal.reason}, but it has deletionPolicy: Retain;"
            " revert the change, or delete it yourself",
        )
    if removal.cause is Cause.IMMUTABLE and _holds_data(removal):
        return Problem(
            "SyncError",
            f"cannot update {removal}: {removal.reason}, and onImmutableChange: Recreate would destroy"
            " its data; revert the change, or delete it yourself",
        )
    if (
        removal.cause is Cause.UNWANTED
        and removal.resource.group_kind in _MADE_BY_OTHERS
        and not family.parent.terminating
        and removal.entry.uid not in returned
        and not _was_applied(family, removal.entry)
    ):
        return Problem(
            "ChildKept",
            f"{removal} is this parent's, but the hook has never returned it, so it is kept until the"
            " parent is deleted; if it belongs to something else, narrow the parent's selector",
            failing=False,
        )
    return None


def _holds_data(removal: Removal) -> bool:
    if removal.resource.group_kind == "StatefulSet.apps":
        policy = dig(removal.entry.decode(), "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
        return bool(policy == "Delete")
    return removal.resource.group_kind in _HOLD_DATA


def _was_applied(family: Family, entry: Entry) -> bool:
    try:
        last = applied.last_applied(entry.decode(), family.field_manager)
    except SyncError:
        return False
    # A copy of one of our children carries the annotation of the object that it was copied from.
    return last is not None and (last.body["metadata"].get("name") or entry.name) == entry.name


def _write(removal: Removal) -> Write:
    entry, replacement = removal.entry, removal.replacement
    options = {
        "propagationPolicy": "Orphan" if removal.cause is Cause.IMMUTABLE_KEEP_PODS else "Background",
        # With the version, a child that has just been orphaned or given away is safe.
        "preconditions": {"uid": entry.uid, "resourceVersion": entry.version},
    }
    return Write(
        "recreate" if replacement else "delete",
        "delete",
        removal.resource,
        entry.key,
        options,
        removal.reason,
        entry,
        removal.paths,
        removal.after,
    )
