"""Distinguishes fields that a hook has added since a recording from fields that the user trimmed.

In both cases the hook sets a field that the expected file lacks. So `--update` also writes an outline:
every field that it recorded, without the values, in a file that the user never edits.

    in the expected file   in the outline
    yes                    either           It is compared, and so is whatever is added inside it.
    no                     yes              The user trimmed it. Nothing in it is checked.
    no                     no               The hook has added it, and the case fails.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from metacontroller.model import jsontext
from metacontroller.model.jsontext import Object
from metacontroller.plan.fields import paths
from metacontroller.testing.matching import ANY, ITEM_KEYS, counterparts

IDENTITY = (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))
"""The fields that identify an object."""
_HEADER = "# The fields that `metacontroller test --update` recorded. Commit this file, and do not edit it.\n"


class Addition(NamedTuple):
    """A field or list item that the hook sets, and that is neither expected nor trimmed."""

    path: str
    value: Any


def outline_of(entry: Object) -> Object:
    """Replace each value of a recorded object with true, except those that identify it or a list item."""
    outline: Object = _without_values(entry)
    for path in IDENTITY:
        outline = paths.replaced(outline, path, paths.lookup(entry, path))
    return outline


def as_text(outlines: Sequence[Object]) -> str:
    """Format outlines as the text of their file, one per line."""
    return _HEADER + "".join(f"{jsontext.encode(outline).decode()}\n" for outline in outlines)


def parse(text: str) -> list[Object]:
    """Read the outlines from a file's text. Raises ValueError if the text is damaged."""
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith("#")]
    outlines = [jsontext.decode(line.encode()) for line in lines]
    if not all(isinstance(outline, dict) for outline in outlines):
        raise ValueError("a line is not an object")
    return outlines


def find(entry: Object, expected: Object | None, outlines: Sequence[Object]) -> Object | None:
    """Find the outline of a recorded object.

    An object with a random name was recorded without one. It gets the nameless outline that leaves the fewest
    additions.
    """
    nameless = paths.without(entry, [("metadata", "name")])
    for wanted in (entry, nameless):
        if candidates := [outline for outline in outlines if not paths.differing(outline, wanted, IDENTITY)]:
            return min(candidates, key=lambda outline: len(additions(entry, expected or {}, outline)))
    return None


def additions(entry: Object, expected: Object, outline: Object | None) -> list[Addition]:
    """List what the hook has set on an object that is in neither its expected entry nor its outline."""
    fields = paths.without(entry, IDENTITY)
    return list(_additions(fields, {"metadata": {}} | expected, outline, ""))


def _additions(value: Any, expected: Any, outline: Any, path: str) -> Iterator[Addition]:
    if isinstance(value, dict) and isinstance(expected, dict):
        known = outline if isinstance(outline, dict) else {}
        for name, inner in value.items():
            field = f"{path}.{name}".removeprefix(".")
            if name in expected:
                yield from _additions(inner, expected[name], known.get(name), field)
            elif name not in known and ANY not in expected and ANY not in known:
                yield Addition(field, inner)
    elif isinstance(value, list) and isinstance(expected, list):
        items = zip(value, counterparts(value, expected), counterparts(value, outline), strict=True)
        for index, (item, expected_item, known_item) in enumerate(items):
            if expected_item is not None:
                yield from _additions(item, expected_item, known_item, f"{path}[{index}]")
            elif known_item is None:
                yield Addition(f"{path}[{index}]", item)


def _without_values(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_values(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_item_without_values(item) for item in value]
    # A value with a wildcard is kept, so that a later update can tell our wildcards from the user's.
    return value if isinstance(value, str) and ANY in value else True


def _item_without_values(item: Any) -> Any:
    if not isinstance(item, dict):
        return _without_values(item)
    return _without_values(item) | {key: item[key] for key in ITEM_KEYS if isinstance(item.get(key), str)}
