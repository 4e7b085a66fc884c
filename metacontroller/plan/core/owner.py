"""A parent as the owner of children, and the two ways to link a child to it.

The usual link is a controller reference. A child that must outlive its parent, or that is outside the
parent's namespace, has a tracking label instead: the parent's UID, with its address in an annotation.

A restore from a backup gives every object a new UID, and strips owner references. So a child with a
controller reference also has the origin annotation, `KIND/PARENT/CHILD`, by which the restored parent finds
it again. The child's own name is in it so that a copy under another name belongs to nobody. The parent's
namespace is not, so that a backup can be restored into another one.
"""

from collections.abc import Callable, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from metacontroller.model import names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import (
    CachedObject,
    Key,
    Resource,
    format_key,
    qualified,
    with_annotations,
    with_labels,
    with_metadata,
)
from metacontroller.model.rules import ChildRule, PatchRule
from metacontroller.model.selectors import Selector
from metacontroller.plan.core.data import DATA_RESOURCES
from metacontroller.plan.core.overlap import ControllerSelection


class ChildSelector(msgspec.Struct, frozen=True):
    """How a controller recognises one parent's children."""

    selector: Selector | None = None
    """If set, orphans that match are adopted, and children that stop matching are released."""
    labels: Mapping[str, str] = {}
    """The labels that we add to every child."""
    decorator: str | None = None
    """The decorator's name, which its attachments carry."""
    former_decorators: tuple[str, ...] = ()
    """The decorator's former names, which its attachments carry until they are relinked."""

    def has_mark(self, obj: CachedObject) -> bool:
        """Whether an object has this decorator's annotation or, for a composite, no decorator's."""
        return obj.our_annotations.get(names.DECORATOR) in (self.decorator, *self.former_decorators)

    def has_former_mark(self, obj: CachedObject) -> bool:
        """Whether an attachment has one of the decorator's former names."""
        return obj.our_annotations.get(names.DECORATOR) in self.former_decorators

    def selects(self, obj: CachedObject) -> bool:
        """Whether an object may be a child, whoever controls it."""
        if self.selector:
            return self.selector.matches(obj.labels)
        return self.has_mark(obj)


class ControllerReference(msgspec.Struct, frozen=True):
    """The controlling owner of an object, by controller reference or by tracking label."""

    group_kind: str
    key: Key
    """For an owner reference, this has the owned object's namespace even if the owner is cluster-scoped."""
    uid: str

    @property
    def name(self) -> str:
        """The controlling object's name."""
        return self.key[1]


def controller_of(obj: CachedObject) -> ControllerReference | None:
    """The controlling owner of an object, or None."""
    if reference := obj.controller_ref:
        group_kind = qualified(reference.kind, reference.api_version)
        return ControllerReference(group_kind, (obj.namespace, reference.name), reference.uid)
    if address := tracked_parent(obj):
        group_kind, namespace, name = address.split("/")
        return ControllerReference(group_kind, (namespace, name), obj.labels[names.PARENT_UID])
    return None


def tracked_parent(obj: CachedObject) -> str | None:
    """The address of the parent whose tracking label an object has. A controller reference overrides it."""
    address = obj.our_annotations.get(names.PARENT)
    if not address or address.count("/") != 2:
        return None
    return address if names.PARENT_UID in obj.labels and not obj.controller_ref else None


def made_for(obj: CachedObject) -> str | None:
    """The address of the parent that an object was made for, if it has lost its controller reference."""
    origin = obj.our_annotations.get(names.ORIGIN)
    if not origin or origin.count("/") < 2 or controller_of(obj):
        return None
    group_kind, parent, child = origin.split("/", 2)
    namespace = {format_key(obj.key): "", obj.name: obj.namespace}.get(child)
    return None if namespace is None else f"{group_kind}/{namespace}/{parent}"


class Owner(msgspec.Struct, frozen=True):
    """One parent, with what is needed to recognise its children and to write them."""

    resource: Resource
    parent: CachedObject
    child_selector: ChildSelector
    outside_finalizer: str
    namespace_labels: Callable[[str], Mapping[str, str] | None]
    """The labels of a namespace; None if there is no such namespace."""
    server_side: bool
    field_manager: str
    other_controllers: Sequence[ControllerSelection] = ()
    """The CompositeControllers that select this parent too."""

    def __str__(self) -> str:
        return self.resource.describe(self.parent.key)

    @property
    def address(self) -> str:
        """The parent's kind, namespace and name. Unlike the UID, they are the same for a recreated parent."""
        namespace, name = self.parent.key
        return f"{self.resource.group_kind}/{namespace}/{name}"

    def with_parent(self, parent: CachedObject) -> "Owner":
        """A copy with another version of the parent."""
        return replace(self, parent=parent)

    def holds(self, obj: CachedObject) -> bool:
        """Whether this parent, identified by its UID, controls an object."""
        controller = controller_of(obj)
        return controller is not None and controller.uid == self.parent.uid and obj.uid != self.parent.uid

    def is_outside(self, namespace: str) -> bool:
        """Whether an owner reference to the parent would be invalid in this namespace."""
        home, _ = self.parent.key
        return namespace != home and home != ""

    def permits(self, rule: ChildRule | PatchRule, namespace: str) -> bool:
        """Whether a rule allows objects in this namespace. The empty namespace means cluster scope."""
        if not self.is_outside(namespace):
            return True
        if not rule.outside:
            return False
        if not namespace:
            return rule.outside.cluster_scoped
        if not rule.outside.namespace_selector:
            return False
        labels = self.namespace_labels(namespace)
        return labels is not None and rule.outside.namespace_selector.compiled().matches(labels)

    def only_creates(self, rule: ChildRule, namespace: str) -> bool:
        """Whether a child is cluster-scoped although its rule's `outside` does not allow that.

        Such a child is created if it is missing. It is never updated, and the hook does not see it.
        """
        return not namespace and not self.permits(rule, namespace)

    def is_retained(self, rule: ChildRule) -> bool:
        """Whether children of this kind must outlive the parent, by our rule or another controller's."""
        return rule.retained or any(other.retains(rule) for other in self.other_controllers)

    def sharing(self, resource: Resource) -> list[str]:
        """The other controllers of this parent that have children of this kind too."""
        return [other.controller for other in self.other_controllers if other.declares(resource)]

    def tracks_by_label(self, rule: ChildRule | None, namespace: str) -> bool:
        """Whether such a child gets a tracking label in place of a controller reference."""
        if rule is None:
            return False
        if not self.is_outside(namespace):
            return rule.retained
        if self.only_creates(rule, namespace):
            # A child with the label is deleted with its parent. A retained child, or one that holds data,
            # therefore gets no label here: data is deleted only if the rule asks for that with `outside`.
            return not rule.retained and qualified(rule.resource, rule.api_version) not in DATA_RESOURCES
        return rule.retained or self.permits(rule, namespace)

    def reference(self) -> Object:
        """An owner reference to the parent."""
        return {
            "apiVersion": self.resource.api_version,
            "kind": self.resource.kind,
            "name": self.parent.name,
            "uid": self.parent.uid,
        }

    def linked(self, body: Object, *, tracked: bool) -> Object:
        """A copy of the object, linked to this parent by tracking label or by controller reference."""
        if tracked:
            body = with_labels(self.disowned(body), {names.PARENT_UID: self.parent.uid})
            return with_annotations(body, {names.PARENT: self.address})
        references = body["metadata"].get("ownerReferences") or []
        supplied: Object = next((ref for ref in references if ref.get("uid") == self.parent.uid), {})
        ours = {"blockOwnerDeletion": True, **supplied, **self.reference(), "controller": True}
        body = self.unlinked(body)
        others = body["metadata"].get("ownerReferences") or ()
        return self.with_origin(with_metadata(body, ownerReferences=[*others, ours]))

    def with_origin(self, body: Object) -> Object:
        """A copy of a child with its origin annotation. A child that has no name yet gets none."""
        namespace, name = body["metadata"].get("namespace", ""), body["metadata"].get("name")
        if not name:
            return body
        child = name if namespace == self.parent.namespace else format_key((namespace, name))
        return with_annotations(
            body, {names.ORIGIN: f"{self.resource.group_kind}/{self.parent.name}/{child}"}
        )

    def unlinked(self, body: Object) -> Object:
        """The object with neither kind of link to this parent."""
        body = self.disowned(body)
        if names.PARENT_UID not in (body["metadata"].get("labels") or ()):
            return body
        body = with_labels(body, {names.PARENT_UID: None})
        return with_annotations(body, {names.PARENT: None})

    def disowned(self, body: Object) -> Object:
        """The object without any owner reference to this parent."""
        if "ownerReferences" not in body["metadata"]:
            return body
        body = with_metadata(body)
        owners = body["metadata"].pop("ownerReferences") or ()
        others = [ref for ref in owners if not isinstance(ref, dict) or ref.get("uid") != self.parent.uid]
        return with_metadata(body, ownerReferences=others) if others else body
