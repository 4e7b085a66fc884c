"""The three-way merge of a live object, what we last applied to it, and what the hook wants now."""

from collections.abc import Collection
from typing import Any, NamedTuple

from metacontroller.model.jsontext import Object, same
from metacontroller.plan.paths import Item, Path, identity

MERGE_KEYS: tuple[tuple[str, ...], ...] = (
    *((field,) for field in ("containerPort", "port", "mountPath", "name", "uid", "ip", "path")),
    ("containerPort", "protocol"),
    ("port", "protocol"),
)
_SHARED_MAPS = (("metadata", "labels"), ("metadata", "annotations"))


class Merged(NamedTuple):
    body: Object
    paths: tuple[Path, ...]
    """Where it differs from the live object."""


def merge(live: Object, last: Object | None, desired: Object, keep: Collection[Path] = ()) -> Merged:
    """No argument is changed. At the paths in `keep`, the live value stays."""
    merger = _Merger(keep)
    return Merged(merger.fields(live, last or {}, desired, ()), tuple(merger.changed))


def merge_key(*lists: list[Any]) -> tuple[str, ...] | None:
    """The first key that every item has, and that tells the items of each list apart."""
    if not all(isinstance(item, dict) for items in lists for item in items):
        return None
    for fields in MERGE_KEYS:
        if all(fields[0] in item for items in lists for item in items) and all(
            len(items) < 2 or len({identity(item, fields) for item in items}) == len(items) for items in lists
        ):
            return fields
    return None


class _Merger:
    def __init__(self, keep: Collection[Path]) -> None:
        self.changed: list[Path] = []
        self._keep = keep

    def fields(self, live: Object, last: Object, desired: Object, path: Path) -> Object:
        result = dict(live)
        for key, wanted in desired.items():
            present = live.get(key)
            if wanted == present and wanted is not None and (type(wanted) is str or same(wanted, present)):
                continue
            value = self._value(present, last.get(key), wanted, (*path, key))
            if key in live or value is not None or wanted is None:
                result[key] = value
        if last is not desired:
            for key in last:
                if key in live and key not in desired:
                    self._drop(result, key, last[key], (*path, key))
        return result

    def _value(self, live: Any, last: Any, desired: Any, path: Path) -> Any:
        if isinstance(live, dict) and (desired is None or isinstance(desired, dict)):
            return self.fields(live, last if isinstance(last, dict) else {}, desired or {}, path)
        if isinstance(live, list) and (desired is None or isinstance(desired, list)):
            last = last if isinstance(last, list) else []
            if key := merge_key(live, last, desired or []):
                return self._items(key, live, last, desired or [], path)
        return desired if not same(live, desired) and self._changes(path) else live

    def _drop(self, result: Object, key: str, last: Any, path: Path) -> None:
        """Others' labels and list items stay. Of any other object, what we left would be half a struct."""
        live = result[key]
        shared_list = isinstance(live, list) and isinstance(last, list) and last and merge_key(live, last)
        if shared_list or (isinstance(live, dict) and path[-2:] in _SHARED_MAPS):
            result[key] = self._value(live, last, None, path)
            if live and not result[key]:
                del result[key]
        elif self._changes(path):
            del result[key]

    def _items(
        self, key: tuple[str, ...], live: list[Object], last: list[Object], desired: list[Object], path: Path
    ) -> list[Object]:
        present, applied, wanted = (
            {identity(item, key): item for item in each} for each in (live, last, desired)
        )
        merged = {}
        for name, item in present.items():
            at = (*path, Item(key, name))
            if name in wanted:
                merged[name] = self.fields(item, applied.get(name, {}), wanted[name], at)
            elif name not in applied or not self._changes(at):
                merged[name] = item

        order = list(merged)
        # Only the hook's own change of order counts, or taking over from v4 would roll every workload.
        if applied and list(wanted) != [name for name in applied if name in wanted]:
            ours = (name for name in wanted if name in merged)
            reordered = [next(ours) if name in wanted else name for name in order]
            if reordered != order and self._changes(path):
                order = reordered

        previous = None
        for name, item in wanted.items():
            if name not in merged and self._changes((*path, Item(key, name))):
                first = (at for at, each in enumerate(order) if each in wanted)
                order.insert(next(first, len(order)) if previous is None else order.index(previous) + 1, name)
                merged[name] = item
            previous = name if name in merged else previous
        return [merged[name] for name in order]

    def _changes(self, path: Path) -> bool:
        if path in self._keep:
            return False
        self.changed.append(path)
        return True
