"""The one decision that every deletion passes through. When unsure, it deletes nothing and says why."""

from collections.abc import Container, Hashable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from metacontroller.model.errors import SyncError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource, dig
from metacontroller.model.rules import ChildRule
from metacontroller.plan.apply import applied
from metacontroller.plan.apply.desired import Desired
from metacontroller.plan.ownership.limiter import DeletionLimiter
from metacontroller.plan.ownership.owner import Owner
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
class Deletion:
    """A wish to delete. Only `decide` turns one into a write."""

    resource: Resource
    obj: CachedObject
    rule: ChildRule | None
    cause: Cause
    reason: str
    paths: tuple[Path, ...] = ()
    replacement: Desired | None = None
    after: Object | None = None
    """The child with the changes made, to show them."""

    def __str__(self) -> str:
        return self.resource.describe(self.obj.key)


class Verdict(NamedTuple):
    allowed: list[tuple[Deletion, Write]]
    held: list[Deletion]
    problems: list[Problem]


class Limit(NamedTuple):
    limiter: DeletionLimiter
    parent: Hashable
    now: float


def decide(
    owner: Owner, removals: Iterable[Deletion], returned: Container[str] = (), limit: Limit | None = None
) -> Verdict:
    """`returned` holds the UIDs of children that the hook is known to have returned before."""
    allowed, problems = [], []
    for removal in removals:
        if not owner.holds(removal.obj) or removal.obj.terminating:
            continue
        if problem := _objection(owner, removal, returned):
            problems.append(problem)
        else:
            allowed.append(removal)
    counted = [
        each for each in allowed if each.cause is not Cause.BOOKKEEPING and not owner.parent.terminating
    ]
    if limit and not limit.limiter.admit(
        limit.parent, {each.obj.uid: str(each) for each in counted}, limit.now
    ):
        return Verdict([], counted, problems)
    return Verdict([(removal, _write(removal)) for removal in allowed], [], problems)


def _objection(owner: Owner, removal: Deletion, returned: Container[str]) -> Problem | None:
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
        and not owner.parent.terminating
        and removal.obj.uid not in returned
        and not _was_applied(owner, removal.obj)
    ):
        return Problem(
            "ChildKept",
            f"{removal} is this parent's, but the hook has never returned it, so it is kept until the"
            " parent is deleted; if it belongs to something else, narrow the parent's selector",
            failing=False,
        )
    return None


def _holds_data(removal: Deletion) -> bool:
    if removal.resource.group_kind == "StatefulSet.apps":
        policy = dig(removal.obj.decode(), "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
        return bool(policy == "Delete")
    return removal.resource.group_kind in _HOLD_DATA


def _was_applied(owner: Owner, obj: CachedObject) -> bool:
    try:
        last = applied.last_applied(obj.decode(), owner.field_manager)
    except SyncError:
        return False
    # A copy of one of our children carries the annotation of the object that it was copied from.
    return last is not None and (last.body["metadata"].get("name") or obj.name) == obj.name


def _write(removal: Deletion) -> Write:
    obj, replacement = removal.obj, removal.replacement
    options = {
        "propagationPolicy": "Orphan" if removal.cause is Cause.IMMUTABLE_KEEP_PODS else "Background",
        # With the version, a child that has just been orphaned or given away is safe.
        "preconditions": {"uid": obj.uid, "resourceVersion": obj.version},
    }
    return Write(
        "recreate" if replacement else "delete",
        "delete",
        removal.resource,
        obj.key,
        options,
        removal.reason,
        obj,
        removal.paths,
        removal.after,
    )
