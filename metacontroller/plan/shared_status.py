"""Merges a decorator's status into one that other controllers write too.

What the hook returns is set. What it leaves out is removed only if this decorator wrote it, which the server
records in managedFields under the decorator's own field manager. A list is one value, except for
`conditions`, which is merged by type. For most custom resources the server does not record who wrote which
condition, so the parent's inventory lists the types that are ours.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

from metacontroller.model import jsontext, names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig
from metacontroller.model.status import conditions_of


class MergedStatus(NamedTuple):
    """The status to store, and the types of the conditions in the stored or the new one that are ours."""

    status: Object
    conditions: tuple[str, ...]


def merge(live: Object, returned: Object, manager: str, recorded: Collection[str]) -> MergedStatus:
    """Merge a returned status into an object's. `recorded` has the types of our conditions so far."""
    stored = live["status"] if isinstance(live.get("status"), dict) else {}
    ours, theirs = _field_sets(live, manager)
    if not (_is_keyed_by_type(stored.get("conditions")) and _is_keyed_by_type(returned.get("conditions"))):
        return MergedStatus(_merged(stored, returned, ours, theirs), ())

    status = _merged(_without_conditions(stored), _without_conditions(returned), ours, theirs)
    present = {each["type"]: each for each in conditions_of(stored)}
    wanted = {each["type"]: each for each in conditions_of(returned)}
    changed = {type_ for type_, each in wanted.items() if not jsontext.same(present.get(type_), each)}
    own = (present.keys() & {*recorded, *_condition_types(ours)}) | changed
    conditions = [each for type_, each in (present | wanted).items() if type_ in wanted or type_ not in own]
    if conditions or returned.get("conditions") == [] or stored.get("conditions") == []:
        status["conditions"] = conditions
    return MergedStatus(status, tuple(sorted(own)))


def _field_sets(live: Object, manager: str) -> tuple[list[Object], list[Object]]:
    """What our field managers own in the status, and what the others own, in the form of fieldsV1."""
    ours: list[Object] = []
    theirs: list[Object] = []
    for entry in live["metadata"].get("managedFields") or ():
        fields = dig(entry, "fieldsV1", "f:status")
        if fields is None:
            continue
        # Before decorators had a manager each, they shared that of composites, which set observedGeneration.
        is_inherited = entry.get("manager") == names.COMPONENT and "f:observedGeneration" not in fields
        (ours if is_inherited or entry.get("manager") == manager else theirs).append(fields)
    return ours, theirs


def _merged(stored: Object, returned: Object, ours: list[Object], theirs: list[Object]) -> Object:
    result = {}
    for key, value in (stored | returned).items():
        wanted = returned.get(key)
        present = stored.get(key)
        own = _below(ours, key)
        others = _below(theirs, key)
        is_ours_alone = bool(own) and not others and not any(each.keys() - {"."} for each in own)
        if is_ours_alone and (not isinstance(present, dict) or not any(own)):
            # A scalar, a list or an atomic map, which has one owner as a whole.
            value = wanted
        elif isinstance(present, dict) and isinstance(wanted, dict | None):
            value = _merged(present, wanted or {}, own, others)
            if not value and wanted is None and own and not others:
                value = None
        elif wanted is None:
            value = None if own and not others else present
        if value is not None:
            result[key] = value
    return result


def _below(field_sets: list[Object], key: str) -> list[Object]:
    return [each[f"f:{key}"] for each in field_sets if f"f:{key}" in each]


def _condition_types(ours: list[Object]) -> set[str]:
    """The conditions that the server lists as added by us, where the schema makes the list a map."""
    items = (item for each in _below(ours, "conditions") for item in each.items())
    return {
        jsontext.decode(name[2:]).get("type")
        for name, fields in items
        if name.startswith("k:") and "." in fields
    }


def _is_keyed_by_type(conditions: Any) -> bool:
    if not isinstance(conditions, list):
        return conditions is None
    types = [dig(each, "type") for each in conditions]
    return all(isinstance(each, str) for each in types) and len(set(types)) == len(types)


def _without_conditions(status: Object) -> Object:
    return {key: value for key, value in status.items() if key != "conditions"}
