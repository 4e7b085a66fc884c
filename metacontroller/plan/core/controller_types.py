"""The behaviour that differs between CompositeController and DecoratorController, and a registry of both."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from metacontroller.model import names, selectors
from metacontroller.model.errors import InvalidSpec, SyncError
from metacontroller.model.objects import CachedObject, Resource, dig
from metacontroller.model.rules import ParentRule, Target
from metacontroller.model.schema import validate
from metacontroller.model.selectors import EVERYTHING, LabelSelector, Selector
from metacontroller.model.specs import CompositeSpec, ControllerSpec, DecoratorSpec
from metacontroller.plan.core.inventory import InventoryAnnotation
from metacontroller.plan.core.owner import ChildSelector
from metacontroller.plan.core.parent_edits import MetadataEdit
from metacontroller.protocol.replies import CompositeReply, DecoratorReply, Reply
from metacontroller.protocol.requests import Vocabulary


class ParentSelector(NamedTuple):
    """The selectors with which one parent rule picks its parents among the objects of a resource."""

    labels: Selector
    annotations: Selector
    ignores_status: bool

    def matches(self, obj: CachedObject) -> bool:
        """Whether the rule selects the object. An annotation selector needs the object's body to match."""
        if not self.labels.matches(obj.labels):
            return False
        if not self.annotations.requirements:
            return True
        return obj.body is not None and self.annotations.matches(obj.annotations())


class ControllerType(ABC):
    """The behaviour of one type of controller. An instance holds the name and spec of one such object."""

    SPEC: ClassVar[type[ControllerSpec]]
    WORDS: ClassVar[Vocabulary]
    REPLY: ClassVar[type[Reply]]
    PARENT_FIRST: ClassVar[bool]
    """Whether a reply's changes to the parent are written before its children."""
    MAY_PATCH_PARENT: ClassVar[bool]
    """Whether a patch may target the parent itself, even if the parent is not a related object."""

    def __init__(self, name: str, spec: ControllerSpec) -> None:
        if name in spec.former_names:
            raise InvalidSpec(f"spec.formerNames: {name} is the controller's present name; remove it")
        self.name = name
        self.spec = spec
        self.finalizer = names.finalizer(self.SPEC.RESOURCE.kind, name)
        self.outside_finalizer = names.outside_finalizer(name)
        self.patch_finalizer = names.patch_finalizer(self.SPEC.RESOURCE.kind, name)
        self.order_finalizer = names.order_finalizer(self.SPEC.RESOURCE.kind, name)
        self.inventory = InventoryAnnotation.of(self.SPEC.RESOURCE.kind, name)
        self.finalizers = frozenset(names.finalizers(self.SPEC.RESOURCE.kind, name))
        unrenamed = spec.model_copy(update={"former_names": []})
        self.former = [type(self)(former_name, unrenamed) for former_name in spec.former_names]
        """This controller under each of its former names."""
        self.all_finalizers = self.finalizers.union(*(former.finalizers for former in self.former))
        """The finalizers of the present name and of the former ones."""
        self.order_finalizers = (self.order_finalizer, *(former.order_finalizer for former in self.former))
        """The finalizers that children may have, under the present name and the former ones."""
        self.all_names = frozenset({name, *spec.former_names})
        """Every name of the controller. It is the same under each of them."""
        for former in self.former:
            former.all_names = self.all_names

    @abstractmethod
    def child_selector(self, parent: CachedObject) -> ChildSelector:
        """How to recognise this parent's children. Raises SyncError if the parent does not say."""

    def may_own(self, child: CachedObject) -> bool:
        """Whether a child of one of our parents can be this controller's."""
        return True

    def pauses(self, parent: CachedObject) -> bool:
        """Whether the parent is annotated as paused, is allowed to pause, and is not terminating."""
        paused = parent.our_annotations.get(names.PAUSED, "").lower() == "true"
        return self.spec.allow_pause and paused and not parent.terminating

    def parent_selector(self, rule: ParentRule) -> ParentSelector:
        """The objects that one of the spec's parent rules selects."""
        labels = selectors.compiled(rule.label_selector)
        return ParentSelector(labels, EVERYTHING, rule.ignore_status_changes)

    def owns_status(self, resource: Resource) -> bool:
        """Whether the parent's whole status is the hook's, so that it gets an observedGeneration."""
        return False

    @property
    def status_manager(self) -> str | None:
        """The field manager for a status that is shared with other writers. None if a reply replaces it."""
        return None

    def metadata_edit(self, reply: Reply) -> MetadataEdit | None:
        """What a reply changes in the parent's labels and annotations."""
        return (
            MetadataEdit("the hook returned them", annotations=reply.annotations)
            if reply.annotations
            else None
        )

    @cached_property
    def revision_paths(self) -> Sequence[str]:
        """The parent's fields that are rolled out; none if there are no rolling updates."""
        return ()

    @property
    def synced_condition(self) -> bool:
        """Whether parents get a Synced condition."""
        return False

    @property
    def ready_condition(self) -> bool:
        """Whether parents get a Ready condition."""
        return False


class Composite(ControllerType):
    """A CompositeController. A parent's selector picks its children, and the hook sets its whole status."""

    SPEC = CompositeSpec
    WORDS = Vocabulary("parent", "children")
    REPLY = CompositeReply
    PARENT_FIRST = False
    MAY_PATCH_PARENT = False
    spec: CompositeSpec

    def child_selector(self, parent: CachedObject) -> ChildSelector:
        if self.spec.generate_selector:
            labels = {names.CONTROLLER_UID: parent.uid}
            return ChildSelector(Selector.of(labels), labels)
        written = dig(parent.decode(), "spec", "selector") or {}
        selector = validate(LabelSelector, written, SyncError, at="spec.selector").compiled()
        if selector.requirements:
            return ChildSelector(selector)
        if written.keys() - {"matchLabels", "matchExpressions"}:
            raise SyncError(
                "spec.selector is a flat map, as a Service's is, and not matchLabels or matchExpressions, so"
                " it cannot select children; set generateSelector: true, or use a DecoratorController"
            )
        raise SyncError(
            "spec.selector is missing or empty, and would select everything;"
            " set spec.selector.matchLabels, or generateSelector: true on the controller"
        )

    def owns_status(self, resource: Resource) -> bool:
        return resource.has_status and not resource.built_in

    @cached_property
    def revision_paths(self) -> Sequence[str]:
        if not any(rule.method.rolling for rule in self.spec.child_resources):
            return ()
        history = self.spec.parent_resource.revision_history
        return (history and history.field_paths) or ("spec",)

    @property
    def synced_condition(self) -> bool:
        return self.spec.parent_resource.synced_condition

    @property
    def ready_condition(self) -> bool:
        return self.spec.parent_resource.ready_condition


class Decorator(ControllerType):
    """A DecoratorController. Its attachments carry its name, and something else manages the parent."""

    SPEC = DecoratorSpec
    WORDS = Vocabulary("object", "attachments")
    REPLY = DecoratorReply
    PARENT_FIRST = True
    MAY_PATCH_PARENT = True

    def child_selector(self, parent: CachedObject) -> ChildSelector:
        return ChildSelector(decorator=self.name, former_decorators=tuple(self.spec.former_names))

    def may_own(self, child: CachedObject) -> bool:
        return child.our_annotations.get(names.DECORATOR) in (self.name, *self.spec.former_names)

    def parent_selector(self, rule: ParentRule) -> ParentSelector:
        assert isinstance(rule, Target)
        annotations = selectors.compiled(rule.annotation_selector)
        return super().parent_selector(rule)._replace(annotations=annotations)

    @property
    def status_manager(self) -> str:
        return names.status_manager(self.name)

    def metadata_edit(self, reply: Reply) -> MetadataEdit | None:
        assert isinstance(reply, DecoratorReply)
        if not reply.labels and not reply.annotations:
            return None
        return MetadataEdit("the hook returned them", reply.labels or {}, reply.annotations or {})


CONTROLLER_TYPES: Mapping[str, type[ControllerType]] = {
    controller_type.SPEC.RESOURCE.kind: controller_type for controller_type in (Composite, Decorator)
}
"""Every type of controller, by its kind."""
CONTROLLER_RESOURCES = tuple(controller_type.SPEC.RESOURCE for controller_type in CONTROLLER_TYPES.values())


def parse_spec(kind: str, spec: Any, forbid_unknown: bool = False) -> ControllerSpec:
    """Validate the spec of a controller of this kind. Raises InvalidSpec."""
    return validate(CONTROLLER_TYPES[kind].SPEC, spec, InvalidSpec, at="spec", forbid_unknown=forbid_unknown)


def read_controller(resource: Resource, obj: CachedObject) -> ControllerType:
    """Read a controller object as its type. Raises InvalidSpec."""
    spec = parse_spec(resource.kind, obj.decode().get("spec"))
    return CONTROLLER_TYPES[resource.kind](obj.name, spec)
