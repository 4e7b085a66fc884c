"""The cached objects of one resource: always the newest that a watch, a list or our own write has shown."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from metacontroller.model.objects import Entry, Key, Resource
from metacontroller.runtime.logs import log

Indexer = Callable[[Entry], Iterable[Hashable]]
"""An entry's places in an index. Equal indexers share one index."""
_NONE: Mapping[Key, Entry] = {}


@dataclass(frozen=True, eq=False)
class Subscriber:
    wants: Callable[[Entry], bool]
    """Whether it may need this object's body."""
    changed: Callable[[Entry | None, Entry | None], None]
    """Called with the old entry and the new one."""


class _Tombstone(NamedTuple):
    uid: str
    floor: int
    """No version of this name up to here is news."""


@dataclass
class _Listing:
    seen: set[Key] = field(default_factory=set)
    touched: set[Key] = field(default_factory=set)
    """What we wrote or read since the list began, and may so know better than it does."""


def _order(version: str) -> int:
    """Zero, which is never taken for old, where an aggregated API's versions are not numbers."""
    return int(version) if version.isdecimal() else 0


class Store:
    def __init__(self, resource: Resource, scopes: tuple[str, ...] = ("",)) -> None:
        self.resource = resource
        self.scopes = scopes
        """The namespaces that are each listed and watched; the empty one stands for all."""
        self.entries: dict[Key, Entry] = {}
        self.subscribers: list[Subscriber] = []
        self._passed = dict.fromkeys(scopes, 0)
        self._tombstones: dict[Key, _Tombstone] = {}
        self._listings: dict[str, _Listing] = {}
        self._indexes: dict[Indexer, dict[Hashable, dict[Key, Entry]]] = {}

    def covers(self, namespace: str) -> bool:
        return self._scope(namespace) in self._passed

    def indexed(self, indexer: Indexer, value: Hashable) -> Collection[Entry]:
        index = self._indexes.get(indexer)
        if index is None:
            index = self._indexes[indexer] = {}
            for entry in self.entries.values():
                for place in indexer(entry):
                    index.setdefault(place, {})[entry.key] = entry
        return index.get(value, _NONE).values()

    def watched(self, scope: str, event: str, entry: Entry) -> None:
        self._passed[scope] = _order(entry.version)
        if event == "DELETED":
            if (tombstone := self._tombstones.get(entry.key)) and tombstone.uid == entry.uid:
                del self._tombstones[entry.key]
            if (known := self.entries.get(entry.key)) and known.uid == entry.uid:
                self._replace(known, None)
        elif event != "BOOKMARK":
            self._put_if_newer(entry)

    def written(self, entry: Entry) -> None:
        """Take in the answer to a write or a read."""
        known = self.entries.get(entry.key)
        passed = 0 < _order(entry.version) <= self._passed[self._scope(entry.namespace)]
        # Once the watch is past it, the object may be gone again.
        if not passed or (known and known.version == entry.version):
            self._touch(entry.key)
            self._put_if_newer(entry)

    def deleted(self, key: Key, uid: str) -> None:
        """Take in that this object is gone, before the watch says so."""
        if (known := self.entries.get(key)) and known.uid == uid:
            self._touch(key)
            self._tombstones[key] = _Tombstone(uid, _order(known.version))
            self._replace(known, None)

    def suppose(self, entry: Entry) -> None:
        """For a preview: hold an object as a write would have left it."""
        self._store(self.entries.get(entry.key), entry)

    def begin_list(self, scope: str) -> None:
        self._listings[scope] = _Listing()

    def listed(self, scope: str, entries: Iterable[Entry]) -> None:
        listing = self._listings[scope]
        for entry in entries:
            listing.seen.add(entry.key)
            if entry.key in listing.touched:
                self._put_if_newer(entry)
            else:
                # Believed even if older, as after a restore of etcd.
                self._put(self.entries.get(entry.key), entry)

    def end_list(self, scope: str, version: str) -> None:
        listing = self._listings.pop(scope)
        self._passed[scope] = _order(version)
        for key in self.entries.keys() - listing.seen:
            known = self.entries[key]
            newer = key in listing.touched and not 0 < _order(known.version) <= _order(version)
            if self._scope(key[0]) == scope and not newer:
                self._replace(known, None)
        for key in self._tombstones.keys() - listing.touched:
            if self._scope(key[0]) == scope:
                del self._tombstones[key]

    def shed(self) -> None:
        """Drop the bodies that nobody wants any more, and the indexes, which are rebuilt on use."""
        self._indexes.clear()
        for key, entry in self.entries.items():
            if entry.body is not None and not self._wanted(entry):
                self.entries[key] = entry.slim()

    def _scope(self, namespace: str) -> str:
        return "" if "" in self._passed else namespace

    def _touch(self, key: Key) -> None:
        if listing := self._listings.get(self._scope(key[0])):
            listing.touched.add(key)

    def _put_if_newer(self, entry: Entry) -> None:
        order, known = _order(entry.version), self.entries.get(entry.key)
        tombstone = self._tombstones.get(entry.key)
        if tombstone and (tombstone.uid == entry.uid or 0 < order <= tombstone.floor):
            return
        if not known or not 0 < order < _order(known.version):
            self._put(known, entry)

    def _put(self, known: Entry | None, entry: Entry) -> None:
        if known is None or (known.version, known.uid) != (entry.version, entry.uid):
            self._replace(known, entry if self._wanted(entry) else entry.slim())
        elif known.body is None and self._wanted(entry):
            self._store(known, entry)

    def _wanted(self, entry: Entry) -> bool:
        return any(subscriber.wants(entry) for subscriber in self.subscribers)

    def _replace(self, old: Entry | None, new: Entry | None) -> None:
        self._store(old, new)
        for subscriber in self.subscribers:
            try:
                subscriber.changed(old, new)
            except Exception:
                # One controller's fault must not keep the event from the others.
                log.exception("a subscriber crashed", resource=str(self.resource))

    def _store(self, old: Entry | None, new: Entry | None) -> None:
        if new:
            self.entries[new.key] = new
        elif old:
            del self.entries[old.key]
        for indexer, index in self._indexes.items():
            if old:
                for place in indexer(old):
                    del index[place][old.key]
                    if not index[place]:
                        del index[place]
            if new:
                for place in indexer(new):
                    index.setdefault(place, {})[new.key] = new
