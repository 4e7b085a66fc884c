"""Finds the fields of a live child that make an update invalid although the hook's reply is valid.

For example, the hook sets one handler in a probe that already has another, and the merged probe has two. The
causes in the server's refusal say where to look. We remove the nearest fields that the hook does not mention
until a dry run is accepted. Further dry runs then put fields back, so that no more is removed than necessary.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.plan.core.questions import Answer, NeedsServer
from metacontroller.plan.fields.paths import Item, Path, without
from metacontroller.plan.fields.schema import Schema
from metacontroller.plan.update import immutable
from metacontroller.plan.update.immutable import Causes

MAX_DRY_RUNS = 40
"""The limit for one search. A single conflict takes two or three dry runs."""
_SIZE_LIMIT_CAUSES = ("Too long", "Too many")
"""Causes that the search ignores. No single field conflicts, and we must not pick others' data to remove."""
Attempt = Callable[[Sequence[Path]], NeedsServer[Answer]]
"""A function that makes a dry run of the update without the given paths."""


class Resolution(NamedTuple):
    """The result of a search for conflicting fields."""

    removed: tuple[Path, ...] | None
    """The fields that must be removed, or None if no removal gets the update accepted."""
    causes: Causes
    """The server's objections that no removal avoids."""


def resolve(body: Object, removable: list[Path], schema: Schema, attempt: Attempt) -> NeedsServer[Resolution]:
    """Remove fields from an update, those nearest to the server's objection first, until it is accepted."""
    removed: list[Path] = []
    persistent_causes: Causes | None = None
    for count in range(1, MAX_DRY_RUNS):
        answer = yield from attempt(removed)
        if not isinstance(answer, ApiError):
            needed = yield from _narrow(removed, attempt, MAX_DRY_RUNS - count)
            return Resolution(needed, ())
        if answer.code != 422:
            break
        persistent_causes = _also_in(answer.causes, persistent_causes)
        if persistent_causes and immutable.says_so(answer):
            return Resolution(None, persistent_causes)
        rest = without(body, removed)
        fields = [field for field, message in answer.causes if not message.startswith(_SIZE_LIMIT_CAUSES)]
        places = [_locate(rest, field, schema) for field in fields if field]
        nearest = _nearest(places, [path for path in removable if path not in removed], removed)
        if not nearest:
            return Resolution(None, persistent_causes)
        removed += nearest
    return Resolution(None, ())


def _also_in(causes: Causes, earlier: Causes | None) -> Causes:
    """The causes whose field is also in `earlier`. Any other cause results from our own removals."""
    if earlier is None:
        return causes
    fields = {field for field, _ in earlier}
    return tuple(cause for cause in causes if cause[0] in fields)


def _nearest(places: list[Path], removable: list[Path], removed: list[Path]) -> list[Path]:
    """For each path that the server objects to, the removable paths with the longest prefix in common."""
    nearest: dict[Path, None] = {}
    for place in places if removable else ():
        longest = max(_shared_steps(place, path) for path in removable)
        for path in removable:
            if _shared_steps(place, path) == longest:
                inner = _item_within(path, place)
                nearest[path if inner in removed else inner] = None
    return list(nearest)


def _item_within(path: Path, place: Path) -> Path:
    """Narrow `path` to the list item inside it that contains `place`: a sidecar's mount, not the sidecar."""
    if place[: len(path)] == path:
        for length in range(len(place), len(path), -1):
            if isinstance(place[length - 1], Item):
                return place[:length]
    return path


def _shared_steps(left: Path, right: Path) -> int:
    count = 0
    for one, other in zip(left, right, strict=False):
        if one != other:
            break
        count += 1
    return count


def _locate(value: Any, field: str, schema: Schema) -> Path:
    """Convert a cause's field, such as spec.containers[0].env[2].valueFrom, to the longest existing path."""
    path: Path = ()
    for bracketed, dotted in re.findall(r"\[([^\]]*)\]|([^.\[]+)", field):
        name = bracketed or dotted
        if isinstance(value, dict) and name in value:
            path += (name,)
            value = value[name]
            schema = schema.field(name)
        elif isinstance(value, list) and name.isdecimal() and int(name) < len(value):
            key = schema.merge_key(path, value)
            if key is None:
                break
            value = value[int(name)]
            path += (Item(key, key.identity(value) or ""),)
            schema = schema.item()
        else:
            break
    return path


def _narrow(removed: list[Path], attempt: Attempt, max_dry_runs: int) -> NeedsServer[tuple[Path, ...] | None]:
    """Put back by bisection every removed field that the server accepts, and return those that must go.

    Returns None if that takes more than `max_dry_runs`.
    """
    needed = removed
    groups = _halves(removed)
    for _ in range(max_dry_runs):
        if not groups:
            return tuple(needed)
        group = groups.pop()
        fewer = [path for path in needed if path not in group]
        answer = yield from attempt(fewer)
        if isinstance(answer, ApiError):
            groups += _halves(group)
        else:
            needed = fewer
    return None if groups else tuple(needed)


def _halves(paths: list[Path]) -> list[list[Path]]:
    middle = len(paths) // 2
    return [paths[:middle], paths[middle:]] if middle else []
