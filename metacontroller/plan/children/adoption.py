"""Decides whether to adopt an existing object that has the name of a returned child.

Such an object, which does not belong to the parent, is called an obstacle. It is adopted only if it has no
owner and the rule's adoptionPolicy allows it. Otherwise the parent gets a ChildConflict.
"""

from msgspec.structs import replace

from metacontroller.model import names
from metacontroller.model.errors import SyncError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, format_key, with_strings
from metacontroller.model.reports import Reason
from metacontroller.model.rules import ChildRule
from metacontroller.plan.core import last_applied
from metacontroller.plan.core.desired import Desired
from metacontroller.plan.core.owner import Owner, controller_of
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.writes import Write
from metacontroller.plan.fields.managed_fields import untouched_since_our_write
from metacontroller.plan.fields.merge import merge
from metacontroller.plan.fields.paths import lookup, replaced
from metacontroller.plan.update import admission

_SENSITIVE_KINDS = {
    *("Secret", "ServiceAccount", "PersistentVolumeClaim", "PersistentVolume", "Namespace"),
    "CustomResourceDefinition.apiextensions.k8s.io",
}
"""The kinds that are adopted only if the object is annotated as adoptable, whatever the adoptionPolicy.

A hook often copies names from a tenant's spec. Adopting one of these kinds by name would let the tenant take
someone else's data or rights.
"""
_RBAC = "rbac.authorization.k8s.io"


def conflict(owner: Owner, desired: Desired, rule: ChildRule, obstacle: CachedObject) -> Problem | None:
    """The ChildConflict that says why the obstacle cannot be adopted, or None if it can."""
    cause = _objection(owner, desired, rule, obstacle)
    return Problem(Reason.CHILD_CONFLICT, f"{desired} already exists and {cause}") if cause else None


def _objection(owner: Owner, desired: Desired, rule: ChildRule, obstacle: CachedObject) -> str | None:
    if obstacle.uid == owner.parent.uid:
        return "is the parent itself; return another name"
    if holder := controller_of(obstacle):
        kind = holder.group_kind.partition(".")[0]
        holder_name = f"{kind} {holder.name if obstacle.controller_ref else format_key(holder.key)}"
        if holder.uid == owner.parent.uid:
            marker = obstacle.our_annotations.get(names.DECORATOR)
            holder_name += (
                f" through {f'the DecoratorController {marker}' if marker else 'another controller'}"
            )
        link = "owner reference" if obstacle.controller_ref else f"label {names.PARENT_UID}"
        remedy = f"return another name, or delete it, or remove its {link} and set adoptionPolicy"
        return f"is controlled by {holder_name}; {remedy}"
    if obstacle.terminating:
        return "is being deleted; it will be created once it is gone"
    if owner.parent.terminating or names.KEEPING_PODS in obstacle.our_annotations:
        return "has no owner, but nothing is adopted while a parent or a StatefulSet is being deleted"
    adoptable = obstacle.our_annotations.get(names.ADOPTABLE)
    guarded = (
        desired.resource.group_kind in _SENSITIVE_KINDS
        or desired.resource.group == _RBAC
        or owner.is_outside(obstacle.namespace)
    )
    annotate = f'annotate it {names.ADOPTABLE}: "true"'
    if rule.adoption_policy == "Never":
        remedy = f"set adoptionPolicy: IfUnowned for {rule.resource}" + (
            f" and {annotate}" if guarded else ""
        )
        return f"has no owner; to take it over, {remedy}; or else delete it"
    if adoptable == "false":
        return (
            f'is annotated {names.ADOPTABLE}: "false", despite adoptionPolicy; make that "true", or delete it'
        )
    if adoptable != "true" and (guarded or rule.adoption_policy == "IfAnnotated"):
        return (
            "has no owner, but under this adoptionPolicy it can be adopted only if it is marked as adoptable;"
            f" {annotate}, or delete it"
        )
    return None


def adopt(owner: Owner, desired: Desired, rule: ChildRule, obstacle: CachedObject) -> Write:
    """Build the write that adopts an object. It changes only metadata, and a later update does the rest."""
    body = obstacle.decode()
    for field in ("labels", "annotations"):
        body = with_strings(body, field, desired.body["metadata"].get(field) or {})
    body = last_applied.recorded(
        owner.linked(body, tracked=owner.tracks_by_label(rule, obstacle.namespace)),
        _as_last_sent(owner, desired, body),
    )
    reason = f"the hook returned its name, and adoptionPolicy is {rule.adoption_policy}"
    return replace(
        Write.change(desired.resource, obstacle, body, reason=reason, action="adopt", partial=True),
        needs_live_parent=True,
    )


def _as_last_sent(owner: Owner, desired: Desired, live: Object) -> Object:
    """The body to record for an adopted object. It keeps the live values that we wrote in an earlier life.

    Adoption writes no content. If the record had the hook's value for a field that we still own, the
    difference would be taken for admission's work, and would never be corrected. So the hook's value is
    recorded there only if the earlier record shows that the difference really is admission's.
    """
    manager = owner.field_manager
    try:
        last = last_applied.last_applied(live, manager)
    except SyncError:
        last = None
    body = desired.body
    paths = merge(live, None, body).paths
    admitted = admission.among(paths, live=live, desired=body, last=last, field_manager=manager)
    for path in paths:
        if path not in admitted and untouched_since_our_write(live, desired.body, manager, path):
            body = replaced(body, path, lookup(live, path))
    return body
