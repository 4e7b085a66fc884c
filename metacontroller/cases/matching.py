"""Compares an object with the fields that are expected of it."""

import re
from collections.abc import Iterator
from typing import Any

from metacontroller.model.jsontext import same

ANY = "(any)"
"""In an expected string, stands for any text. Alone, it stands for any value that is there.

As a key, it says that the map may have further keys.
"""
ITEM_KEYS = ("name", "type")
"""The fields by which an item of a list is recognised, wherever it stands."""


def narrowed(actual: Any, expected: Any) -> Any:
    """The part of `actual` that `expected` speaks of. The two are the same if the expectation holds.

    Items of a list that have a name or a type of their own are found by it. Other lists count as a whole.
    """
    if isinstance(expected, dict) and isinstance(actual, dict | None):
        fields = {**(actual or {}), ANY: expected.get(ANY)}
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


def holds(expected: Any, actual: Any) -> bool:
    """Whether a value is as expected."""
    return next(differences(narrowed(actual, expected), expected), None) is None


def item_key(first: list[Any], second: list[Any]) -> str | None:
    """The field that tells the items of both lists apart. None if they can be paired only by position."""
    return next((key for key in ITEM_KEYS if _by_key(first, key) and _by_key(second, key)), None)


def counterparts(items: list[Any], others: Any) -> list[Any]:
    """For each of `items`, the item of `others` that stands for it, or None."""
    if not isinstance(others, list):
        return [None] * len(items)
    if key := item_key(items, others):
        by_name = {other[key]: other for other in others}
        return [by_name.get(item[key]) for item in items]
    return [*others, *[None] * len(items)][: len(items)]


def _narrowed_list(actual: list[Any], expected: list[Any]) -> list[Any]:
    if item_key(expected, actual):
        pairs = zip(counterparts(expected, actual), expected, strict=True)
        return [narrowed(item, wanted) for item, wanted in pairs if item is not None]
    pairs = zip(actual, expected, strict=False)
    return [narrowed(item, wanted) for item, wanted in pairs] + actual[len(expected) :]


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
