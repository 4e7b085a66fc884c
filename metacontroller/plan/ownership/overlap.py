"""Finds the other CompositeControllers of a parent. To each, the others' children look like unwanted ones."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from metacontroller.model import selectors
from metacontroller.model.errors import InvalidSpec
from metacontroller.model.objects import CachedObject, Resource, group_of
from metacontroller.model.reports import Reason
from metacontroller.model.rules import Rule
from metacontroller.model.schema import Model, validate
from metacontroller.model.selectors import LabelSelector, Selector
from metacontroller.plan.problems import Problem

_GroupResource = tuple[str, str]


class _ParentRule(Rule):
    label_selector: LabelSelector | None = None


class _ChildRule(Rule):
    deletion_policy: str | None = None


class _Rules(Model):
    """Only this much of a spec is read, since a controller with a mistake elsewhere still has children."""

    parent_resource: _ParentRule
    child_resources: Sequence[_ChildRule] = ()


class Scope(NamedTuple):
    """Which parents one CompositeController selects, and which kinds of children it declares."""

    controller: str
    parents: _GroupResource
    selector: Selector
    children: frozenset[_GroupResource]
    retained: frozenset[_GroupResource]

    def selects(self, resource: Resource, parent: CachedObject) -> bool:
        """Whether the controller selects an object, in whichever version."""
        return (resource.group, resource.plural) == self.parents and self.selector.matches(parent.labels)

    def declares(self, resource: Resource) -> bool:
        """Whether the controller has children of this kind, in whichever version."""
        return (resource.group, resource.plural) in self.children

    def retains(self, rule: Rule) -> bool:
        """Whether the controller has deletionPolicy: Retain for the kind of another's rule."""
        return _group_resource(rule) in self.retained


def scope_of(controller: CachedObject) -> Scope | None:
    """The scope of a CompositeController, running or not. None if its rules cannot be read."""
    try:
        rules = validate(_Rules, controller.decode().get("spec"), InvalidSpec)
    except InvalidSpec:
        return None
    return Scope(
        controller.name,
        _group_resource(rules.parent_resource),
        selectors.compiled(rules.parent_resource.label_selector),
        frozenset(map(_group_resource, rules.child_resources)),
        frozenset(
            _group_resource(rule) for rule in rules.child_resources if rule.deletion_policy == "Retain"
        ),
    )


def others_selecting(
    scopes: Iterable[Scope], own: str, resource: Resource, parent: CachedObject
) -> list[Scope]:
    """The controllers that select a parent, apart from the one called `own`."""
    return [each for each in scopes if each.controller != own and each.selects(resource, parent)]


def conflict(own: str, others: Sequence[Scope]) -> Problem:
    """The Warning for a parent with several controllers. Each words it alike, so they share one Event."""
    names = sorted([own, *(each.controller for each in others)])
    message = (
        f"CompositeControllers {' and '.join(names)} each select this parent, so they overwrite each"
        " other's status, and none deletes a child of a kind that another declares; delete one, narrow"
        " its parentResource.labelSelector, or make it a DecoratorController"
    )
    return Problem(Reason.PARENT_CONFLICT, message, failing=False)


def _group_resource(rule: Rule) -> _GroupResource:
    return group_of(rule.api_version), rule.resource
