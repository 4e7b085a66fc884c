"""Which of the objects around a parent are its children, and the writes that make that so."""

from enum import Enum

from metacontroller.model import names
from metacontroller.model.objects import CachedObject, Resource, with_strings
from metacontroller.model.rules import ChildRule
from metacontroller.plan.ownership.owner import Owner, tracked_parent
from metacontroller.plan.writes import Action, Write


class Ownership(Enum):
    """The value of each that needs a write is the reason for it."""

    OTHERS = "not ours"
    OURS = "ours"
    ORPHAN = "it has no owner and matches the parent's selector"
    INHERITED = "it is tied to a parent of this name"
    MISLINKED = "its link to the parent does not fit the controller's rules"
    MISMATCHED = "it no longer matches the parent's selector"

    @property
    def taken(self) -> bool:
        return self in (Ownership.ORPHAN, Ownership.INHERITED)


def classify(owner: Owner, rule: ChildRule, obj: CachedObject) -> Ownership:
    if obj.uid == owner.parent.uid:
        return Ownership.OTHERS
    if obj.controller_ref:
        return _of_owned(owner, rule, obj) if obj.controller_ref.uid == owner.parent.uid else Ownership.OTHERS
    if tracked_parent(obj):
        return _of_tracked(owner, rule, obj) if tracked_parent(obj) == owner.address else Ownership.OTHERS
    # Pods between two StatefulSets are orphans for a moment only.
    free = not (obj.terminating or owner.parent.terminating or names.KEEPING_PODS in obj.our_annotations)
    matches = (
        owner.child_selector.selector
        and owner.child_selector.selects(obj)
        and not owner.is_outside(obj.namespace)
    )
    return Ownership.ORPHAN if free and matches else Ownership.OTHERS


def _of_owned(owner: Owner, rule: ChildRule, obj: CachedObject) -> Ownership:
    assert obj.controller_ref
    if not owner.permits(rule, obj.namespace):
        return Ownership.OTHERS
    if not owner.child_selector.selects(obj):
        # A decorator's attachment has the same owner, but was never a composite's to release.
        release = (
            owner.child_selector.selector
            and names.DECORATOR not in obj.our_annotations
            and not owner.parent.terminating
        )
        return Ownership.MISMATCHED if release else Ownership.OTHERS
    # The garbage collector leaks the children of an owner whose apiVersion is no longer served.
    wrong = (
        owner.tracks_by_label(rule, obj.namespace)
        or obj.controller_ref.api_version != owner.resource.api_version
    )
    return Ownership.MISLINKED if wrong and not obj.terminating else Ownership.OURS


def _of_tracked(owner: Owner, rule: ChildRule, obj: CachedObject) -> Ownership:
    child_selector, parent = owner.child_selector, owner.parent
    # A composite's hook may have copied a marker from its parent, but only it adds the generated label.
    generated = child_selector.labels and obj.labels.get(names.CONTROLLER_UID) == obj.labels[names.PARENT_UID]
    if obj.our_annotations.get(names.DECORATOR) != child_selector.decorator and not generated:
        return Ownership.OTHERS
    settled = obj.terminating or parent.terminating
    outside = owner.is_outside(obj.namespace)
    # Anyone can write a tie, so one from elsewhere counts only for a parent that has children elsewhere.
    if owner.holds(obj) and (not outside or owner.outside_finalizer in parent.finalizers):
        return Ownership.OURS if rule.retained or outside or settled else Ownership.MISLINKED
    inherits = (rule.retained or owner.holds(obj)) and owner.permits(rule, obj.namespace)
    return Ownership.INHERITED if inherits and not settled else Ownership.OTHERS


def relink(owner: Owner, resource: Resource, rule: ChildRule, obj: CachedObject, found: Ownership) -> Write:
    body = obj.decode()
    if found is Ownership.MISMATCHED:
        return release(owner, resource, obj, found.value)
    if found is Ownership.INHERITED:
        body = with_strings(body, "labels", owner.child_selector.labels)
    action: Action = "adopt" if found.taken else "update"
    body = owner.linked(body, tracked=owner.tracks_by_label(rule, obj.namespace))
    return Write(action, "update", resource, obj.key, body, found.value, obj)


def release(owner: Owner, resource: Resource, obj: CachedObject, reason: str) -> Write:
    return Write("release", "update", resource, obj.key, owner.unlinked(obj.decode()), reason, obj)
