"""The cached objects of one resource: always the newest that a watch, a list or our own write has shown."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from metacontroller.model.objects import CachedObject, Key, Resource
from metacontroller.runtime.logs import log

Indexer = Callable[[CachedObject], Iterable[Hashable]]
"""An entry's places in an index. Equal indexers share one index."""
_NONE: Mapping[Key, CachedObject] = {}


@dataclass(frozen=True, eq=False)
class Subscriber:
    wants: Callable[[CachedObject], bool]
    """Whether it may need this object's body."""
    changed: Callable[[CachedObject | None, CachedObject | None], None]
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


class Cache:
    def __init__(self, resource: Resource, scopes: tuple[str, ...] = ("",)) -> None:
        self.resource = resource
        self.scopes = scopes
        """The namespaces that are each listed and watched; the empty one stands for all."""
        self.objects: dict[Key, CachedObject] = {}
        self.subscribers: list[Subscriber] = []
        self._passed = dict.fromkeys(scopes, 0)
        self._tombstones: dict[Key, _Tombstone] = {}
        self._listings: dict[str, _Listing] = {}
        self._indexes: dict[Indexer, dict[Hashable, dict[Key, CachedObject]]] = {}

    def covers(self, namespace: str) -> bool:
        return self._scope(namespace) in self._passed

    def indexed(self, indexer: Indexer, value: Hashable) -> Collection[CachedObject]:
        index = self._indexes.get(indexer)
        if index is None:
            index = self._indexes[indexer] = {}
            for obj in self.objects.values():
                for place in indexer(obj):
                    index.setdefault(place, {})[obj.key] = obj
        return index.get(value, _NONE).values()

    def watched(self, scope: str, event: str, obj: CachedObject) -> None:
        self._passed[scope] = _order(obj.version)
        if event == "DELETED":
            if (tombstone := self._tombstones.get(obj.key)) and tombstone.uid == obj.uid:
                del self._tombstones[obj.key]
            if (known := self.objects.get(obj.key)) and known.uid == obj.uid:
                self._replace(known, None)
        elif event != "BOOKMARK":
            self._put_if_newer(obj)

    def written(self, obj: CachedObject) -> None:
        """Take in the answer to a write or a read."""
        known = self.objects.get(obj.key)
        passed = 0 < _order(obj.version) <= self._passed[self._scope(obj.namespace)]
        # Once the watch is past it, the object may be gone again.
        if not passed or (known and known.version == obj.version):
            self._touch(obj.key)
            self._put_if_newer(obj)

    def deleted(self, key: Key, uid: str) -> None:
        """Take in that this object is gone, before the watch says so."""
        if (known := self.objects.get(key)) and known.uid == uid:
            self._touch(key)
            self._tombstones[key] = _Tombstone(uid, _order(known.version))
            self._replace(known, None)

    def assume(self, obj: CachedObject) -> None:
        """For a preview: hold an object as a write would have left it."""
        self._store(self.objects.get(obj.key), obj)

    def begin_list(self, scope: str) -> None:
        self._listings[scope] = _Listing()

    def listed(self, scope: str, entries: Iterable[CachedObject]) -> None:
        listing = self._listings[scope]
        for obj in entries:
            listing.seen.add(obj.key)
            if obj.key in listing.touched:
                self._put_if_newer(obj)
            else:
                # Believed even if older, as after a restore of etcd.
                self._put(self.objects.get(obj.key), obj)

    def end_list(self, scope: str, version: str) -> None:
        listing = self._listings.pop(scope)
        self._passed[scope] = _order(version)
        for key in self.objects.keys() - listing.seen:
            known = self.objects[key]
            newer = key in listing.touched and not 0 < _order(known.version) <= _order(version)
            if self._scope(key[0]) == scope and not newer:
                self._replace(known, None)
        for key in self._tombstones.keys() - listing.touched:
            if self._scope(key[0]) == scope:
                del self._tombstones[key]

    def drop_unwanted_bodies(self) -> None:
        """Drop the bodies that nobody wants any more, and the indexes, which are rebuilt on use."""
        self._indexes.clear()
        for key, obj in self.objects.items():
            if obj.body is not None and not self._wanted(obj):
                self.objects[key] = obj.without_body()

    def _scope(self, namespace: str) -> str:
        return "" if "" in self._passed else namespace

    def _touch(self, key: Key) -> None:
        if listing := self._listings.get(self._scope(key[0])):
            listing.touched.add(key)

    def _put_if_newer(self, obj: CachedObject) -> None:
        order, known = _order(obj.version), self.objects.get(obj.key)
        tombstone = self._tombstones.get(obj.key)
        if tombstone and (tombstone.uid == obj.uid or 0 < order <= tombstone.floor):
            return
        if not known or not 0 < order < _order(known.version):
            self._put(known, obj)

    def _put(self, known: CachedObject | None, obj: CachedObject) -> None:
        if known is None or (known.version, known.uid) != (obj.version, obj.uid):
            self._replace(known, obj if self._wanted(obj) else obj.without_body())
        elif known.body is None and self._wanted(obj):
            self._store(known, obj)

    def _wanted(self, obj: CachedObject) -> bool:
        return any(subscriber.wants(obj) for subscriber in self.subscribers)

    def _replace(self, old: CachedObject | None, new: CachedObject | None) -> None:
        self._store(old, new)
        for subscriber in self.subscribers:
            try:
                subscriber.changed(old, new)
            except Exception:
                # One controller's fault must not keep the event from the others.
                log.exception("a subscriber crashed", resource=str(self.resource))

    def _store(self, old: CachedObject | None, new: CachedObject | None) -> None:
        if new:
            self.objects[new.key] = new
        elif old:
            del self.objects[old.key]
        for indexer, index in self._indexes.items():
            if old:
                for place in indexer(old):
                    del index[place][old.key]
                    if not index[place]:
                        del index[place]
            if new:
                for place in indexer(new):
                    index.setdefault(place, {})[new.key] = new
