"""Finds the fields of a child that make a valid reply invalid, such as a probe's second handler.

The causes of a refusal say where to look, and further dry runs show that nothing more goes than must.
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
"""For one search. One conflict takes two or three."""
_OUT_OF_ROOM = ("Too long", "Too many")
"""No one field conflicts, and which of others' data may go to make room is not ours to decide."""
Attempt = Callable[[Sequence[Path]], NeedsServer[Answer]]
"""Makes a dry run of the update without these paths."""


class Resolution(NamedTuple):
    """What a search has found."""

    removed: tuple[Path, ...] | None
    """The fields that must go, or None if no removal gets the update accepted."""
    causes: Causes
    """What the server objects to, whatever is removed."""


def resolve(body: Object, removable: list[Path], schema: Schema, attempt: Attempt) -> NeedsServer[Resolution]:
    """Remove fields from an update, those nearest to the server's objection first, until it is accepted."""
    removed: list[Path] = []
    lasting: Causes | None = None
    for count in range(1, MAX_DRY_RUNS):
        answer = yield from attempt(removed)
        if not isinstance(answer, ApiError):
            needed = yield from _narrow(removed, attempt, MAX_DRY_RUNS - count)
            return Resolution(needed, ())
        if answer.code != 422:
            break
        lasting = _also_in(answer.causes, lasting)
        if lasting and immutable.says_so(answer):
            return Resolution(None, lasting)
        rest = without(body, removed)
        fields = [field for field, message in answer.causes if not message.startswith(_OUT_OF_ROOM)]
        places = [_locate(rest, field, schema) for field in fields if field]
        nearest = _nearest(places, [path for path in removable if path not in removed], removed)
        if not nearest:
            return Resolution(None, lasting)
        removed += nearest
    return Resolution(None, ())


def _also_in(causes: Causes, earlier: Causes | None) -> Causes:
    """The causes whose field was objected to before. The others come from our own removals."""
    if earlier is None:
        return causes
    fields = {field for field, _ in earlier}
    return tuple(cause for cause in causes if cause[0] in fields)


def _nearest(places: list[Path], removable: list[Path], removed: list[Path]) -> list[Path]:
    """For each place, the removable paths that share most of their way with it."""
    found: dict[Path, None] = {}
    for place in places if removable else ():
        longest = max(_shared_steps(place, path) for path in removable)
        for path in removable:
            if _shared_steps(place, path) == longest:
                inner = _item_within(path, place)
                found[path if inner in removed else inner] = None
    return list(found)


def _item_within(path: Path, place: Path) -> Path:
    """If the place is in a list inside the path, that item alone: a sidecar's mount, and not the sidecar."""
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
    """As much as can be followed of a cause's field, such as spec.containers[0].env[2].valueFrom."""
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


def _narrow(removed: list[Path], attempt: Attempt, most: int) -> NeedsServer[tuple[Path, ...] | None]:
    """Put back, by halves, whatever the server accepts. None if that takes more than `most` dry runs."""
    needed = removed
    groups = _halves(removed)
    for _ in range(most):
        if not groups:
            return tuple(needed)
        group = groups.pop()
        fewer = [path for path in needed if path not in group]
        answer = yield from attempt(fewer)
        if isinstance(answer, ApiError):
            groups += _halves(group)
        else:
            needed = fewer
    return None


def _halves(paths: list[Path]) -> list[list[Path]]:
    middle = len(paths) // 2
    return [paths[:middle], paths[middle:]] if middle else []
