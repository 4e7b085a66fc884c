"""Distinguishes a patch's own values from values that nobody owns.

No field manager owns what admission added, what the server defaulted, or a Secret's keys that were applied
as stringData. Server-side apply overwrites such a value without a conflict. It also removes a whole map,
list or item when the last owned field in it is dropped, whatever else it contains. `overlap` guards against
the first of these problems, and `remainder` against the second.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from metacontroller.model import jsontext
from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.plan.core.questions import NeedsServer
from metacontroller.plan.fields.managed_fields import applied_by, names_item
from metacontroller.plan.patches import field_sets
from metacontroller.plan.patches.field_sets import Field, FieldSet
from metacontroller.plan.patches.part import Part


class Overlap(NamedTuple):
    """The unowned fields that an apply would own from now on."""

    found: FieldSet
    """The existing values that the apply leaves unchanged, and the existing containers that it adds to."""
    overwritten: FieldSet
    """The values that the apply changes, and that removing the patch would not restore."""


def overlap(part: Part, after: Object) -> NeedsServer[Overlap]:
    """Find the unowned fields that an apply would take over. `after` is what that apply would store.

    Defaults are left out, because the server fills them in again when the patch is removed.
    """
    wanted = part.applied(after)
    containers = field_sets.containers_of(wanted)
    new = (wanted | containers) - field_sets.with_containers(part.applied()) - part.found()
    # If an object has no managedFields, the apply makes the server assign an owner to all existing fields,
    # which only `after` shows. A field that another parent has recorded as preexisting still counts as
    # unowned, because that parent may remove its patch before this one does.
    owned = (part.held_by_others() | part.held_by_others(after)) - part.found_by_any_patch()
    preexisting: set[Field] = set()
    overwritten: set[Field] = set()
    for field in sorted(new - owned):
        value = field_sets.lookup(part.live, field)
        if value is None:
            continue
        if field in containers:
            if not (value and _holds_independent_fields(field)):
                preexisting.add(field)
        elif not (yield from _is_default(part, field)):
            (preexisting if part.is_unchanged(after, field) else overwritten).add(field)
    return Overlap(frozenset(preexisting), frozenset(overwritten))


def remainder(part: Part, dropped: FieldSet) -> NeedsServer[Object]:
    """The live object without our dropped fields, but with everything inside them that is not ours.

    `dropped` includes the containers in which the patch sets nothing any more.
    """
    theirs = part.held_by_others() | field_sets.with_containers(field_sets.held_keys(part.live))
    inside: dict[Field, list[Field]] = {field: [] for field in (yield from _applied_empty(part, dropped))}
    for field in sorted(dropped):
        inside.setdefault(field[:-1], []).append(field)

    result = part.live
    pending = [field for field in sorted(dropped) if field[:-1] not in dropped]
    while pending:
        field = pending.pop()
        if field_sets.is_key(field) or field_sets.lookup(part.live, field) is None:
            continue
        if field not in theirs and (yield from _came_with_the_patch(part, field, inside)):
            result = field_sets.replaced(result, field, None)
        else:
            pending += inside.get(field, ())
    return result


def _applied_empty(part: Part, dropped: FieldSet) -> NeedsServer[FieldSet]:
    """The maps that the patch applied empty, so that nothing in them is ours.

    In managedFields such a map looks like an atomic map, all of which is ours. A dry run that applies the
    map's current content tells the two apart, because only an atomic map is then still listed as a whole.
    """
    leaves = dropped - field_sets.containers_of(dropped)
    maps = frozenset(
        field for field in leaves if isinstance(value := field_sets.lookup(part.live, field), dict) and value
    )
    if not maps:
        return maps
    owned = applied_by(part.live, part.apply_options.field_manager, part.apply_options.subresource) or {}
    answer = yield from part.dry_run("apply", part.apply_body(owned, this_version=True)).ask()
    return maps if isinstance(answer, ApiError) else maps & field_sets.containers_of(part.applied(answer))


def _came_with_the_patch(part: Part, field: Field, inside: Mapping[Field, list[Field]]) -> NeedsServer[bool]:
    """Whether a field that only we own contains nothing but our values and the server's additions to them.

    A probe's defaults must be removed with the probe, or an invalid probe would be left. To recognise such
    additions, a dry run asks what the server would store for our values alone.
    """
    value = field_sets.lookup(part.live, field)
    ours = _our_share(value, field, inside)
    if jsontext.same(ours, value):
        return True
    if _holds_independent_fields(field):
        return False
    answer = yield from part.try_value(field, ours)
    if field_sets.is_item(field):
        # A list item that existed before the patch is recorded as preexisting, unless an earlier release
        # patched it. So assume that we added this item, except if it is invalid with our values alone.
        return not (isinstance(answer, ApiError) and answer.code == 422)
    return part.is_unchanged(answer, field)


def _our_share(value: Any, field: Field, inside: Mapping[Field, list[Field]]) -> Any:
    """The part of a value that we applied. `inside` has our fields in each container."""
    if field not in inside:
        return value
    shares = {
        inner[-1]: _our_share(item, inner, inside)
        for inner in inside[field]
        if (item := field_sets.lookup(value, inner[-1:])) is not None
    }
    if isinstance(value, dict):
        return {name[2:]: share for name, share in shares.items()}
    return [share for item in value for name, share in shares.items() if names_item(name, item)]


def _is_default(part: Part, field: Field) -> NeedsServer[bool]:
    if field_sets.is_key(field) or field[0] == "f:metadata":
        return False
    return part.is_unchanged((yield from part.try_value(field, None)), field)


def _holds_independent_fields(field: Field) -> bool:
    """Whether a container's fields are independent of each other, as in data, status or labels."""
    return len(field) == 1 or field[0] == "f:metadata"
