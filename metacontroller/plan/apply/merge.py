"""The three-way merge of a live object, what we last applied to it, and what the hook wants now."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from metacontroller.model.jsontext import Object, same
from metacontroller.plan.apply.schema import UNKNOWN, Schema
from metacontroller.plan.paths import Item, MergeKey, Path, without_nulls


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


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _position_after(previous: Item | None, order: list[Item], wanted: Collection[Item]) -> int:
    """A new item follows the one that the hook put before it, or else comes first among the hook's."""
    if previous is not None:
        return order.index(previous) + 1
    return next((position for position, step in enumerate(order) if step in wanted), len(order))
