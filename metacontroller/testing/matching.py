"""Compares a live object with the fields that an expected file requires of it.

An expected object lists only some fields. The comparison therefore has two stages: `narrowed` reduces the
live value to the fields that the expectation mentions, and `differences` compares the two. The narrowed value
is also what a failure's diff shows.
"""

import re
from collections.abc import Iterator
from typing import Any

from metacontroller.model.jsontext import same

ANY = "(any)"
"""A wildcard. Inside an expected string it matches any text. Alone, it matches any value but null.

As a key, it allows the map to have further keys.
"""
ITEM_KEYS = ("name", "type")
"""The fields that identify an item of a list, regardless of its position."""


def narrowed(actual: Any, expected: Any) -> Any:
    """Return the part of `actual` that `expected` mentions.

    The result equals `expected` if the expectation is met. List items with a unique name or type are matched
    by that field. Other lists are compared by position, and must have the same length.
    """
    if isinstance(expected, dict) and isinstance(actual, dict | None):
        fields = {**(actual or {}), ANY: expected.get(ANY)}
        return {name: narrowed(fields.get(name), value) for name, value in expected.items()}
    if isinstance(expected, list) and isinstance(actual, list | None):
        return _narrowed_list(actual or [], expected)
    if isinstance(expected, str) and _fits_pattern(actual, expected):
        return expected
    return actual


def differences(actual: Any, expected: Any, path: str = "") -> Iterator[str]:
    """Yield the paths at which a result of `narrowed` differs from the expected value."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        for name, value in expected.items():
            yield from differences(actual.get(name), value, f"{path}.{name}")
    elif isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        for index, value in enumerate(expected):
            yield from differences(actual[index], value, f"{path}[{index}]")
    elif not same(actual, expected):
        yield path.removeprefix(".")


def holds(expected: Any, actual: Any) -> bool:
    """Whether `actual` meets the expectation."""
    return next(differences(narrowed(actual, expected), expected), None) is None


def item_key(first: list[Any], second: list[Any]) -> str | None:
    """Return the field that identifies the items of both lists, or None if only their position does."""
    return next((key for key in ITEM_KEYS if _by_key(first, key) and _by_key(second, key)), None)


def counterparts(items: list[Any], others: Any) -> list[Any]:
    """Return the corresponding item of `others` for each of `items`, or None where there is none."""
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
    """Index items by a field. Returns None unless each has a unique string there, without a wildcard."""
    names = [item.get(key) if isinstance(item, dict) else None for item in items]
    by_name = {name: item for name, item in zip(names, items, strict=True) if isinstance(name, str)}
    return by_name if len(by_name) == len(items) and not any(ANY in name for name in by_name) else None


def _fits_pattern(actual: Any, pattern: str) -> bool:
    if pattern == ANY:
        return actual is not None
    if ANY not in pattern or not isinstance(actual, str):
        return False
    expression = ".*".join(map(re.escape, pattern.split(ANY)))
    return re.fullmatch(expression, actual, re.DOTALL) is not None
