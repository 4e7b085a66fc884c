"""The cached objects of one resource: always the newest that a watch, a list or our own write has shown."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from metacontroller.model.objects import CachedObject, Key, Resource
from metacontroller.runtime.logs import log

Indexer = Callable[[CachedObject], Iterable[Hashable]]
"""Gives the values that an object is indexed under. Equal indexers share one index."""
_Index = dict[Hashable, dict[Key, CachedObject]]
_NONE: Mapping[Key, CachedObject] = {}


@dataclass(frozen=True, eq=False)
class Subscriber:
    """Someone who uses a cache, and is told of each change to it."""

    wants: Callable[[CachedObject], bool]
    """Whether it may need this object's body."""
    changed: Callable[[CachedObject | None, CachedObject | None], None]
    """Called with the old object and the new one. None stands for one that does not exist."""
    watch_changed: Callable[[], None] | None = None
    """Called when the cache's watch begins to fail, and when it recovers."""


class _Tombstone(NamedTuple):
    """Marks an object that we know to be gone, until the watch says so too."""

    uid: str
    last_version: int


@dataclass
class _Listing:
    """A list that is under way."""

    seen: set[Key] = field(default_factory=set)
    touched: set[Key] = field(default_factory=set)
    """What we wrote or read since the list began, and may so know better than it does."""


def is_older(version: str, than: str) -> bool:
    """Whether one resourceVersion is known to precede another."""
    return 0 < _number(version) < _number(than)


def _number(version: str) -> int:
    """Zero, which is never taken for old, where an aggregated API's versions are not numbers."""
    return int(version) if version.isdecimal() else 0


class Cache:
    """Holds one resource's objects, and merges what watches, lists and our own requests say of them.

    These arrive in any order, and none may undo a write of ours. An object has a body only while a
    subscriber wants it. A scope is a namespace that is listed and watched by itself, or "" for all of them.
    """

    def __init__(self, resource: Resource, scopes: tuple[str, ...] = ("",)) -> None:
        self.resource = resource
        self.scopes = scopes
        self.objects: dict[Key, CachedObject] = {}
        self.subscribers: list[Subscriber] = []
        self._watched_up_to = dict.fromkeys(scopes, 0)
        self._tombstones: dict[Key, _Tombstone] = {}
        self._listings: dict[str, _Listing] = {}
        self._indexes: dict[Indexer, _Index] = {}

    @property
    def watched_up_to(self) -> int:
        """The resourceVersion up to which every change has been taken in."""
        return min(self._watched_up_to.values())

    def scope_of(self, namespace: str) -> str:
        """The scope that the objects of a namespace would be in."""
        return "" if "" in self.scopes else namespace

    def covers(self, namespace: str) -> bool:
        """Whether the objects of this namespace are cached here."""
        return self.scope_of(namespace) in self._watched_up_to

    def indexed(self, indexer: Indexer, value: Hashable) -> Collection[CachedObject]:
        """The objects that an indexer files under this value. Its index is built on first use."""
        index = self._indexes.get(indexer)
        if index is None:
            index = self._indexes[indexer] = {}
            for obj in self.objects.values():
                _add_to_index(index, indexer, obj)
        return index.get(value, _NONE).values()

    def watched(self, scope: str, event: str, obj: CachedObject) -> None:
        """Take in a watch event."""
        self._watched_up_to[scope] = max(self._watched_up_to[scope], _number(obj.version))
        if event == "DELETED":
            tombstone = self._tombstones.get(obj.key)
            if tombstone and tombstone.uid == obj.uid:
                del self._tombstones[obj.key]
            known = self.objects.get(obj.key)
            if known and known.uid == obj.uid:
                self._replace(known, None)
        elif event != "BOOKMARK" and not self._is_outdated(obj):
            # Without a version, only the content tells whether this is news.
            self._put(obj, compare_content=not obj.version)

    def replayed(self, obj: CachedObject) -> None:
        """Take in a watch event for the second time, in case that its body was wrong the first time."""
        known = self.objects.get(obj.key)
        if known and _same_version(known, obj):
            self._put(obj, compare_content=True)

    def written(self, obj: CachedObject) -> None:
        """Take in the answer to a write or a read."""
        known = self.objects.get(obj.key)
        watch_is_past_it = 0 < _number(obj.version) <= self._watched_up_to[self.scope_of(obj.namespace)]
        if watch_is_past_it and not (known and known.version == obj.version):
            # The object has changed or gone since.
            return
        if not self._is_outdated(obj):
            self._touch(obj.key)
            self._put(obj, compare_content=not self.resource.built_in)

    def deleted(self, key: Key, uid: str) -> None:
        """Take in that this object is gone, before the watch says so."""
        known = self.objects.get(key)
        if known and known.uid == uid:
            self._touch(key)
            self._tombstones[key] = _Tombstone(uid, _number(known.version))
            self._replace(known, None)

    def assume(self, obj: CachedObject) -> None:
        """Hold an object as a write would have left it, for a preview. No subscriber is told."""
        self._store(self.objects.get(obj.key), obj)

    def begin_list(self, scope: str) -> None:
        """Note that a list is about to be requested. Follow with `listed` and `end_list`."""
        self._listings[scope] = _Listing()

    def listed(self, scope: str, page: Iterable[CachedObject]) -> None:
        """Take in a page of a list. It is believed even if it is older, as after a restore of etcd."""
        listing = self._listings[scope]
        for obj in page:
            listing.seen.add(obj.key)
            if obj.key not in listing.touched or not self._is_outdated(obj):
                self._put(obj, compare_content=True)

    def end_list(self, scope: str, version: str) -> None:
        """Drop what the list did not have, unless we wrote it after the list was taken."""
        listing = self._listings.pop(scope)
        self._watched_up_to[scope] = _number(version)
        for key in self.objects.keys() - listing.seen:
            known = self.objects[key]
            list_would_show_it = 0 < _number(known.version) <= _number(version)
            if self.scope_of(key[0]) == scope and (key not in listing.touched or list_would_show_it):
                self._replace(known, None)
        self._drop_tombstones(scope, keep=listing.touched)

    def forget_history(self, scope: str) -> None:
        """Stop taking low versions for old ones, since etcd may have been restored. A list must follow."""
        self._watched_up_to[scope] = 0
        self._drop_tombstones(scope, keep=set())

    def drop_unwanted_bodies(self) -> None:
        """Drop the bodies that nobody wants any more, and the indexes, which are rebuilt on use."""
        self._indexes.clear()
        for key, obj in self.objects.items():
            if obj.body is not None and not self._is_wanted(obj):
                self.objects[key] = obj.without_body()

    def _drop_tombstones(self, scope: str, keep: set[Key]) -> None:
        for key in self._tombstones.keys() - keep:
            if self.scope_of(key[0]) == scope:
                del self._tombstones[key]

    def _touch(self, key: Key) -> None:
        if listing := self._listings.get(self.scope_of(key[0])):
            listing.touched.add(key)

    def _is_outdated(self, obj: CachedObject) -> bool:
        tombstone = self._tombstones.get(obj.key)
        if tombstone and (tombstone.uid == obj.uid or 0 < _number(obj.version) <= tombstone.last_version):
            return True
        known = self.objects.get(obj.key)
        return known is not None and is_older(obj.version, than=known.version)

    def _put(self, obj: CachedObject, *, compare_content: bool) -> None:
        """A version need not stand for one content: see `CachedObject.content_version`."""
        known = self.objects.get(obj.key)
        if known is None or not _same_version(known, obj):
            self._replace(known, self._as_held(obj))
        elif compare_content and not _same_content(known, obj):
            self._replace(known, self._as_held(obj.with_body_hash()))
        elif known.body is None and self._is_wanted(obj):
            self._store(known, obj)

    def _as_held(self, obj: CachedObject) -> CachedObject:
        return obj if self._is_wanted(obj) else obj.without_body()

    def _is_wanted(self, obj: CachedObject) -> bool:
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
                _remove_from_index(index, indexer, old)
            if new:
                _add_to_index(index, indexer, new)


def _same_version(known: CachedObject, obj: CachedObject) -> bool:
    return known.version == obj.version and known.uid == obj.uid


def _same_content(known: CachedObject, obj: CachedObject) -> bool:
    """As far as the cache holds it: without a body, only the metadata can be compared."""
    if known.body is None or obj.body is None:
        return _metadata(known) == _metadata(obj)
    # An answer ends with a line break, which an event's or a list's object lacks.
    if known.body.rstrip() == obj.body.rstrip():
        return True
    try:
        return known.decode() == obj.decode()
    except RecursionError:
        return False


def _metadata(obj: CachedObject) -> tuple[object, ...]:
    return obj.labels, obj.our_annotations, obj.controller_ref, obj.finalizers, obj.terminating


def _add_to_index(index: _Index, indexer: Indexer, obj: CachedObject) -> None:
    for value in indexer(obj):
        index.setdefault(value, {})[obj.key] = obj


def _remove_from_index(index: _Index, indexer: Indexer, obj: CachedObject) -> None:
    for value in indexer(obj):
        del index[value][obj.key]
        if not index[value]:
            del index[value]
