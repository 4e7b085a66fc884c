"""The fields that an entry of managedFields lists, as a set, and their values in an object.

A field is spelt as the server spells it: ("f:spec", "f:ports", 'k:{"port":80}', "f:name"). That spelling
says how each list merges, so no schema is needed to follow it.

Finds the conflicts over a Secret's keys that the server misses.

A manager that applies stringData is recorded as owning stringData.<key>, although the value is stored as
data.<key>. To the server that key of data is nobody's, so a patch could overwrite it, and later remove it.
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


def conflicts(live: Object, fields: Object) -> list[tuple[str, str]]:
    """The fields of a patch that another manager has set to another value, each with that manager."""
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


def _holders(live: Object) -> dict[str, str]:
    if not is_secret(live):
        return {}
    return {
        field.removeprefix("f:"): entry.get("manager", "")
        for entry in live["metadata"].get("managedFields") or ()
        for field in dig(entry, "fieldsV1", "f:stringData") or ()
        if field.startswith("f:")
    }
