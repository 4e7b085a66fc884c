"""The cached objects of one resource, merged from watches, lists and our own requests.

A cache that only followed a watch would lag behind our own writes. The next sync would not see a child that
we had just created, and would create it again. We therefore read our own writes: the server's response to
each write enters the cache at once (`written`, `deleted`), without waiting for the watch.

Information about an object can then arrive out of order, and older information must never undo a write. The
cache compares resourceVersions as numbers to ensure that:

- A watch event or a response is ignored if it is older than the cached object.
- A response is also ignored if the watch has passed its version and the cache does not hold that version,
  because the object has been changed or deleted since.
- A deletion leaves a tombstone, so that an event from before the deletion cannot bring the object back. The
  tombstone is removed when the watch reports the deletion, or when a later list completes.
- A list overrides the cache even with older versions, because etcd may have been restored from a backup. The
  exception is an object that we wrote or read while the list was in progress.

Some aggregated APIs have versions that are not numbers. Such a version is never considered older than
another, so the last to arrive wins.

This module does no I/O. kube/informer.py feeds it lists and watch events, and kube/invalidations.py covers
the writes whose response never arrived.
"""

from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from metacontroller.model.objects import CachedObject, Key, Resource
from metacontroller.runtime.logs import log

Indexer = Callable[[CachedObject], Iterable[Hashable]]
"""A function that returns the values to index an object under. Equal indexers share one index."""
_Index = dict[Hashable, CachedObject | dict[Key, CachedObject]]
"""Most values index a single object, which is stored as it is. A dictionary for it would double its cost."""


@dataclass(frozen=True, eq=False)
class Subscriber:
    """The callbacks of one user of a cache, which is notified of each change."""

    wants: Callable[[CachedObject], bool]
    """Returns whether the subscriber may need this object's body."""
    changed: Callable[[CachedObject | None, CachedObject | None], None]
    """Called with the old and the new object. The old is None for a creation, and the new for a deletion."""
    watch_changed: Callable[[], None] | None = None
    """Called when the cache's watch begins to fail, and when it recovers."""


class _Tombstone(NamedTuple):
    """Marks an object that we know is deleted, until the watch reports the deletion too."""

    uid: str
    last_version: int


@dataclass
class _Listing:
    """The state of a list that is in progress."""

    seen: set[Key] = field(default_factory=set)
    touched: set[Key] = field(default_factory=set)
    """The objects that we wrote or read since the list began, for which the list may be out of date."""


def is_older(version: str, than: str) -> bool:
    """Whether one resourceVersion is known to precede another."""
    return 0 < _number(version) < _number(than)


def _number(version: str) -> int:
    """Parse a resourceVersion as a number.

    An aggregated API's versions may not be numbers. Those give zero, which callers never treat as old.
    """
    return int(version) if version.isdecimal() else 0


class Cache:
    """Holds the newest known version of each object of one resource, and notifies subscribers of changes.

    To save memory, an object keeps its body only while a subscriber wants it. A scope is a namespace that is
    listed and watched separately, or "" for all namespaces.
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
        """The resourceVersion up to which the cache has recorded every change."""
        return min(self._watched_up_to.values())

    def scope_of(self, namespace: str) -> str:
        """The scope that the objects of a namespace would be in."""
        return "" if "" in self.scopes else namespace

    def covers(self, namespace: str) -> bool:
        """Whether the objects of this namespace are cached here."""
        return self.scope_of(namespace) in self._watched_up_to

    def indexed(self, indexer: Indexer, value: Hashable) -> Collection[CachedObject]:
        """The objects that an indexer maps to this value. The index is built on first use."""
        index = self._indexes.get(indexer)
        if index is None:
            index = self._indexes[indexer] = {}
            for obj in self.objects.values():
                _add_to_index(index, indexer, obj)
        entry = index.get(value)
        if isinstance(entry, dict):
            return entry.values()
        return (entry,) if entry else ()

    def watched(self, scope: str, event: str, obj: CachedObject) -> None:
        """Record a watch event, unless the cache already has newer information."""
        self._watched_up_to[scope] = max(self._watched_up_to[scope], _number(obj.version))
        if event == "DELETED":
            tombstone = self._tombstones.get(obj.key)
            if tombstone and tombstone.uid == obj.uid:
                del self._tombstones[obj.key]
            known = self.objects.get(obj.key)
            if known and known.uid == obj.uid:
                self._replace(known, None)
        elif event != "BOOKMARK" and not self._is_outdated(obj):
            # If the object has no resourceVersion, only its content shows whether it has changed.
            self._put(obj, compare_content=not obj.version)

    def replayed(self, obj: CachedObject) -> None:
        """Record a watch event that was delivered again, in case its body was incomplete the first time.

        See kube/position.py for why events are replayed.
        """
        known = self.objects.get(obj.key)
        if known and _same_version(known, obj):
            self._put(obj, compare_content=True)

    def written(self, obj: CachedObject) -> None:
        """Record an object that the server returned for a write or a read, ahead of the watch."""
        known = self.objects.get(obj.key)
        watch_is_past_it = 0 < _number(obj.version) <= self._watched_up_to[self.scope_of(obj.namespace)]
        if watch_is_past_it and not (known and known.version == obj.version):
            # The watch has passed this version and the cache does not hold it, so the object has been changed
            # or deleted since.
            return
        if not self._is_outdated(obj):
            self._touch(obj.key)
            self._put(obj, compare_content=not self.resource.built_in)

    def deleted(self, key: Key, uid: str) -> None:
        """Record that an object has been deleted, ahead of the watch."""
        known = self.objects.get(key)
        if known and known.uid == uid:
            self._touch(key)
            self._tombstones[key] = _Tombstone(uid, _number(known.version))
            self._replace(known, None)

    def assume(self, obj: CachedObject) -> None:
        """Store an object as a write would have left it, for a preview. Subscribers are not notified."""
        self._store(self.objects.get(obj.key), obj)

    def begin_list(self, scope: str) -> None:
        """Note that a list is about to be requested. Follow with `listed` and `end_list`."""
        self._listings[scope] = _Listing()

    def listed(self, scope: str, page: Iterable[CachedObject]) -> None:
        """Record a page of a list.

        A listed object replaces the cached one even if it is older, because etcd may have been restored. Only
        an object that we wrote or read during the list is protected from that.
        """
        listing = self._listings[scope]
        for obj in page:
            listing.seen.add(obj.key)
            if obj.key not in listing.touched or not self._is_outdated(obj):
                self._put(obj, compare_content=True)

    def end_list(self, scope: str, version: str) -> None:
        """Finish a list: drop the objects that it lacked, unless we wrote them after its snapshot."""
        listing = self._listings.pop(scope)
        self._watched_up_to[scope] = _number(version)
        for key in self.objects.keys() - listing.seen:
            known = self.objects[key]
            list_would_show_it = 0 < _number(known.version) <= _number(version)
            if self.scope_of(key[0]) == scope and (key not in listing.touched or list_would_show_it):
                self._replace(known, None)
        self._drop_tombstones(scope, keep=listing.touched)

    def forget_history(self, scope: str) -> None:
        """Forget the watch's progress and the tombstones of a scope. A list must follow.

        Call this when etcd may have been restored, because a low version then no longer means an old object.
        """
        self._watched_up_to[scope] = 0
        self._drop_tombstones(scope, keep=set())

    def drop_unwanted_bodies(self) -> None:
        """Drop the bodies that no subscriber wants any more, and the indexes, which are rebuilt on use."""
        self._indexes.clear()
        for key, obj in self.objects.items():
            if obj.body is not None and not self._is_wanted(obj):
                self.objects[key] = obj.compact(keep_body=False)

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
        """Store an object, and notify the subscribers if it differs from the cached one.

        With `compare_content`, the contents are compared even if the versions are equal, because a body can
        change under one resourceVersion: see `CachedObject.content_version`.
        """
        known = self.objects.get(obj.key)
        if known is None or not _same_version(known, obj):
            self._replace(known, self._as_stored(obj))
        elif compare_content and not _same_content(known, obj):
            self._replace(known, self._as_stored(obj.with_body_hash()))
        elif known.body is None and self._is_wanted(obj):
            self._store(known, self._as_stored(obj))

    def _as_stored(self, obj: CachedObject) -> CachedObject:
        return obj.compact(keep_body=self._is_wanted(obj))

    def _is_wanted(self, obj: CachedObject) -> bool:
        return any(subscriber.wants(obj) for subscriber in self.subscribers)

    def _replace(self, old: CachedObject | None, new: CachedObject | None) -> None:
        self._store(old, new)
        for subscriber in self.subscribers:
            try:
                subscriber.changed(old, new)
            except Exception:
                # A bug in one controller's handler must not keep the event from the other subscribers.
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
    """Whether two objects have the same content. If either lacks a body, only metadata is compared."""
    if known.body is None or obj.body is None:
        return _metadata(known) == _metadata(obj)
    # A response ends with a line break, but an object cut from an event or a list does not.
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
        entry = index.setdefault(value, obj)
        if isinstance(entry, dict):
            entry[obj.key] = obj
        elif entry is not obj:
            index[value] = {entry.key: entry, obj.key: obj}


def _remove_from_index(index: _Index, indexer: Indexer, obj: CachedObject) -> None:
    for value in indexer(obj):
        entry = index[value]
        if isinstance(entry, dict) and len(entry) > 1:
            del entry[obj.key]
        else:
            del index[value]
