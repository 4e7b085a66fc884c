"""A parent, and what makes an object its child: an owner reference or, where none can be, a tie."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from metacontroller.model import names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Key, Resource, group_of, with_metadata, with_strings
from metacontroller.model.rules import ChildRule
from metacontroller.model.selectors import Selector


class ChildSelector(NamedTuple):
    """How a controller recognises one parent's children."""

    selector: Selector | None = None
    """With one, orphans that match are adopted, and children that cease to match are released."""
    labels: Mapping[str, str] = {}
    """Added to children that lack them."""
    decorator: str | None = None
    """The decorator's name, which its attachments carry."""

    def selects(self, obj: CachedObject) -> bool:
        if self.selector:
            return self.selector.matches(obj.labels)
        return obj.our_annotations.get(names.DECORATOR) == self.decorator


class ControllerReference(NamedTuple):
    """Whoever controls an object."""

    group_kind: str
    key: Key
    """With an owner reference, the namespace is the object's own, which a cluster-scoped owner lacks."""
    uid: str


def controller_of(obj: CachedObject) -> ControllerReference | None:
    if reference := obj.controller_ref:
        group_kind = f"{reference.kind}.{group_of(reference.api_version)}".rstrip(".")
        return ControllerReference(group_kind, (obj.namespace, reference.name), reference.uid)
    if address := tracked_parent(obj):
        group_kind, namespace, name = address.split("/")
        return ControllerReference(group_kind, (namespace, name), obj.labels[names.PARENT_UID])
    return None


def tracked_parent(obj: CachedObject) -> str | None:
    """The address of the parent that an object is tied to."""
    address = obj.our_annotations.get(names.PARENT)
    tracked = (
        address and address.count("/") == 2 and not obj.controller_ref and names.PARENT_UID in obj.labels
    )
    return address if tracked else None


@dataclass(slots=True)
class Owner:
    resource: Resource
    parent: CachedObject
    child_selector: ChildSelector
    outside_finalizer: str
    namespace_labels: Callable[[str], Mapping[str, str] | None]
    server_side: bool
    field_manager: str

    @property
    def address(self) -> str:
        """What a later parent of the same kind, namespace and name has in common with this one."""
        return "/".join((self.resource.group_kind, *self.parent.key))

    def holds(self, obj: CachedObject) -> bool:
        found = controller_of(obj)
        return found is not None and found.uid == self.parent.uid != obj.uid

    def is_outside(self, namespace: str) -> bool:
        """Whether an owner reference to the parent would be invalid there."""
        return bool(self.parent.namespace) and namespace != self.parent.namespace

    def permits(self, rule: ChildRule, namespace: str) -> bool:
        if not self.is_outside(namespace):
            return True
        if not rule.outside or not namespace:
            return bool(rule.outside and rule.outside.cluster_scoped)
        if not rule.outside.namespace_selector:
            return False
        labels = self.namespace_labels(namespace)
        return labels is not None and rule.outside.namespace_selector.compiled().matches(labels)

    def tracks_by_label(self, rule: ChildRule | None, namespace: str) -> bool:
        return rule is not None and (
            rule.retained or (self.is_outside(namespace) and self.permits(rule, namespace))
        )

    def reference(self) -> Object:
        parent = self.parent
        return {
            "apiVersion": self.resource.api_version,
            "kind": self.resource.kind,
            "name": parent.name,
            "uid": parent.uid,
        }

    def linked(self, body: Object, *, tracked: bool) -> Object:
        """The object as this parent's child."""
        owners = body["metadata"].get("ownerReferences") or []
        if tracked:
            body = with_strings(self.disowned(body), "labels", {names.PARENT_UID: self.parent.uid})
            return with_strings(body, "annotations", {names.PARENT: self.address})
        supplied: Object = next(
            (reference for reference in owners if reference.get("uid") == self.parent.uid), {}
        )
        ours = {"blockOwnerDeletion": True, **supplied, **self.reference(), "controller": True}
        body = self.unlinked(body)
        return with_metadata(body, ownerReferences=[*(body["metadata"].get("ownerReferences") or ()), ours])

    def unlinked(self, body: Object) -> Object:
        body = self.disowned(body)
        if names.PARENT_UID not in (body["metadata"].get("labels") or ()):
            return body
        return with_strings(
            with_strings(body, "labels", {names.PARENT_UID: None}), "annotations", {names.PARENT: None}
        )

    def disowned(self, body: Object) -> Object:
        """The object without any owner reference to this parent."""
        if "ownerReferences" not in body["metadata"]:
            return body
        body = with_metadata(body)
        owners = body["metadata"].pop("ownerReferences") or ()
        others = [each for each in owners if not isinstance(each, dict) or each.get("uid") != self.parent.uid]
        return with_metadata(body, ownerReferences=others) if others else body
