"""What server-side apply remembers of us, in an object's managedFields."""

from typing import Any

from metacontroller.model import jsontext, names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import with_metadata, with_strings


def applied_by(live: Object, manager: str) -> Object | None:
    """The part of the object that this manager's last apply owns."""
    for entry in _entries(live, manager, "Apply"):
        everyones = [each.get("fieldsV1") or {} for each in live["metadata"]["managedFields"]]
        owned: Object = _extract(live, entry.get("fieldsV1") or {}, everyones)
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


def _extract(value: Any, fields: Object, everyones: list[Object]) -> Any:
    """`everyones` has what each manager owns at this place."""

    def below(item: Any, name: str) -> Any:
        return _extract(item, fields[name], [each[name] for each in everyones if name in each])

    if not any(everyones):
        # A scalar, or an atomic map or list, which is owned whole. A map that we applied empty looks the
        # same, until someone owns a part of it.
        return value
    if isinstance(value, dict):
        return {name: below(item, f"f:{name}") for name, item in value.items() if f"f:{name}" in fields}
    if not isinstance(value, list):
        return value
    keyed = [(name, jsontext.decode(name[2:])) for name in fields if name.startswith("k:")]
    if not keyed:
        return value if fields else []
    return [
        below(item, name) | {field: item[field] for field in key if field in item}
        for item in value
        for name, key in keyed
        if all(item.get(field, wanted) == wanted for field, wanted in key.items())
    ]
