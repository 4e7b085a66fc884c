"""What to do when the name of a returned child is taken by an object that is not the parent's."""

from metacontroller.model import names
from metacontroller.model.objects import Entry, dig, spell, with_strings
from metacontroller.model.rules import ChildRule
from metacontroller.plan import applied
from metacontroller.plan.desired import Desired
from metacontroller.plan.family import Family, holder
from metacontroller.plan.writes import Problem, Write

_NEED_CONSENT = {
    *("Secret", "ServiceAccount", "PersistentVolumeClaim", "PersistentVolume", "Namespace"),
    "CustomResourceDefinition.apiextensions.k8s.io",
}
"""A hook often repeats names from a tenant's spec, and these would hand the tenant data or rights."""
_RBAC = "rbac.authorization.k8s.io"
_TOOLS_MARKS = ("kubectl.kubernetes.io/last-applied-configuration", names.LAST_APPLIED, names.ADOPTABLE)


def conflict(family: Family, desired: Desired, rule: ChildRule, obstacle: Entry) -> Problem | None:
    """Why the object may not be taken over, if it may not."""
    cause = _objection(family, desired, rule, obstacle)
    return Problem("ChildConflict", f"{desired} already exists and {cause}") if cause else None


def _objection(family: Family, desired: Desired, rule: ChildRule, obstacle: Entry) -> str | None:
    if obstacle.uid == family.parent.uid:
        return "is the parent itself; return another name"
    if held := holder(obstacle):
        who = f"{held.group_kind.partition('.')[0]} {held.key[1] if obstacle.owner else spell(held.key)}"
        if held.uid == family.parent.uid:
            marker = obstacle.notes.get(names.DECORATOR)
            who += f" through {f'the DecoratorController {marker}' if marker else 'another controller'}"
        link = "owner reference" if obstacle.owner else f"label {names.PARENT_UID}"
        remedy = f"return another name, or delete it, or remove its {link} and set adoptionPolicy"
        return f"is controlled by {who}; {remedy}"
    if obstacle.terminating:
        return "is being deleted; it will be created once it is gone"
    if family.parent.terminating or names.KEEPING_PODS in obstacle.notes:
        return "has no owner, but nothing is adopted while a parent or a StatefulSet is being deleted"
    consent = obstacle.notes.get(names.ADOPTABLE)
    guarded = (
        desired.resource.group_kind in _NEED_CONSENT
        or desired.resource.group == _RBAC
        or family.is_outside(obstacle.namespace)
    )
    annotate = f'annotate it {names.ADOPTABLE}: "true"'
    if rule.adoption_policy == "Never":
        remedy = f"set adoptionPolicy: IfUnowned for {rule.resource}" + (
            f" and {annotate}" if guarded else ""
        )
        return f"has no owner; to take it over, {remedy}; or else delete it"
    if consent == "false":
        return (
            f'is annotated {names.ADOPTABLE}: "false", despite adoptionPolicy; make that "true", or delete it'
        )
    if consent != "true" and (guarded or rule.adoption_policy == "IfAnnotated"):
        return (
            f"has no owner, but under this adoptionPolicy it needs its own consent; {annotate}, or delete it"
        )
    return None


def adopt(family: Family, desired: Desired, rule: ChildRule, obstacle: Entry) -> Write:
    """Only metadata changes here. The update method deals with any other difference afterwards."""
    body, leftovers = obstacle.decode(), []
    by_helm = obstacle.labels.get("app.kubernetes.io/managed-by") == "Helm" or dig(
        body, "metadata", "annotations", "meta.helm.sh/release-name"
    )
    for field in ("labels", "annotations"):
        wanted = desired.body["metadata"].get(field) or {}
        if extra := sorted((body["metadata"].get(field) or {}).keys() - {*wanted, *_TOOLS_MARKS}):
            leftovers.append(f"{field} {', '.join(extra)}")
        body = with_strings(body, field, wanted)
    body = applied.recorded(family.linked(body, tied=family.ties(rule, obstacle.namespace)), desired.body)
    reason = f"the hook returned its name, and adoptionPolicy is {rule.adoption_policy}"
    if by_helm:
        reason += "; Helm made it, so helm uninstall would still delete it"
    if leftovers:
        reason += f"; it keeps what the hook does not set: {' and '.join(leftovers)}"
    return Write("adopt", "update", desired.resource, obstacle.key, body, reason, obstacle)
