"""Which of the objects around a parent are its children, and the writes that make that so."""

from enum import Enum

from metacontroller.model import names
from metacontroller.model.objects import Entry, Resource, with_strings
from metacontroller.model.rules import ChildRule
from metacontroller.plan.family import Family, tie
from metacontroller.plan.writes import Action, Write


class Standing(Enum):
    """The value of each that needs a write is the reason for it."""

    OTHERS = "not ours"
    OURS = "ours"
    ORPHAN = "it has no owner and matches the parent's selector"
    LEFT_BEHIND = "it is tied to a parent of this name"
    MISLINKED = "its link to the parent does not fit the controller's rules"
    STRAYED = "it no longer matches the parent's selector"

    @property
    def taken(self) -> bool:
        return self in (Standing.ORPHAN, Standing.LEFT_BEHIND)


def standing(family: Family, rule: ChildRule, entry: Entry) -> Standing:
    if entry.uid == family.parent.uid:
        return Standing.OTHERS
    if entry.owner:
        return _of_owned(family, rule, entry) if entry.owner.uid == family.parent.uid else Standing.OTHERS
    if tie(entry):
        return _of_tied(family, rule, entry) if tie(entry) == family.address else Standing.OTHERS
    # Pods between two StatefulSets are orphans for a moment only.
    free = not (entry.terminating or family.parent.terminating or names.KEEPING_PODS in entry.notes)
    matches = family.claim.selector and family.claim.selects(entry) and not family.is_outside(entry.namespace)
    return Standing.ORPHAN if free and matches else Standing.OTHERS


def _of_owned(family: Family, rule: ChildRule, entry: Entry) -> Standing:
    assert entry.owner
    if not family.permits(rule, entry.namespace):
        return Standing.OTHERS
    if not family.claim.selects(entry):
        # A decorator's attachment has the same owner, but was never a composite's to release.
        release = (
            family.claim.selector and names.DECORATOR not in entry.notes and not family.parent.terminating
        )
        return Standing.STRAYED if release else Standing.OTHERS
    # The garbage collector leaks the children of an owner whose apiVersion is no longer served.
    wrong = family.ties(rule, entry.namespace) or entry.owner.api_version != family.resource.api_version
    return Standing.MISLINKED if wrong and not entry.terminating else Standing.OURS


def _of_tied(family: Family, rule: ChildRule, entry: Entry) -> Standing:
    claim, parent = family.claim, family.parent
    # A composite's hook may have copied a marker from its parent, but only it adds the generated label.
    generated = claim.labels and entry.labels.get(names.CONTROLLER_UID) == entry.labels[names.PARENT_UID]
    if entry.notes.get(names.DECORATOR) != claim.marker and not generated:
        return Standing.OTHERS
    settled = entry.terminating or parent.terminating
    outside = family.is_outside(entry.namespace)
    # Anyone can write a tie, so one from elsewhere counts only for a parent that has children elsewhere.
    if family.holds(entry) and (not outside or family.outside_finalizer in parent.finalizers):
        return Standing.OURS if rule.retained or outside or settled else Standing.MISLINKED
    inherits = (rule.retained or family.holds(entry)) and family.permits(rule, entry.namespace)
    return Standing.LEFT_BEHIND if inherits and not settled else Standing.OTHERS


def relink(family: Family, resource: Resource, rule: ChildRule, entry: Entry, found: Standing) -> Write:
    body = entry.decode()
    if found is Standing.STRAYED:
        return release(family, resource, entry, found.value)
    if found is Standing.LEFT_BEHIND:
        body = with_strings(body, "labels", family.claim.labels)
    action: Action = "adopt" if found.taken else "update"
    body = family.linked(body, tied=family.ties(rule, entry.namespace))
    return Write(action, "update", resource, entry.key, body, found.value, entry)


def release(family: Family, resource: Resource, entry: Entry, reason: str) -> Write:
    return Write("release", "update", resource, entry.key, family.unlinked(entry.decode()), reason, entry)
