"""The three-way merge, which computes what a child should become without erasing other writers' fields.

A hook returns only the fields that it cares about. The live object also has the server's defaults, allocated
values, and whatever other writers have added. Two versions cannot tell a field that the hook has stopped
returning from one that it never returned, so `merge` takes three: the live object, what we last applied, and
what the hook wants now. It treats each field as follows:

- If the hook returns the field, it gets the hook's value. A null counts as not returned.
- If we last applied the field and the hook no longer returns it, it is "dropped" and is removed.
- Any other field keeps its live value.

Maps and structs are merged field by field. A list is merged item by item if it has a merge key, which
`schema.py` reads from the OpenAPI schema or guesses. Any other list is replaced whole. The live order of a
merged list is kept, unless the hook's order has changed since we last applied it.

Removal has two exceptions. If a dropped map, struct or list contains something of another writer's, that part
stays. And a field that we applied as "" or 0 stays if someone has filled it in since.

The merge does no I/O and changes none of its arguments. It cannot know how the server will normalize a value,
so the paths that it reports are only apparent differences. `plan/update/` decides which of them are real.

Two other functions walk objects by the same merge keys. `in_applied_order` undoes a hook's reordering of a
list whose order has no meaning, because writing the new order would restart Pods for nothing. The function
`unmentioned_paths` finds the fields of a child that the hook does not mention: defaults, allocated values and
other writers' fields.
"""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from metacontroller.model.jsontext import Object, same
from metacontroller.plan.fields.paths import Item, MergeKey, Path, without_nulls
from metacontroller.plan.fields.schema import UNKNOWN, Schema

_RUN_IN_ORDER = {"initContainers", "webhooks", "variables"}
"""Lists that the schema declares to be maps, although their items are run or evaluated in order."""
_REFERENCE = re.compile(r"\$\(([^)]+)\)")
_NOT_CONTENT = ("apiVersion", "kind", "metadata", "status")


class Merged(NamedTuple):
    """The result of a merge."""

    body: Object
    paths: tuple[Path, ...]
    """The paths at which `body` differs from the live object."""
    dropped: tuple[Path, ...]
    """The subset of `paths` that is removed because the hook no longer returns it."""


def merge(
    live: Object,
    last: Object | None,
    desired: Object,
    schema: Schema = UNKNOWN,
    set_by_others: Callable[[Path], bool] = lambda _: False,
    keep: Collection[Path] = (),
) -> Merged:
    """Set what the hook returns, remove what it has dropped, and leave the rest of the live object.

    A null field counts as omitted, in `last` and in `desired`. `set_by_others` says whether another writer
    owns a path. At the paths in `keep`, the live value stays. No argument is changed.
    """
    merger = _Merger(set_by_others, keep)
    body = merger.fields(live, last or {}, desired, schema, ())
    return Merged(body, tuple(merger.changed), tuple(merger.dropped))


def is_blank(value: Any) -> bool:
    """Whether a value is "" or 0, which a hook written in Go sends for a field that it leaves unset."""
    return same(value, "") or same(value, 0)


def in_applied_order(desired: Any, last: Any, schema: Schema, path: Path = ()) -> Any:
    """A copy of `desired` in which each list that is a map or a set has the order that we last applied.

    New items stay where the hook put them. A list keeps the hook's order if the schema does not declare it a
    map or a set, or if its order matters, as for init containers and variables that refer to each other.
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


def unmentioned_paths(body: Object, desired: Object, schema: Schema) -> list[Path]:
    """The paths that `body` has and `desired` does not, apart from metadata and status.

    A struct is reported as one path. Each entry of a map or of a keyed list has its own path, because the
    entries are independent of each other.
    """
    content = {name: value for name, value in body.items() if name not in _NOT_CONTENT}
    return list(_extras(content, desired, schema, ()))


class _Merger:
    """One run of `merge`. It collects the changed and the dropped paths as it walks the object."""

    def __init__(self, set_by_others: Callable[[Path], bool], keep: Collection[Path]) -> None:
        self.changed: list[Path] = []
        self.dropped: list[Path] = []
        self._set_by_others = set_by_others
        self._keep = keep

    def fields(self, live: Object, last: Object, desired: Object, schema: Schema, path: Path) -> Object:
        """Merge a map or a struct."""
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
                # We applied "" or 0, which leaves the field unset, and someone else has filled it in since.
                # The value is not ours to remove.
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
        """Merge a list whose items are identified by `key`."""
        applied = self._applied_items(key, live, last, path)
        wanted = key.by_step(desired)
        merged = {}
        for step, item in key.by_step(live).items():
            if step in wanted and key.fields:
                merged[step] = self.fields(item, applied.get(step) or {}, wanted[step], schema, (*path, step))
            elif step in wanted or step not in applied or not self._drops((*path, step)):
                merged[step] = item

        order = list(merged)
        # Reorder only if the hook's order differs from what we last applied. If we enforced the order
        # whenever the live list differs, taking over from v4 would roll every workload.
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
        # The last-applied record is a shape, which says that we applied a list here but not what was in it.
        # Treat every item that no other manager owns as ours.
        return {step: {} for step in key.by_step(live) if not self._set_by_others((*path, step))}

    def _drop(self, live: Any, last: Any, schema: Schema, path: Path) -> Any:
        """Remove a value that the hook has dropped. Returns the part that must stay, or None."""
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
        """The entries of a dropped value that contain something of another writer's, or None.

        In a map or a list, every entry that we did not apply counts. In a struct, a field counts only if
        managedFields names another writer for it. The remaining fields are defaults, and keeping them would
        leave half a struct behind.
        """
        others_entries: set[str | Item] = set()
        if isinstance(live, list) and last is not None:
            if key := schema.merge_key(path, live, _as_list(last)):
                others_entries.update(
                    key.by_step(live).keys() - self._applied_items(key, live, last, path).keys()
                )
        elif isinstance(live, dict) and last is not None:
            applied = last if isinstance(last, dict) else {}
            for name, value in live.items():
                inner = (*path, name)
                if applied.get(name) is not None:
                    theirs = self._others_part(value, applied[name], schema.field(name), inner) is not None
                else:
                    theirs = schema.is_map(path) or self._set_by_others(inner)
                if theirs and value is not None:
                    others_entries.add(name)
        return others_entries or None

    def _drops(self, path: Path) -> bool:
        """Record that a path is removed. Returns False, and records nothing, if the path must be kept."""
        if not self._changes(path):
            return False
        self.dropped.append(path)
        return True

    def _changes(self, path: Path) -> bool:
        """Record that a path changes. Returns False, and records nothing, if the path must be kept."""
        if path in self._keep:
            return False
        self.changed.append(path)
        return True


def _position_after(previous: Item | None, order: list[Item], wanted: Collection[Item]) -> int:
    """Where to insert a new item: after its predecessor in the hook's list, or before the hook's others."""
    if previous is not None:
        return order.index(previous) + 1
    return next((position for position, step in enumerate(order) if step in wanted), len(order))


def _expansions(variables: list[Any]) -> set[tuple[str, str]]:
    """Pairs of a variable and one that it expands. The kubelet expands $(NAME) only if NAME comes earlier."""
    defined: set[str] = set()
    expansions: set[tuple[str, str]] = set()
    for variable in variables:
        if isinstance(variable, dict):
            name = str(variable.get("name"))
            references = _REFERENCE.findall(str(variable.get("value")))
            expansions.update((name, other) for other in references if other in defined)
            defined.add(name)
    return expansions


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
