"""Represents the fields that managedFields entries list as a set, and reads and edits their values.

A field is written in the server's notation: ("f:spec", "f:ports", 'k:{"port":80}', "f:name"). The notation
says how each list item is identified, so no schema is needed to find the field in an object.

`conflicts` and `held_keys` cover a gap in the server's records for Secrets. A manager that applies stringData
is recorded as the owner of stringData.<key>, although the value is stored as data.<key>. The server sees no
owner for that key of data, so a patch could overwrite it without a conflict, and later remove it.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from metacontroller.model import jsontext
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig
from metacontroller.model.secrets import is_secret
from metacontroller.plan.fields.managed_fields import names_item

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
    """The maps, lists and list items that contain these fields."""
    return frozenset(field[:length] for field in fields for length in range(1, len(field)))


def with_containers(fields: FieldSet) -> FieldSet:
    """The fields together with everything that contains them."""
    return fields | containers_of(fields)


def is_item(field: Field) -> bool:
    """Whether the field is an item of a list."""
    return not field[-1].startswith("f:")


def is_key(field: Field) -> bool:
    """Whether the field is part of a list item's key, and so cannot be removed from the item."""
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
    """A copy in which an existing field has a new value, or is removed if `new` is None."""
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
    """Format a field for people to read, as in spec.ports[port=80].name."""
    return "".join(map(_describe_step, field)).removeprefix(".")


def conflicts(live: Object, fields: Object) -> list[tuple[str, str]]:
    """The keys of a Secret patch that another manager has set to other values through stringData.

    Each is returned with a cause that names the manager.
    """
    wanted = fields.get("data")
    if not isinstance(wanted, dict):
        return []
    return [
        (f"data.{key}", f'conflict with "{manager}", which set it through stringData')
        for key, manager in _holders(live).items()
        if key in wanted and dig(live, "data", key) not in (None, wanted[key])
    ]


def held_keys(live: Object) -> FieldSet:
    """The keys of data that managers have set through stringData."""
    return frozenset(("f:data", f"f:{key}") for key in _holders(live))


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


def _holders(live: Object) -> dict[str, str]:
    if not is_secret(live):
        return {}
    return {
        field.removeprefix("f:"): entry.get("manager", "")
        for entry in live["metadata"].get("managedFields") or ()
        for field in dig(entry, "fieldsV1", "f:stringData") or ()
        if field.startswith("f:")
    }
