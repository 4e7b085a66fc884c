"""The one review that every deletion passes. When unsure, it deletes nothing and says why."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from metacontroller.model.errors import Conflict
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.model.reports import Reason
from metacontroller.model.rules import ChildRule
from metacontroller.plan.core.claims import Ownership, classify, is_copy, was_applied
from metacontroller.plan.core.data import holds_data
from metacontroller.plan.core.desired import Desired
from metacontroller.plan.core.owner import Owner
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.writes import Write
from metacontroller.plan.fields.paths import Path

MADE_BY_OTHERS = {"PersistentVolumeClaim", "Secret"}


class Cause(Enum):
    """Why an object is to be deleted."""

    UNWANTED = auto()
    """The hook no longer returns it."""
    CHANGED = auto()
    """It differs, and its update method recreates."""
    IMMUTABLE = auto()
    IMMUTABLE_KEEP_PODS = auto()
    PARENT_DELETED = auto()
    """It is an outside child, which the garbage collector cannot reach."""
    BOOKKEEPING = auto()
    """It is an object of our own, such as a revision, and no child."""

    @property
    def is_reply(self) -> bool:
        """Whether it rests on a hook's reply, which may be mistaken or outdated."""
        return self not in (Cause.PARENT_DELETED, Cause.BOOKKEEPING)


@dataclass(frozen=True, slots=True)
class Deletion:
    """A wish to delete. Only `review` turns one into a step."""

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


class CheckedDeletion(NamedTuple):
    """The step of a deletion that has passed review. One that counts also needs an Admission."""

    owner: Owner
    deletion: Deletion
    approved: bool = False
    """Whether it was held as unexplained, and someone has approved it."""

    @property
    def counts(self) -> bool:
        """Whether it counts against deletionLimit."""
        rule = self.deletion.rule
        if self.approved or self.owner.parent.terminating or (rule and rule.ignore_deletion_limit):
            return False
        return self.deletion.cause.is_reply

    def on_version(self, current: CachedObject | None) -> "CheckedDeletion":
        """The same for the child as it is now, whose status or metadata may have changed since the plan.

        Raises Conflict unless it has the same UID and generation, and is still ours.
        """
        judged = self.deletion.obj
        if current and current.version == judged.version:
            return self
        if current and current.body and not current.terminating and self.deletion.rule:
            same = (current.uid, current.generation) == (judged.uid, judged.generation)
            if same and classify(self.owner, self.deletion.rule, current) is Ownership.OURS:
                return self._replace(deletion=replace(self.deletion, obj=current))
        raise Conflict(f"{self.deletion} changed during the sync")

    def write(self) -> Write:
        """The request, which deletes only the very version that was judged."""
        deletion = self.deletion
        obj = deletion.obj
        options = {
            "propagationPolicy": "Orphan" if deletion.cause is Cause.IMMUTABLE_KEEP_PODS else "Background",
            # With the version, a child that has just been orphaned or given away is safe.
            "preconditions": {"uid": obj.uid, "resourceVersion": obj.version},
        }
        return Write.change(
            deletion.resource,
            obj,
            options,
            reason=deletion.reason,
            action="recreate" if deletion.replacement else "delete",
            verb="delete",
            paths=deletion.paths,
            after=deletion.after,
        )


class DeletionReservation(NamedTuple):
    """The step that asks deletionLimit for all of a reply's deletions at once."""

    deletions: Sequence[CheckedDeletion]
    later: Sequence[CheckedDeletion] = ()
    """Those that wait for their dependents to go. They count along with the first that is made."""


class Review(NamedTuple):
    """The deletions that may be made, and why the others may not."""

    allowed: list[CheckedDeletion]
    problems: list[Problem]


def review(owner: Owner, deletions: Iterable[Deletion], returned: Container[str] = ()) -> Review:
    """Judge deletions. `returned` has the UIDs of children that the hook is known to have returned before."""
    found = Review([], [])
    for deletion in deletions:
        if not owner.holds(deletion.obj) or deletion.obj.terminating:
            continue
        if problem := _objection(owner, deletion, returned):
            found.problems.append(problem)
        else:
            found.allowed.append(CheckedDeletion(owner, deletion))
    return found


def _objection(owner: Owner, deletion: Deletion, returned: Container[str]) -> Problem | None:
    if deletion.rule and deletion.rule.retained:
        if deletion.cause is Cause.UNWANTED:
            message = f"{deletion} is kept by deletionPolicy: Retain, though {deletion.reason}"
            return Problem(Reason.CHILD_KEPT, message, failing=False)
        return Problem(
            Reason.SYNC_ERROR,
            f"cannot replace {deletion}: {deletion.reason}, but it has deletionPolicy: Retain;"
            " revert the change, or delete it yourself",
        )
    sharing = owner.sharing(deletion.resource)
    if sharing and deletion.cause.is_reply:
        why = f"it may be a child of CompositeController {min(sharing)}, which selects this parent too"
        if deletion.cause is Cause.UNWANTED:
            return Problem(Reason.CHILD_KEPT, f"{deletion} is kept, since {why}", failing=False)
        return Problem(
            Reason.SYNC_ERROR, f"cannot replace {deletion}: {why}; leave the parent to one of them"
        )
    if deletion.cause in (Cause.CHANGED, Cause.IMMUTABLE) and holds_data(deletion.resource, deletion.obj):
        return Problem(
            Reason.SYNC_ERROR,
            f"cannot update {deletion}: {deletion.reason}, and recreating it would destroy"
            " its data; revert the change, or delete it yourself",
        )
    if (
        deletion.cause is Cause.UNWANTED
        and deletion.resource.group_kind in MADE_BY_OTHERS
        and not owner.parent.terminating
        and deletion.obj.uid not in returned
        and not was_applied(owner, deletion.obj)
    ):
        return Problem(
            Reason.CHILD_KEPT,
            f"{deletion} is this parent's, but the hook has never returned it, so it is kept until the"
            " parent is deleted; if it belongs to something else, narrow the parent's selector",
            failing=False,
        )
    if deletion.cause is Cause.UNWANTED and deletion.obj.uid not in returned and is_copy(owner, deletion.obj):
        message = f"{deletion} is a copy of a child, which the hook has never returned, so it is kept"
        return Problem(Reason.CHILD_KEPT, message, failing=False)
    return None
