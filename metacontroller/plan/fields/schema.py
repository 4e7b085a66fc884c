"""Finds out how a field merges: from the server's OpenAPI document, or by a guess if that does not say."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from metacontroller.model.objects import Resource
from metacontroller.plan.fields.paths import MergeKey, Path

_TCP = (("protocol", "TCP"),)
GUESSED_KEYS = (
    *(MergeKey((field,)) for field in ("containerPort", "port", "mountPath", "name", "uid", "ip", "path")),
    MergeKey(("containerPort", "protocol"), _TCP),
    MergeKey(("port", "protocol"), _TCP),
)
"""The merge keys to try, in order. The first seven are v4's, so that a list that v4 merged still merges."""
_SET = MergeKey(())
_METADATA_MAPS = (("metadata", "labels"), ("metadata", "annotations"))
_METADATA_SET = ("metadata", "finalizers")


class _Node(msgspec.Struct, gc=False):
    """One OpenAPI schema, without the descriptions that make up most of a document."""

    properties: dict[str, "_Node"] = {}
    items: "_Node | None" = None
    values: "_Node | bool" = msgspec.field(default=False, name="additionalProperties")
    default: Any = None
    reference: str = msgspec.field(default="", name="$ref")
    all_of: tuple["_Node", ...] = msgspec.field(default=(), name="allOf")
    list_type: str = msgspec.field(default="", name="x-kubernetes-list-type")
    list_keys: tuple[str, ...] = msgspec.field(default=(), name="x-kubernetes-list-map-keys")
    patch_key: str = msgspec.field(default="", name="x-kubernetes-patch-merge-key")
    kinds: tuple[dict[str, str], ...] = msgspec.field(default=(), name="x-kubernetes-group-version-kind")


class _Components(msgspec.Struct):
    schemas: dict[str, _Node] = {}


class _Document(msgspec.Struct):
    components: _Components


_EMPTY_NODE = _Node()


@dataclass(frozen=True, slots=True)
class Schema:
    """The schema of one path in an object. A path that the document does not describe has an empty schema."""

    _node: _Node
    _definitions: Mapping[str, _Node]

    def field(self, name: str) -> "Schema":
        """The schema of one field of this struct, or of one entry of this map."""
        values = self._node.values
        other = values if isinstance(values, _Node) else None
        return self._inner(self._node.properties.get(name, other))

    def item(self) -> "Schema":
        """The schema of this list's items."""
        return self._inner(self._node.items)

    def is_map(self, path: Path) -> bool:
        """Whether this value's entries are independent. Labels are, and the fields of a probe are not."""
        return self._node.values is not False or path[-2:] in _METADATA_MAPS

    def declared_key(self, path: Path) -> MergeKey | None:
        """The merge key of a list that is declared to be a map or a set."""
        if self._node.list_type == "set" or path[-2:] == _METADATA_SET:
            return _SET
        if self._node.patch_key and not self._node.list_type:
            # Older servers publish only a patch merge key for most built-in lists, such as env and volumes.
            return MergeKey((self._node.patch_key,))
        if self._node.list_type != "map":
            return None
        fields = self._node.list_keys
        properties = self.item()._node.properties
        defaults = tuple((field, properties.get(field, _EMPTY_NODE).default) for field in fields)
        scalars = tuple((field, default) for field, default in defaults if isinstance(default, str | int))
        return MergeKey(fields, scalars)

    def merge_key(self, path: Path, *lists: list[Any]) -> MergeKey | None:
        """The key by which these versions of one list are merged, or None if it is replaced whole.

        The key is guessed even for a list that is declared atomic. That is compatible with v4, which kept the
        subjects that other writers added to a role binding.
        """
        declared = self.declared_key(path)
        if declared and all(map(declared.fits, lists)):
            return declared
        return guess_key(*lists)

    def _inner(self, node: _Node | None) -> "Schema":
        if node is None:
            return UNKNOWN
        # A reference that has a description beside it comes wrapped in allOf.
        reference = node.all_of[0].reference if node.all_of else node.reference
        name = reference.rpartition("/")[2]
        return Schema(self._definitions.get(name, node), self._definitions)


UNKNOWN = Schema(_EMPTY_NODE, {})


def guess_key(*lists: list[Any]) -> MergeKey | None:
    """The first of `GUESSED_KEYS` that identifies the items of every one of these lists, or None."""
    first = next((items[0] for items in lists if items), None)
    for key in GUESSED_KEYS:
        if isinstance(first, dict) and key.fields[0] not in first:
            continue
        if all(map(key.fits, lists)):
            return key
    return None


class Document:
    """The schemas of one API version, from its OpenAPI v3 document. An unreadable document has no schemas."""

    def __init__(self, text: bytes) -> None:
        try:
            self._definitions = msgspec.json.decode(text, type=_Document).components.schemas
        except (msgspec.DecodeError, RecursionError):
            self._definitions = {}
        self._kinds = {
            (kind.get("group"), kind.get("kind")): node
            for node in self._definitions.values()
            for kind in node.kinds
        }

    def schema_of(self, resource: Resource) -> Schema:
        """The schema of a whole object of this resource."""
        node = self._kinds.get((resource.group, resource.kind))
        return UNKNOWN if node is None else Schema(node, self._definitions)
