"""Decides which objects are a parent's children, and plans the writes that adopt, release or relink them."""

from collections.abc import Container, Iterable
from enum import Enum
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from metacontroller.model import names
from metacontroller.model.errors import SyncError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource, with_annotations, with_labels
from metacontroller.model.rules import ChildRule
from metacontroller.plan.core import last_applied, pruning
from metacontroller.plan.core.owner import Owner, made_for, tracked_parent
from metacontroller.plan.core.writes import Write
from metacontroller.plan.fields import managed_fields

_GENERATED_LENGTH = 5
_MAX_PREFIX_LENGTH = 58
"""The server truncates a generateName to this length, and appends five characters."""


class Ownership(Enum):
    """How an object relates to a parent. For a member that needs a write, the value is the write's reason."""

    OTHERS = "not ours"
    OURS = "ours"
    ORPHAN = "it has no owner and matches the parent's selector"
    BYSTANDER = "it matches the parent's selector, but the hook has never returned it"
    INHERITED = "it has the tracking label of a parent of this name"
    RESTORED = "it was restored from a backup of a parent of this name"
    MISLINKED = "its owner reference or tracking label is out of date, as after a change of deletionPolicy"
    MISMATCHED = "it no longer matches the parent's selector"

    @property
    def is_adopted(self) -> bool:
        """Whether claiming the object is an adoption, because it did not belong to this parent before."""
        return self in (Ownership.ORPHAN, Ownership.INHERITED, Ownership.RESTORED)


class Candidate(NamedTuple):
    """An object that needs a write to become a parent's child, or to stop being one."""

    resource: Resource
    rule: ChildRule
    obj: CachedObject
    ownership: Ownership


def sort_out(
    owner: Owner, resource: Resource, rule: ChildRule, objects: Iterable[CachedObject], hidden: Container[str]
) -> tuple[list[CachedObject], list[Candidate]]:
    """Divide the objects of one kind into children and candidates. Skip all others, and the `hidden` UIDs."""
    children = []
    candidates = []
    # The cache returns objects in order of arrival. Sort them, so that no plan or message depends on that.
    for obj in sorted(objects, key=attrgetter("key")):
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
    """Divide candidates into those to claim now and bystanders. The candidates must have their bodies.

    A label is weak evidence of ownership, because a backup copy of a child has it too. So an orphan is
    adopted by its labels alone only if it is a Pod, as under a ReplicaSet, or if we once applied that same
    object. Any other orphan is a bystander: it is sent to the hook, and adopted once the hook returns it. So
    is a copy of an earlier parent's child, although it has that child's tracking label.
    """
    claimed = []
    bystanders = []
    for candidate in candidates:
        if _is_bystander(owner, candidate):
            bystanders.append(candidate._replace(ownership=Ownership.BYSTANDER))
        else:
            claimed.append(candidate)
    return claimed, bystanders


def was_applied(owner: Owner, obj: CachedObject) -> bool:
    """Whether we applied this object itself, and not another object that it was copied from."""
    metadata = _applied_metadata(owner, obj)
    return metadata is not None and _is_record_of(metadata, obj)


def is_copy(owner: Owner, obj: CachedObject) -> bool:
    """Whether someone copied an object from our child, with its last-applied record or its tracking label."""
    metadata = _applied_metadata(owner, obj)
    if metadata is not None:
        return not _is_record_of(metadata, obj)
    label = ("metadata", "labels", names.PARENT_UID)
    return bool(tracked_parent(obj)) and not managed_fields.set_by_us(
        obj.decode(), owner.field_manager, label
    )


def is_restored(owner: Owner, obj: CachedObject) -> bool:
    """Whether an object without an owner was restored from a backup of a parent of this name.

    A child that was orphaned on purpose has the same annotation, but we wrote it there ourselves.
    """
    if made_for(obj) != owner.address or obj.body is None:
        return False
    origin = ("metadata", "annotations", names.ORIGIN)
    return not managed_fields.was_written_here(obj.decode(), owner.field_manager, origin)


def _is_bystander(owner: Owner, candidate: Candidate) -> bool:
    if candidate.ownership is Ownership.INHERITED:
        return is_copy(owner, candidate.obj)
    is_orphan = candidate.ownership is Ownership.ORPHAN
    return is_orphan and candidate.resource.group_kind != "Pod" and not was_applied(owner, candidate.obj)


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


def _is_record_of(metadata: Object, obj: CachedObject) -> bool:
    """Whether last-applied metadata names this object. A record without any name always matches."""
    if obj.namespace and metadata.get("namespace") not in (None, "", obj.namespace):
        return False
    if name := metadata.get("name"):
        return bool(name == obj.name)
    prefix = metadata.get("generateName")
    return not prefix or obj.name[:-_GENERATED_LENGTH] == prefix[:_MAX_PREFIX_LENGTH]


def unprotected(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The retained children that still have a controller reference, and would be deleted with the parent."""
    return [
        candidate
        for candidate in candidates
        if candidate.rule.retained and candidate.ownership is Ownership.MISLINKED
    ]


def classify(owner: Owner, rule: ChildRule, obj: CachedObject) -> Ownership:
    """Decide how an object relates to the parent, by its controller reference, tracking label and labels."""
    if obj.uid == owner.parent.uid:
        return Ownership.OTHERS
    if obj.controller_ref:
        is_owned = obj.controller_ref.uid == owner.parent.uid
        return _classify_owned(owner, rule, obj) if is_owned else Ownership.OTHERS
    if address := tracked_parent(obj):
        return _classify_tracked(owner, rule, obj) if address == owner.address else Ownership.OTHERS
    return _classify_orphan(owner, obj)


def _classify_orphan(owner: Owner, obj: CachedObject) -> Ownership:
    # While a StatefulSet is recreated with its Pods kept, those Pods are briefly orphans. They are annotated
    # as such, and must not be adopted.
    if obj.terminating or owner.parent.terminating or names.KEEPING_PODS in obj.our_annotations:
        return Ownership.OTHERS
    if owner.is_outside(obj.namespace):
        return Ownership.OTHERS
    selector = owner.child_selector
    if selector.selector and selector.selects(obj):
        return Ownership.ORPHAN
    # A selector that the parent spells out survives a restore, so only the other two kinds need this.
    if (selector.labels or selector.decorator) and selector.has_mark(obj) and is_restored(owner, obj):
        return Ownership.RESTORED
    return Ownership.OTHERS


def _classify_owned(owner: Owner, rule: ChildRule, obj: CachedObject) -> Ownership:
    assert obj.controller_ref
    if not owner.permits(rule, obj.namespace):
        return Ownership.OTHERS
    if not owner.child_selector.selects(obj):
        # A decorator's attachment has the same owner and does not match the selector. It was never the
        # composite's child, so the composite must not release it.
        is_attachment = names.DECORATOR in obj.our_annotations
        if owner.child_selector.selector and not is_attachment and not owner.parent.terminating:
            return Ownership.MISMATCHED
        return Ownership.OTHERS
    if obj.terminating:
        return Ownership.OURS
    # The garbage collector never deletes a child whose owner reference has an apiVersion that is no longer
    # served, so a reference in another version than the parent's is rewritten.
    outdated = obj.controller_ref.api_version != owner.resource.api_version
    outdated = outdated or owner.child_selector.has_former_mark(obj)
    return Ownership.MISLINKED if outdated or owner.tracks_by_label(rule, obj.namespace) else Ownership.OURS


def _classify_tracked(owner: Owner, rule: ChildRule, obj: CachedObject) -> Ownership:
    selector = owner.child_selector
    # The decorator annotation says which controller the object belongs to. A composite's hook may have copied
    # that annotation from its parent, so the generated label, which only a composite adds, overrides it.
    generated = selector.labels and obj.labels.get(names.CONTROLLER_UID) == obj.labels[names.PARENT_UID]
    if not selector.has_mark(obj) and not generated:
        return Ownership.OTHERS
    ending = obj.terminating or owner.parent.terminating
    outside = owner.is_outside(obj.namespace)
    # Anyone can write a tracking label. Outside the parent's namespace it therefore counts only if the parent
    # has the finalizer which shows that it has outside children.
    if owner.holds(obj) and (not outside or owner.outside_finalizer in owner.parent.finalizers):
        fits = _stays_ownerless(owner, rule, obj) and not (
            selector.has_former_mark(obj) or pruning.lacks_protection(obj)
        )
        return Ownership.OURS if fits or ending else Ownership.MISLINKED
    # An earlier parent of the same name may have left an outside child that was never cleaned up. That child
    # would block the creation of ours, so this parent inherits it.
    is_allowed = owner.permits(rule, obj.namespace) or owner.only_creates(rule, obj.namespace)
    inherits = is_allowed and owner.tracks_by_label(rule, obj.namespace)
    return Ownership.INHERITED if inherits and not ending else Ownership.OTHERS


def _stays_ownerless(owner: Owner, rule: ChildRule, obj: CachedObject) -> bool:
    """Whether a child that has our tracking label must not get an owner reference in its place.

    The garbage collector would delete a retained child with the parent. It would delete a child in another
    namespace at once, including one in a namespace that the rule no longer permits.
    """
    return owner.is_retained(rule) or owner.is_outside(obj.namespace)


def relink(
    owner: Owner, resource: Resource, rule: ChildRule, obj: CachedObject, ownership: Ownership
) -> Write:
    """The write that adopts or releases a candidate, or corrects its link to the parent."""
    if ownership is Ownership.MISMATCHED:
        return release(owner, resource, obj, ownership.value)
    body = obj.decode()
    if ownership in (Ownership.INHERITED, Ownership.RESTORED):
        body = with_labels(body, owner.child_selector.labels)
    if owner.child_selector.has_former_mark(obj):
        body = with_annotations(body, {names.DECORATOR: owner.child_selector.decorator})
    was_tracked = ownership is Ownership.MISLINKED and not obj.controller_ref
    tracked = owner.tracks_by_label(rule, obj.namespace) or (
        was_tracked and _stays_ownerless(owner, rule, obj)
    )
    if tracked:
        body = with_annotations(body, pruning.protection(obj.labels, obj.annotations()))
    body = owner.linked(body, tracked=tracked)
    return replace(
        Write.change(
            resource,
            obj,
            body,
            reason=ownership.value,
            action="adopt" if ownership.is_adopted else "update",
            partial=True,
        ),
        needs_live_parent=ownership.is_adopted,
        needs_finalizer=owner.outside_finalizer if owner.is_outside(obj.namespace) else None,
    )


def release(owner: Owner, resource: Resource, obj: CachedObject, reason: str) -> Write:
    """The write that removes a child's link to its parent."""
    body = with_annotations(owner.unlinked(obj.decode()), {names.ORIGIN: None})
    return Write.change(resource, obj, body, reason=reason, action="release", partial=True)
