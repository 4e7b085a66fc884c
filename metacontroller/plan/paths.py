"""Places inside an object. An item of a list is named by its merge key, since positions shift."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from metacontroller.model.jsontext import Object, same

_MOST_SPELLED = 8


class Item(NamedTuple):
    fields: tuple[str, ...]
    identity: str


Path = tuple[str | Item, ...]


def identity(item: Object, fields: tuple[str, ...]) -> str:
    first = str(item[fields[0]])
    return first if len(fields) == 1 else f"{first}/{item.get(fields[1]) or 'TCP'}"


def lookup(value: Any, path: Path) -> Any:
    """The value at a path. An absent one is None, as a null is."""
    for step in path:
        if isinstance(step, Item):
            items = (each for each in value if isinstance(each, dict)) if isinstance(value, list) else ()
            keyed = (each for each in items if step.fields[0] in each)
            value = next((each for each in keyed if identity(each, step.fields) == step.identity), None)
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def differing(left: Any, right: Any, paths: Iterable[Path]) -> tuple[Path, ...]:
    return tuple(path for path in paths if not same(lookup(left, path), lookup(right, path)))


def between(left: Any, right: Any, path: Path = ()) -> tuple[Path, ...]:
    """The fields in which two values differ."""
    if not isinstance(left, dict) or not isinstance(right, dict):
        return () if same(left, right) else (path,)
    return tuple(
        found for key in left | right for found in between(left.get(key), right.get(key), (*path, key))
    )


def format_path(path: Path) -> str:
    steps = (f"[{step.fields[0]}={step.identity}]" if isinstance(step, Item) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def listed(paths: tuple[Path, ...]) -> str:
    more = f" and {len(paths) - _MOST_SPELLED} more" if len(paths) > _MOST_SPELLED else ""
    return ", ".join(map(format_path, paths[:_MOST_SPELLED])) + more
