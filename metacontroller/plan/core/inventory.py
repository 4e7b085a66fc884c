"""The inventory: an annotation on a parent that lists what owner references do not show.

It lists the kinds that the parent's outside children may have, the objects that it has patched, and the
conditions that a decorator has set. It holds no values. Each entry is stored before the first write that it
describes. We can therefore clean up after a parent following any downtime, even if the hook or the controller
no longer mentions that kind, patch or condition.
"""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import msgspec

from metacontroller.model import jsontext, names
from metacontroller.model.errors import SyncError
from metacontroller.model.objects import CachedObject, Key, format_key, qualified

MAX_PATCH_BYTES = 200 * 1024
"""The server allows 256 KiB for all of an object's annotations."""


class ChildKind(msgspec.Struct, frozen=True, order=True, rename="camel"):
    """A kind of child, as a rule names it."""

    api_version: str
    resource: str

    def __str__(self) -> str:
        return qualified(self.resource, self.api_version)


class PatchedObject(NamedTuple):
    """An object that may have fields from our patch. The object's managedFields say which fields."""

    api_version: str
    kind: str
    key: Key
    forced: bool
    """Whether the object was patched with `force`. If so, the values stay when the patch is removed."""

    @property
    def identity(self) -> tuple[str, Key]:
        """The object's group, kind and key, without the API version."""
        return qualified(self.kind, self.api_version), self.key

    def __str__(self) -> str:
        return f"{self.kind} {format_key(self.key)}"


Patches = Mapping[tuple[str, Key], PatchedObject]
"""Patched objects by their identity."""


class Inventory(NamedTuple):
    """The inventory that one controller keeps on one parent."""

    outside: tuple[ChildKind, ...] = ()
    """The kinds of children outside the parent's namespace that are to be deleted with it."""
    patches: Patches = MappingProxyType({})
    conditions: tuple[str, ...] = ()
    """The types of the conditions that a decorator has set in the parent's status."""


class _PatchGroup(msgspec.Struct, rename="camel", omit_defaults=True):
    api_version: str
    kind: str
    names: list[str]
    force: bool = False


class _Stored(msgspec.Struct, omit_defaults=True):
    outside: tuple[ChildKind, ...] = ()
    patches: tuple[_PatchGroup, ...] = ()
    conditions: tuple[str, ...] = ()


_EMPTY = Inventory()


class InventoryAnnotation(NamedTuple):
    """Reads and edits the inventory that parents have for one controller."""

    name: str
    patch_record: str
    """The annotation of stored format 2, which has only the patches. The next change moves them to `name`."""

    @classmethod
    def of(cls, kind: str, controller: str) -> "InventoryAnnotation":
        """The annotation of the controller with this kind and name."""
        return cls(names.inventory(kind, controller), names.patch_record(kind, controller))

    def read(self, parent: CachedObject) -> Inventory:
        """Read a parent's inventory. Raises SyncError if the annotation is malformed."""
        annotations = parent.our_annotations
        if self.name not in annotations and self.patch_record not in annotations:
            return _EMPTY
        stored = _decoded(annotations, self.name, _Stored) or _Stored()
        groups = (*(_decoded(annotations, self.patch_record, list[_PatchGroup]) or ()), *stored.patches)
        patches = {}
        for group in groups:
            for text in group.names:
                namespace, _, name = text.rpartition("/")
                patched = PatchedObject(group.api_version, group.kind, (namespace, name), group.force)
                if name:
                    patches[patched.identity] = patched
        return Inventory(stored.outside, patches, stored.conditions)

    def read_leniently(self, parent: CachedObject) -> Inventory:
        """Read a parent's inventory, or an empty one if it is malformed. An edit of it reports the error."""
        try:
            return self.read(parent)
        except SyncError:
            return _EMPTY

    def setting(self, **parts: Any) -> Callable[[CachedObject], Mapping[str, str | None]]:
        """A function for `MetadataEdit.annotate` that replaces these fields of a parent's `Inventory`."""

        def annotations(parent: CachedObject) -> Mapping[str, str | None]:
            return {self.name: encode(self.read(parent)._replace(**parts)), self.patch_record: None}

        return annotations


def encode(inventory: Inventory) -> str | None:
    """The annotation's value; None for an empty inventory."""
    if not any(inventory):
        return None
    grouped: dict[tuple[str, str, bool], list[str]] = {}
    for patched in sorted(inventory.patches.values()):
        grouped.setdefault((patched.api_version, patched.kind, patched.forced), []).append(
            format_key(patched.key)
        )
    groups = (_PatchGroup(version, kind, keys, forced) for (version, kind, forced), keys in grouped.items())
    return jsontext.encode(_Stored(inventory.outside, tuple(groups), inventory.conditions)).decode()


def _decoded(annotations: Mapping[str, str], name: str, type_: Any) -> Any:
    try:
        return msgspec.json.decode(annotations[name], type=type_) if name in annotations else None
    except msgspec.DecodeError:
        raise SyncError(
            f"the parent's annotation {name} cannot be read, so what it lists is neither written nor removed;"
            " restore the annotation, or remove it"
        ) from None
