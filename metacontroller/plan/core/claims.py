"""Which of the objects around a parent are its children, and the writes that make that so."""

from collections.abc import Container, Iterable
from dataclasses import replace
from enum import Enum
from operator import attrgetter
from typing import NamedTuple

from metacontroller.model import names
from metacontroller.model.errors import SyncError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource, with_labels
from metacontroller.model.rules import ChildRule
from metacontroller.plan.core import last_applied
from metacontroller.plan.core.owner import Owner, tracked_parent
from metacontroller.plan.core.writes import Write
from metacontroller.plan.fields import managed_fields

_GENERATED_LENGTH = 5
_MAX_PREFIX_LENGTH = 58
"""The server cuts a generateName to this length, and adds five characters."""


class Ownership(Enum):
    """How an object relates to a parent. The value of each that needs a write is the reason for it."""

    OTHERS = "not ours"
    OURS = "ours"
    ORPHAN = "it has no owner and matches the parent's selector"
    BYSTANDER = "it matches the parent's selector, but the hook has never returned it"
    INHERITED = "it has the tracking label of a parent of this name"
    MISLINKED = "its link to the parent does not fit the controller's rules"
    MISMATCHED = "it no longer matches the parent's selector"

    @property
    def is_adopted(self) -> bool:
        """Whether the parent takes an object that was not its own."""
        return self in (Ownership.ORPHAN, Ownership.INHERITED)


class Candidate(NamedTuple):
    """An object that needs a write to become a parent's child, or to cease to be one."""

    resource: Resource
    rule: ChildRule
    obj: CachedObject
    ownership: Ownership


def sort_out(
    owner: Owner, resource: Resource, rule: ChildRule, found: Iterable[CachedObject], hidden: Container[str]
) -> tuple[list[CachedObject], list[Candidate]]:
    """Divide the objects of one kind into children and candidates. The rest, and `hidden` UIDs, drop out."""
    children = []
    candidates = []
    # The cache has them in order of arrival, on which no plan and no message may depend.
    for obj in sorted(found, key=attrgetter("key")):
        ownership = classify(owner, rule, obj)
        if ownership is Ownership.OTHERS or obj.uid in hidden:
            continue
        if ownership is Ownership.OURS:
            children.append(obj)
        else:
            candidates.append(Candidate(resource, rule, obj, ownership))
    return children, candidates


def split_bystanders(
    owner: Owner, candidates: Iterable[Candidate]
) -> tuple[list[Candidate], list[Candidate]]:
    """Divide candidates, which must have their bodies, into those that are claimed now and bystanders.

    A label is weak evidence of ownership: a backup copy of a child has it too. So an orphan is adopted by
    its labels alone only if it is a Pod, as under a ReplicaSet, or if we once applied this very object.
    Any other is shown to the hook, and adopted once the hook returns it.
    """
    claimed = []
    bystanders = []
    for candidate in candidates:
        is_orphan = candidate.ownership is Ownership.ORPHAN
        if is_orphan and candidate.resource.group_kind != "Pod" and not was_applied(owner, candidate.obj):
            bystanders.append(candidate._replace(ownership=Ownership.BYSTANDER))
        else:
            claimed.append(candidate)
    return claimed, bystanders


def was_applied(owner: Owner, obj: CachedObject) -> bool:
    """Whether we have applied this very object."""
    metadata = _applied_metadata(owner, obj)
    return metadata is not None and _names(metadata, obj)


def is_copy(owner: Owner, obj: CachedObject) -> bool:
    """Whether someone made an object from a child of ours, whose record or tracking label it still has."""
    metadata = _applied_metadata(owner, obj)
    if metadata is not None:
        return not _names(metadata, obj)
    label = ("metadata", "labels", names.PARENT_UID)
    return bool(tracked_parent(obj)) and not managed_fields.set_by_us(
        obj.decode(), owner.field_manager, label
    )


def _applied_metadata(owner: Owner, obj: CachedObject) -> Object | None:
    live = obj.decode()
    try:
        last = last_applied.last_applied(live, owner.field_manager)
    except SyncError:
        return None
    if last is None or (not last.annotated and managed_fields.predates_object(live, owner.field_manager)):
        return None
    metadata: Object = last.body["metadata"]
    return metadata


def _names(metadata: Object, obj: CachedObject) -> bool:
    """Whether a record is about this object. A record that comes from managedFields names no object."""
    if obj.namespace and metadata.get("namespace") not in (None, "", obj.namespace):
        return False
    if name := metadata.get("name"):
        return bool(name == obj.name)
    prefix = metadata.get("generateName")
    return not prefix or obj.name[:-_GENERATED_LENGTH] == prefix[:_MAX_PREFIX_LENGTH]


def unprotected(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The retained children that still have a controller reference, and so would go with their parent."""
    return [each for each in candidates if each.rule.retained and each.ownership is Ownership.MISLINKED]


def classify(owner: Owner, rule: ChildRule, obj: CachedObject) -> Ownership:
    """Whose an object is, going by its controller reference, its tracking label and the selector."""
    if obj.uid == owner.parent.uid:
        return Ownership.OTHERS
    if obj.controller_ref:
        is_owned = obj.controller_ref.uid == owner.parent.uid
        return _of_owned(owner, rule, obj) if is_owned else Ownership.OTHERS
    if address := tracked_parent(obj):
        return _of_tracked(owner, rule, obj) if address == owner.address else Ownership.OTHERS
    return _of_orphan(owner, obj)


def _of_orphan(owner: Owner, obj: CachedObject) -> Ownership:
    # Pods between two StatefulSets are orphans for a moment only.
    if obj.terminating or owner.parent.terminating or names.KEEPING_PODS in obj.our_annotations:
        return Ownership.OTHERS
    if not owner.child_selector.selector or owner.is_outside(obj.namespace):
        return Ownership.OTHERS
    return Ownership.ORPHAN if owner.child_selector.selects(obj) else Ownership.OTHERS


def _of_owned(owner: Owner, rule: ChildRule, obj: CachedObject) -> Ownership:
    assert obj.controller_ref
    if not owner.permits(rule, obj.namespace):
        return Ownership.OTHERS
    if not owner.child_selector.selects(obj):
        # A decorator's attachment has the same owner, but was never a composite's to release.
        is_attachment = names.DECORATOR in obj.our_annotations
        if owner.child_selector.selector and not is_attachment and not owner.parent.terminating:
            return Ownership.MISMATCHED
        return Ownership.OTHERS
    if obj.terminating:
        return Ownership.OURS
    # The garbage collector leaks the children of an owner whose apiVersion is no longer served.
    outdated = obj.controller_ref.api_version != owner.resource.api_version
    return Ownership.MISLINKED if outdated or owner.tracks_by_label(rule, obj.namespace) else Ownership.OURS


def _of_tracked(owner: Owner, rule: ChildRule, obj: CachedObject) -> Ownership:
    selector = owner.child_selector
    # A composite's hook may have copied a decorator's annotation from its parent, but only a composite
    # adds the generated label.
    generated = selector.labels and obj.labels.get(names.CONTROLLER_UID) == obj.labels[names.PARENT_UID]
    if obj.our_annotations.get(names.DECORATOR) != selector.decorator and not generated:
        return Ownership.OTHERS
    ending = obj.terminating or owner.parent.terminating
    outside = owner.is_outside(obj.namespace)
    # Anyone can write a tracking label, so one elsewhere counts only for a parent with children elsewhere.
    if owner.holds(obj) and (not outside or owner.outside_finalizer in owner.parent.finalizers):
        return Ownership.OURS if owner.is_retained(rule) or outside or ending else Ownership.MISLINKED
    # An outside child of an earlier parent is one that was never cleaned up, and would be in the way.
    is_allowed = owner.permits(rule, obj.namespace) or owner.only_creates(rule, obj.namespace)
    inherits = is_allowed and owner.tracks_by_label(rule, obj.namespace)
    return Ownership.INHERITED if inherits and not ending else Ownership.OTHERS


def relink(owner: Owner, resource: Resource, rule: ChildRule, obj: CachedObject, found: Ownership) -> Write:
    """The write that adopts or releases a candidate, or corrects its link to the parent."""
    if found is Ownership.MISMATCHED:
        return release(owner, resource, obj, found.value)
    body = obj.decode()
    if found is Ownership.INHERITED:
        body = with_labels(body, owner.child_selector.labels)
    body = owner.linked(body, tracked=owner.tracks_by_label(rule, obj.namespace))
    return replace(
        Write.change(
            resource,
            obj,
            body,
            reason=found.value,
            action="adopt" if found.is_adopted else "update",
            partial=True,
        ),
        needs_live_parent=found.is_adopted,
        needs_finalizer=owner.outside_finalizer if owner.is_outside(obj.namespace) else None,
    )


def release(owner: Owner, resource: Resource, obj: CachedObject, reason: str) -> Write:
    """The write that makes a child nobody's."""
    body = owner.unlinked(obj.decode())
    return Write.change(resource, obj, body, reason=reason, action="release", partial=True)
