"""Compares an object with the fields that are expected of it."""

import re
from collections.abc import Iterator
from typing import Any

from metacontroller.model.jsontext import same

ANY = "(any)"
"""In an expected string, stands for any text. Alone, it stands for any value that is there."""
_ITEM_KEYS = ("name", "type")


def narrowed(actual: Any, expected: Any) -> Any:
    """The part of `actual` that `expected` speaks of. The two are the same if the expectation holds.

    Items of a list that have a name or a type of their own are found by it. Other lists count as a whole.
    """
    if isinstance(expected, dict) and isinstance(actual, dict | None):
        fields = actual or {}
        return {name: narrowed(fields.get(name), value) for name, value in expected.items()}
    if isinstance(expected, list) and isinstance(actual, list | None):
        return _narrowed_list(actual or [], expected)
    if isinstance(expected, str) and _fits_pattern(actual, expected):
        return expected
    return actual


def differences(found: Any, expected: Any, path: str = "") -> Iterator[str]:
    """The paths at which a narrowed value is not as expected."""
    if isinstance(found, dict) and isinstance(expected, dict):
        for name, value in expected.items():
            yield from differences(found.get(name), value, f"{path}.{name}")
    elif isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        for index, value in enumerate(expected):
            yield from differences(found[index], value, f"{path}[{index}]")
    elif not same(found, expected):
        yield path.removeprefix(".")


def _narrowed_list(actual: list[Any], expected: list[Any]) -> list[Any]:
    for key in _ITEM_KEYS:
        wanted = _by_key(expected, key)
        present = _by_key(actual, key)
        if wanted and present:
            return [narrowed(present[name], item) for name, item in wanted.items() if name in present]
    pairs = zip(actual, expected, strict=False)
    return [narrowed(item, wanted_item) for item, wanted_item in pairs] + actual[len(expected) :]


def _by_key(items: list[Any], key: str) -> dict[str, Any] | None:
    """None unless this field tells all of the items apart."""
    names = [item.get(key) if isinstance(item, dict) else None for item in items]
    found = {name: item for name, item in zip(names, items, strict=True) if isinstance(name, str)}
    return found if len(found) == len(items) and not any(ANY in name for name in found) else None


def _fits_pattern(actual: Any, pattern: str) -> bool:
    if pattern == ANY:
        return actual is not None
    if ANY not in pattern or not isinstance(actual, str):
        return False
    expression = ".*".join(map(re.escape, pattern.split(ANY)))
    return re.fullmatch(expression, actual, re.DOTALL) is not None
