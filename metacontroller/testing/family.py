"""Determines which objects of the cluster are parents, and which are their children."""

from collections.abc import Iterable
from typing import NamedTuple

from metacontroller.dev.admin import Listing
from metacontroller.model import names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource, dig
from metacontroller.model.rules import Rule
from metacontroller.plan.types import CONTROLLER_RESOURCES, ControllerType, Decorator, read_controller


class Member(NamedTuple):
    """A parent or a child."""

    resource: Resource
    obj: CachedObject


class Family(NamedTuple):
    """The objects that the cluster's controllers manage, by UID."""

    parents: dict[str, Member]
    children: dict[str, Member]
    retained: dict[str, Member]
    """Children that have outlived their parent."""


def find(listing: Listing) -> Family:
    """Classify a listing's objects, according to the controllers in that listing."""
    family = Family({}, {}, {})
    for resource in CONTROLLER_RESOURCES:
        for obj in listing[resource]:
            _add(family, read_controller(resource, obj), listing)
    return family


def is_parent(controller: ControllerType, resource: Resource, body: Object) -> bool:
    """Whether a controller selects this object."""
    labels = dig(body, "metadata", "labels") or {}
    annotations = dig(body, "metadata", "annotations") or {}
    for rule in controller.spec.parent_rules().values():
        selector = controller.parent_selector(rule)
        if (
            _names(rule, resource)
            and selector.labels.matches(labels)
            and selector.annotations.matches(annotations)
        ):
            return True
    return False


def _add(family: Family, controller: ControllerType, listing: Listing) -> None:
    # Owners include objects that are no longer selected, because without a finalize hook they keep their
    # children.
    owners = {
        member.obj.uid: member for member in _of_rules(controller.spec.parent_rules().values(), listing)
    }
    for uid, member in owners.items():
        if is_parent(controller, member.resource, member.obj.decode()):
            family.parents[uid] = member
    is_decorator = isinstance(controller, Decorator)
    for member in _of_rules(controller.spec.child_rules().values(), listing):
        child = member.obj
        if not controller.may_own(child):
            continue
        tracked_by = child.labels.get(names.PARENT_UID)
        owner = tracked_by or (child.controller_ref.uid if child.controller_ref else "")
        if owner in owners and (is_decorator or owner in family.parents):
            family.children[child.uid] = member
        elif tracked_by:
            family.retained[child.uid] = member


def _of_rules(rules: Iterable[Rule], listing: Listing) -> list[Member]:
    resources = [resource for rule in rules for resource in listing if _names(rule, resource)]
    return [Member(resource, obj) for resource in resources for obj in listing[resource]]


def _names(rule: Rule, resource: Resource) -> bool:
    return rule.api_version == resource.api_version and rule.resource == resource.plural
