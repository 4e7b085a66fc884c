"""Merges a new recording into an expected file, and preserves the user's edits.

Users trim fields from an expected file and add expectations of their own. Overwriting the file would lose
both, so `--update` merges, with the outline of the previous recording as the common base.

A field that is in that outline but not in the file was trimmed, and stays out. A field that is in neither is
new, and is added. A value in the file is kept as long as the live object still matches it, unless it is a
wildcard that the previous recording wrote.
"""

from collections.abc import Sequence
from typing import Any

from metacontroller.model.jsontext import Object, same
from metacontroller.plan.fields import paths
from metacontroller.testing import family, outline
from metacontroller.testing.expected import Observation, Pair
from metacontroller.testing.matching import ANY, counterparts, holds, item_key


def updated(pairs: Sequence[Pair], observation: Observation, outlines: Sequence[Object]) -> list[Object]:
    """Return the new objects of an expected file. `outlines` describe the previous recording."""
    children = family.find(observation.listing).children
    listed = {obj.uid for expectation, obj in pairs if obj and not expectation.absent}
    entries = dict(observation.recorded)
    for uid in entries.keys() - listed - children.keys():
        # An object that the user removed from the file comes back only if the hook has added fields to it,
        # and then only with those fields.
        if known := outline.find(entries[uid], None, outlines):
            identity = _identity_of(entries[uid])
            entries[uid] = merged(entries[uid], expected=identity, known=known, live=identity)
            if same(entries[uid], identity):
                del entries[uid]
    user_entries = []
    for expectation, obj in pairs:
        if expectation.absent or not obj:
            if expectation.absent and not obj:
                user_entries.append(expectation.written)
            continue
        live = obj.decode()
        entry = observation.recorded.get(obj.uid) or _identity_of(expectation.body)
        known = outline.find(entry, expectation.body, outlines)
        body = merged(entry, expected=expectation.body, known=known, live=live)
        # Keep the user's spelling if its meaning is unchanged. The two can differ, as with stringData or an
        # exported object.
        result = expectation.written if same(body, expectation.body) else body
        if obj.uid in observation.recorded:
            entries[obj.uid] = result
        elif not known or not same(body, entry):
            user_entries.append(result)
    return [*entries.values(), *user_entries]


def merged(recorded: Any, *, expected: Any, known: Any, live: Any) -> Any:
    """Return the new expectation for one value.

    `recorded` is what the hook sets now, `expected` is what the file says, `known` is the outline of what the
    hook set before, and `live` is what the cluster has.
    """
    if isinstance(recorded, dict) and isinstance(expected, dict):
        return _merged_map(recorded, expected=expected, known=_as_map(known), live=_as_map(live))
    if isinstance(recorded, list) and isinstance(expected, list):
        items = _merged_list(recorded, expected=expected, known=known, live=live)
        # Trimming can change a list's meaning: an empty list requires that there are no items. If the merged
        # list does not match the cluster, use the recorded one.
        return items if holds(items, live) else recorded
    was_our_pattern = isinstance(expected, str) and ANY in expected and expected == known
    return expected if holds(expected, live) and not was_our_pattern else recorded


def _merged_map(recorded: Object, *, expected: Object, known: Object, live: Object) -> Object:
    result = {}
    for name, value in recorded.items():
        if name in expected:
            result[name] = merged(value, expected=expected[name], known=known.get(name), live=live.get(name))
        elif name not in known:
            result[name] = value
    for name, value in expected.items():
        if name in recorded:
            continue
        if name not in known and holds({name: value}, live):
            result[name] = value
        elif isinstance(value, dict):
            inner = _merged_map(
                {}, expected=value, known=_as_map(known.get(name)), live=_as_map(live.get(name))
            )
            if inner and holds({name: inner}, live):
                result[name] = inner
    return result


def _merged_list(recorded: list[Any], *, expected: list[Any], known: Any, live: Any) -> list[Any]:
    by_name = item_key(recorded, expected) is not None
    # If the length of a list without names has changed, a position may now hold a different item from the one
    # that the user trimmed.
    may_have_moved = not by_name and len(recorded) != len(expected)
    others = (counterparts(recorded, other) for other in (expected, known, live))
    result = []
    for item, expected_item, known_item, live_item in zip(recorded, *others, strict=True):
        if expected_item is None:
            if known_item is None or not by_name:
                result.append(item)
        elif may_have_moved and not holds(expected_item, live_item):
            result.append(item)
        else:
            result.append(merged(item, expected=expected_item, known=known_item, live=live_item))
    if by_name:
        others = (counterparts(expected, other) for other in (recorded, known))
        for item, recorded_item, known_item in zip(expected, *others, strict=True):
            if recorded_item is None and known_item is None and holds([item], live):
                result.append(item)
    return result


def _identity_of(body: Object) -> Object:
    identity: Object = {}
    for path in outline.IDENTITY:
        identity = paths.replaced(identity, path, paths.lookup(body, path))
    return identity


def _as_map(value: Any) -> Object:
    return value if isinstance(value, dict) else {}
