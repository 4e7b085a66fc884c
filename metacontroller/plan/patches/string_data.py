"""Finds the conflicts over a Secret's keys that the server misses.

A manager that applies stringData is recorded as owning stringData.<key>, although the value is stored as
data.<key>. To the server that key of data is nobody's, so a patch could overwrite it, and later remove it.
"""

from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig
from metacontroller.model.secrets import is_secret
from metacontroller.plan.patches.field_sets import FieldSet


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
