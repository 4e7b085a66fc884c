"""A controller's spec as planning needs it: its resources found in the cluster, and the flags applied."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from metacontroller.model.objects import CachedObject, Key, Resource
from metacontroller.model.rules import ChildRule, PatchRule
from metacontroller.model.specs import ControllerSpec
from metacontroller.plan.core.controller_types import ControllerType, ParentSelector
from metacontroller.plan.core.owner import controller_of


class ParentRef(NamedTuple):
    """Names a parent in the work queue and in indexes."""

    resource: Resource
    key: Key

    @property
    def namespace(self) -> str:
        """The parent's namespace. It is empty at cluster scope."""
        return self.key[0]

    @property
    def name(self) -> str:
        """The parent's name."""
        return self.key[1]

    def __str__(self) -> str:
        return self.resource.describe(self.key)


class Resources(NamedTuple):
    """What discovery made of a spec's rules."""

    parents: Mapping[Resource, Sequence[ParentSelector]]
    children: Mapping[Resource, ChildRule]
    absent: Sequence[ChildRule] = ()
    """The optional kinds that the cluster lacks."""
    patches: Mapping[Resource, PatchRule] = {}


@dataclass(frozen=True)
class ResolvedController:
    """Everything about a running controller that is the same for each of its syncs."""

    type: ControllerType
    resources: Resources
    server_side: bool
    field_manager: str
    revision_namespace: str
    """Where cluster-scoped parents keep their ControllerRevisions."""
    watched_namespaces: tuple[str, ...] = ()
    """All, if none is named."""
    former: Mapping[Resource, ChildRule] = field(default_factory=dict)
    """The kinds of children that have left the rules. Of each rule, only the deletionPolicy is known."""

    @cached_property
    def spec(self) -> ControllerSpec:
        """The spec as the user wrote it."""
        return self.type.spec

    @cached_property
    def label(self) -> str:
        """The controller, as the log names it."""
        return f"{self.type.SPEC.RESOURCE.kind}/{self.type.name}"

    @cached_property
    def hooks(self) -> frozenset[str]:
        """Which of sync, finalize and customize it has."""
        assert self.spec.hooks
        return frozenset(self.spec.hooks.called())

    def selects(self, resource: Resource, obj: CachedObject) -> bool:
        """Whether one of the parent rules selects an object."""
        return any(selector.matches(obj) for selector in self.resources.parents[resource])

    def manages(self, resource: Resource, obj: CachedObject) -> bool:
        """Whether an object is a parent: it is selected, or still has one of our finalizers."""
        if not self.type.finalizers.isdisjoint(obj.finalizers):
            return True
        return self.selects(resource, obj)

    def is_controlled_by_a_parent(self, obj: CachedObject) -> bool:
        """Whether an object's owner is of a parent kind, and it may be its child through this controller."""
        holder = controller_of(obj)
        return holder is not None and holder.group_kind in self._parent_kinds and self.type.may_own(obj)

    def watches(self, resource: Resource, namespace: str) -> bool:
        """Whether we would see an object of this kind there."""
        return not resource.namespaced or not self.watched_namespaces or namespace in self.watched_namespaces

    def child_resource(self, api_version: str, kind: str) -> Resource | None:
        """The child resource that is declared in exactly this version."""
        return self._by_version.get((api_version, kind))

    def declared_as(self, resource: Resource) -> Resource | None:
        """The child resource that is declared for this kind, in whichever version."""
        return resource if resource in self.resources.children else self._by_kind.get(resource.group_kind)

    @cached_property
    def _parent_kinds(self) -> frozenset[str]:
        return frozenset(each.group_kind for each in self.resources.parents)

    @cached_property
    def _by_version(self) -> dict[tuple[str, str], Resource]:
        return {(each.api_version, each.kind): each for each in self.resources.children}

    @cached_property
    def _by_kind(self) -> dict[str, Resource]:
        return {each.group_kind: each for each in self.resources.children}
