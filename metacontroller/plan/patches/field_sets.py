"""The fields that an entry of managedFields lists, as a set, and their values in an object.

A field is spelt as the server spells it: ("f:spec", "f:ports", 'k:{"port":80}', "f:name"). That spelling
says how each list merges, so no schema is needed to follow it.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from metacontroller.model import jsontext
from metacontroller.model.jsontext import Object
from metacontroller.plan.apply.managed_fields import names_item

Field = tuple[str, ...]
FieldSet = frozenset[Field]


def listed_in(entries: Iterable[Object]) -> FieldSet:
    """The fields that any of these entries of managedFields owns."""
    return frozenset(field for entry in entries for field in _members(entry.get("fieldsV1") or {}, ()))


def encode(fields: FieldSet) -> Object:
    """The fieldsV1 of an entry that owns these fields."""
    containers = containers_of(fields)
    root: Object = {}
    for field in sorted(fields):
        node = root
        for name in field:
            node = node.setdefault(name, {})
        if field in containers:
            node["."] = {}
    return root


def containers_of(fields: FieldSet) -> FieldSet:
    """The maps, lists and items that these fields are inside of."""
    return frozenset(field[:length] for field in fields for length in range(1, len(field)))


def with_containers(fields: FieldSet) -> FieldSet:
    """The fields, and everything that they are inside of."""
    return fields | containers_of(fields)


def is_item(field: Field) -> bool:
    """Whether the field is an item of a list."""
    return not field[-1].startswith("f:")


def is_key(field: Field) -> bool:
    """Whether the field identifies the item that it is in, which therefore cannot do without it."""
    return len(field) > 1 and field[-2].startswith("k:") and field[-1][2:] in jsontext.decode(field[-2][2:])


def lookup(value: Any, field: Field) -> Any:
    """The value of a field, or None."""
    for name in field:
        index = _index(value, name)
        if index is None:
            return None
        value = value[index]
    return value


def replaced(value: Any, field: Field, new: Any) -> Any:
    """A copy in which an existing field has a new value, or is gone if `new` is None."""
    if not field:
        return new
    index = _index(value, field[0])
    if index is None:
        return value
    result = value.copy()
    result[index] = replaced(value[index], field[1:], new)
    if result[index] is None:
        del result[index]
    return result


def describe(field: Field) -> str:
    """A field for people to read: spec.ports[port=80].name."""
    return "".join(map(_describe_step, field)).removeprefix(".")


def _members(node: Object, field: Field) -> Iterator[Field]:
    if field and (not node or "." in node):
        yield field
    for name, below in node.items():
        if name != ".":
            yield from _members(below, (*field, name))


def _index(value: Any, name: str) -> str | int | None:
    if isinstance(value, list):
        return next((position for position, item in enumerate(value) if names_item(name, item)), None)
    return name[2:] if isinstance(value, dict) and name.startswith("f:") and name[2:] in value else None


def _describe_step(name: str) -> str:
    if name.startswith("k:"):
        return f"[{','.join(f'{key}={value}' for key, value in jsontext.decode(name[2:]).items())}]"
    return f".{name[2:]}" if name.startswith("f:") else f"[{name[2:]}]"
