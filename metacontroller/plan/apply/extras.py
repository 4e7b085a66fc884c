"""Finds the fields of a child that its hook does not mention: defaults, allocations and others' fields."""

from collections.abc import Iterator
from typing import Any

from metacontroller.model.jsontext import Object
from metacontroller.plan.apply.schema import Schema
from metacontroller.plan.paths import Path

_NOT_CONTENT = ("apiVersion", "kind", "metadata", "status")


def of(body: Object, desired: Object, schema: Schema) -> list[Path]:
    """The paths that `body` has beyond `desired`, outside metadata and status.

    A struct is one path. The entries of a map or a keyed list are one each, since they are independent.
    """
    content = {name: value for name, value in body.items() if name not in _NOT_CONTENT}
    return list(_extras(content, desired, schema, ()))


def _extras(value: Any, desired: Any, schema: Schema, path: Path) -> Iterator[Path]:
    if isinstance(value, dict) and (isinstance(desired, dict) or (desired is None and schema.is_map(path))):
        for name, inner in value.items():
            yield from _extras(inner, (desired or {}).get(name), schema.field(name), (*path, name))
    elif isinstance(value, list) and (key := schema.merge_key(path, value, _as_list(desired))):
        wanted = key.by_step(_as_list(desired))
        for step, item in key.by_step(value).items():
            yield from _extras(item, wanted.get(step), schema.item(), (*path, step))
    elif desired is None and value is not None:
        yield path


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
