"""Paths to values inside an object. A list item is named by its merge key, because its position can shift."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from metacontroller.model import jsontext
from metacontroller.model.jsontext import same
from metacontroller.model.wording import first_few

_MAX_LISTED = 8


class MergeKey(NamedTuple):
    """The fields that tell the items of a list apart. With none, the list is a set of plain values."""

    fields: tuple[str, ...]
    defaults: tuple[tuple[str, Any], ...] = ()
    """The server's defaults for key fields that an item omits, such as TCP for a port's protocol."""

    def identity(self, item: Any) -> str | None:
        """The string that identifies an item under this key, or None if the key does not apply to it."""
        if not self.fields:
            return None if item is None or isinstance(item, dict | list) else str(item)
        if not isinstance(item, dict):
            return None
        parts = []
        for field in self.fields:
            value = item.get(field)
            if value is None or value == "":
                value = dict(self.defaults).get(field, value)
            if value is None:
                return None
            parts.append(str(value))
        return "/".join(parts)

    def fits(self, items: list[Any]) -> bool:
        """Whether this key identifies every item, and no two items have the same identity."""
        identities = {self.identity(item) for item in items}
        return None not in identities and len(identities) == len(items)

    def by_step(self, items: list[Any]) -> dict["Item", Any]:
        """Map the path step of each item to the item, in list order. The key must fit the list."""
        return {Item(self, self.identity(item) or ""): item for item in items}


class Item(NamedTuple):
    """The step of a path that picks one item of a list."""

    key: MergeKey
    identity: str

    def position(self, items: Any) -> int | None:
        """The item's index in `items`. None if `items` is not a list or does not contain the item."""
        for position, item in enumerate(items if isinstance(items, list) else ()):
            if self.key.identity(item) == self.identity:
                return position
        return None


Path = tuple[str | Item, ...]


def lookup(value: Any, path: Path) -> Any:
    """The value at a path, or None if it is absent or null."""
    for step in path:
        if isinstance(step, Item):
            position = step.position(value)
            value = None if position is None else value[position]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def is_null(value: Any, path: Path) -> bool:
    """Whether a field is present and null, as opposed to absent."""
    holder = lookup(value, path[:-1])
    return isinstance(holder, dict) and path[-1] in holder and holder[path[-1]] is None


def replaced(value: Any, path: Path, new: Any) -> Any:
    """A copy with `new` at the path, or without the path if `new` is None.

    Only the containers along the path are copied. The rest is shared with `value`.
    """
    if not path:
        return new
    step = path[0]
    inner = replaced(lookup(value, (step,)), path[1:], new)
    if isinstance(step, Item):
        position = step.position(value)
        if position is None:
            return value if inner is None else [*(value or ()), inner]
        middle = [] if inner is None else [inner]
        return [*value[:position], *middle, *value[position + 1 :]]
    if not isinstance(value, dict):
        return value if inner is None else {step: inner}
    if inner is None:
        return {field: item for field, item in value.items() if field != step}
    return {**value, step: inner}


def without(value: Any, paths: Iterable[Path]) -> Any:
    """A copy of the value with these paths removed."""
    for path in paths:
        value = replaced(value, path, None)
    return value


def without_nulls(value: Any) -> Any:
    """Remove the null fields at every depth. If there are none, the result may be `value` itself."""
    return _without_nulls(value) if b"null" in jsontext.encode(value) else value


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {field: _without_nulls(item) for field, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return value


def differing(left: Any, right: Any, paths: Iterable[Path]) -> tuple[Path, ...]:
    """The subset of `paths` at which two objects have different values."""
    return tuple(path for path in paths if not same(lookup(left, path), lookup(right, path)))


def between(left: Any, right: Any, path: Path = ()) -> tuple[Path, ...]:
    """The fields in which two values differ. A list counts as one value."""
    if not isinstance(left, dict) or not isinstance(right, dict):
        return () if same(left, right) else (path,)
    differences: list[Path] = []
    for field in left | right:
        differences += between(left.get(field), right.get(field), (*path, field))
    return tuple(differences)


def format_path(path: Path) -> str:
    """Format a path for people to read, as in spec.containers[name=web].image."""
    return "".join(map(_format_step, path)).removeprefix(".")


def listed(paths: tuple[Path, ...]) -> str:
    """Format the first few paths for a message."""
    return first_few(map(format_path, paths), _MAX_LISTED)


def _format_step(step: str | Item) -> str:
    if not isinstance(step, Item):
        return f".{step}"
    if not step.key.fields:
        return f"[{step.identity}]"
    return f"[{step.key.fields[0]}={step.identity}]"
