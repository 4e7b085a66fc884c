"""What server-side apply remembers of us, in an object's managedFields."""

from typing import Any

from metacontroller.model import jsontext, names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import with_metadata, with_strings


def applied_by(live: Object, manager: str) -> Object | None:
    """The part of the object that this manager's last apply owns."""
    for entry in _entries(live, manager, "Apply"):
        owned: Object = _extract(live, entry.get("fieldsV1") or {})
        return owned
    return None


def handed_to_apply(applied: Object) -> Object:
    """An applied object, less what dynamic apply left on it.

    Our earlier updates co-own every field that they set, which would keep a later apply from removing it.
    """
    ours = _entries(applied, names.COMPONENT, "Update")
    others = [entry for entry in applied["metadata"]["managedFields"] if entry not in ours]
    return with_strings(
        with_metadata(applied, managedFields=others), "annotations", {names.LAST_APPLIED: None}
    )


def _entries(live: Object, manager: str, operation: str) -> list[Object]:
    return [
        entry
        for entry in live["metadata"].get("managedFields") or ()
        if (entry.get("manager"), entry.get("operation"), entry.get("subresource"))
        == (manager, operation, None)
    ]


def _extract(value: Any, fields: Object) -> Any:
    if not fields:
        # A scalar, or an atomic map or list, which is owned whole.
        return value
    if isinstance(value, dict):
        owned = {name[2:]: inner for name, inner in fields.items() if name.startswith("f:")}
        return {name: _extract(item, owned[name]) for name, item in value.items() if name in owned}
    if not isinstance(value, list):
        return value
    keyed = [(jsontext.decode(name[2:]), inner) for name, inner in fields.items() if name.startswith("k:")]
    if not keyed:
        return value
    return [
        _extract(item, inner) | {field: item[field] for field in key if field in item}
        for item in value
        for key, inner in keyed
        if all(item.get(field, wanted) == wanted for field, wanted in key.items())
    ]
