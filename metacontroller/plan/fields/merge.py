"""The three-way merge of a live object, what we last applied to it, and what the hook wants now.

Ignores a hook's new order of a list where order has no meaning, since it would roll Pods for nothing.

Finds the fields of a child that its hook does not mention: defaults, allocations and others' fields.
"""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from metacontroller.model.jsontext import Object, same
from metacontroller.plan.fields.paths import Item, MergeKey, Path, without_nulls
from metacontroller.plan.fields.schema import UNKNOWN, Schema


class Merged(NamedTuple):
    """The result of a merge."""

    body: Object
    paths: tuple[Path, ...]
    """Where it differs from the live object."""
    dropped: tuple[Path, ...]
    """Those of the paths that are removed, since the hook no longer returns them."""


def merge(
    live: Object,
    last: Object | None,
    desired: Object,
    schema: Schema = UNKNOWN,
    set_by_others: Callable[[Path], bool] = lambda _: False,
    keep: Collection[Path] = (),
) -> Merged:
    """Set what the hook returns, remove what it has dropped, and leave the rest of the live object.

    A null field counts as omitted, in `last` and in `desired`. At the paths in `keep`, the live value stays.
    No argument is changed.
    """
    merger = _Merger(set_by_others, keep)
    body = merger.fields(live, last or {}, desired, schema, ())
    return Merged(body, tuple(merger.changed), tuple(merger.dropped))


def is_blank(value: Any) -> bool:
    """Whether a value is "" or 0, which is how a hook written in Go spells a field that it leaves open."""
    return same(value, "") or same(value, 0)


class _Merger:
    def __init__(self, set_by_others: Callable[[Path], bool], keep: Collection[Path]) -> None:
        self.changed: list[Path] = []
        self.dropped: list[Path] = []
        self._set_by_others = set_by_others
        self._keep = keep

    def fields(self, live: Object, last: Object, desired: Object, schema: Schema, path: Path) -> Object:
        result = dict(live)
        for name, wanted in desired.items():
            present = live.get(name)
            if wanted is None or (wanted == present and (type(wanted) is str or same(wanted, present))):
                continue
            value = self._value(present, last.get(name), wanted, schema.field(name), (*path, name))
            if value is not None:
                result[name] = value
        if last is desired:
            return result
        for name, applied in last.items():
            if applied is None or desired.get(name) is not None or live.get(name) is None:
                continue
            if is_blank(applied) and not same(applied, live[name]):
                # Someone has filled in what the hook left open.
                continue
            result[name] = self._drop(live[name], applied, schema.field(name), (*path, name))
            if result[name] is None:
                del result[name]
        return result

    def _value(self, live: Any, last: Any, desired: Any, schema: Schema, path: Path) -> Any:
        if isinstance(live, dict) and isinstance(desired, dict):
            return self.fields(live, last if isinstance(last, dict) else {}, desired, schema, path)
        if isinstance(live, list) and isinstance(desired, list):
            if key := schema.merge_key(path, live, _as_list(last), desired):
                return self._items(key, live, last, desired, schema.item(), path)
            if same(without_nulls(live), without_nulls(desired)):
                return live
        return desired if not same(live, desired) and self._changes(path) else live

    def _items(
        self, key: MergeKey, live: list[Any], last: Any, desired: list[Any], schema: Schema, path: Path
    ) -> list[Any]:
        applied = self._applied_items(key, live, last, path)
        wanted = key.by_step(desired)
        merged = {}
        for step, item in key.by_step(live).items():
            if step in wanted and key.fields:
                merged[step] = self.fields(item, applied.get(step) or {}, wanted[step], schema, (*path, step))
            elif step in wanted or step not in applied or not self._drops((*path, step)):
                merged[step] = item

        order = list(merged)
        # Only the hook's own change of order counts, or taking over from v4 would roll every workload.
        if _as_list(last) and list(wanted) != [step for step in applied if step in wanted]:
            ours = (step for step in wanted if step in merged)
            reordered = [next(ours) if step in wanted else step for step in order]
            if reordered != order and self._changes(path):
                order = reordered

        previous = None
        for step, item in wanted.items():
            if step not in merged and self._changes((*path, step)):
                order.insert(_position_after(previous, order, wanted), step)
                merged[step] = item
            if step in merged:
                previous = step
        return [merged[step] for step in order]

    def _applied_items(self, key: MergeKey, live: list[Any], last: Any, path: Path) -> dict[Item, Any]:
        if last is None or isinstance(last, list):
            return key.by_step(last or [])
        # The record says that we applied a list here, and not what was in it.
        return {step: {} for step in key.by_step(live) if not self._set_by_others((*path, step))}

    def _drop(self, live: Any, last: Any, schema: Schema, path: Path) -> Any:
        """What is left of a value that the hook has dropped, or None."""
        others = self._others_part(live, last, schema, path)
        if others is None:
            return None if self._drops(path) else live
        if isinstance(live, list):
            return self._value(live, last, [], schema, path)
        result = {}
        applied = last if isinstance(last, dict) else {}
        for name, value in live.items():
            if name not in others or applied.get(name) is not None:
                value = self._drop(value, applied.get(name), schema.field(name), (*path, name))
            if value is not None:
                result[name] = value
        return result

    def _others_part(self, live: Any, last: Any, schema: Schema, path: Path) -> Collection[str | Item] | None:
        """The entries of a dropped value that hold something of another writer's, if any do.

        In a map or a list, that is whatever we did not apply. In a struct it must be on record as theirs:
        the rest are defaults, which would be left as half a struct.
        """
        found: set[str | Item] = set()
        if isinstance(live, list) and last is not None:
            if key := schema.merge_key(path, live, _as_list(last)):
                found.update(key.by_step(live).keys() - self._applied_items(key, live, last, path).keys())
        elif isinstance(live, dict) and last is not None:
            applied = last if isinstance(last, dict) else {}
            for name, value in live.items():
                inner = (*path, name)
                if applied.get(name) is not None:
                    theirs = self._others_part(value, applied[name], schema.field(name), inner) is not None
                else:
                    theirs = schema.is_map(path) or self._set_by_others(inner)
                if theirs and value is not None:
                    found.add(name)
        return found or None

    def _drops(self, path: Path) -> bool:
        if not self._changes(path):
            return False
        self.dropped.append(path)
        return True

    def _changes(self, path: Path) -> bool:
        if path in self._keep:
            return False
        self.changed.append(path)
        return True


def _position_after(previous: Item | None, order: list[Item], wanted: Collection[Item]) -> int:
    """A new item follows the one that the hook put before it, or else comes first among the hook's."""
    if previous is not None:
        return order.index(previous) + 1
    return next((position for position, step in enumerate(order) if step in wanted), len(order))


_RUN_IN_ORDER = {"initContainers", "webhooks", "variables"}
"""Lists that the schema declares to be maps, although their items run, or are evaluated, in turn."""
_REFERENCE = re.compile(r"\$\(([^)]+)\)")


def in_applied_order(desired: Any, last: Any, schema: Schema, path: Path = ()) -> Any:
    """A copy of the desired value, with each list that is a map or a set in the order that was applied last.

    New items stay where the hook put them. A list of which the schema says nothing keeps the hook's order.
    """
    if isinstance(desired, dict) and isinstance(last, dict):
        return {
            name: in_applied_order(value, last.get(name), schema.field(name), (*path, name))
            for name, value in desired.items()
        }
    if not isinstance(desired, list) or not isinstance(last, list):
        return desired
    key = schema.merge_key(path, desired, last)
    if key is None:
        return desired
    applied = key.by_step(last)
    items = {
        step: in_applied_order(item, applied.get(step), schema.item(), (*path, step))
        for step, item in key.by_step(desired).items()
    }
    as_returned = list(items.values())
    if key != schema.declared_key(path) or path[-1] in _RUN_IN_ORDER:
        return as_returned
    earlier = (step for step in applied if step in items)
    as_applied = [items[next(earlier) if step in applied else step] for step in items]
    if path[-1] == "env" and _expansions(as_applied) != _expansions(as_returned):
        return as_returned
    return as_applied


def _expansions(variables: list[Any]) -> set[tuple[str, str]]:
    """Which variable expands which. The kubelet expands $(NAME) only if NAME comes earlier in the list."""
    defined: set[str] = set()
    found: set[tuple[str, str]] = set()
    for variable in variables:
        if isinstance(variable, dict):
            name = str(variable.get("name"))
            references = _REFERENCE.findall(str(variable.get("value")))
            found.update((name, other) for other in references if other in defined)
            defined.add(name)
    return found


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
