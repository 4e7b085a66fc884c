"""Indexes that find the objects for a query, and the parents that depend on an object.

Scanning every object in each sync, or every parent for each watch event, would be too slow in a large
cluster. Both directions therefore use an index to get a few candidates, and match the query only against
those.

`select` goes from a query to objects, through the cache's indexes on names and labels. `DependencyIndex` goes
from an object to the queries that match it, and from there to the parents that must be synced.
"""

import re
from collections.abc import Collection, Hashable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import msgspec

from metacontroller.kube.cache import Cache
from metacontroller.model import jsontext
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.owner import made_for, tracked_parent
from metacontroller.plan.related import NamespaceLabels, Query

_K = TypeVar("_K")
_PATCH_MANAGER = re.compile(rb'"manager":("metacontroller/(?:[^"\\]|\\.)+")')
_FEW = 16
"""Up to this many objects are quicker to scan than to index by a label's value."""


def by_owner(obj: CachedObject) -> Iterable[Hashable]:
    """Indexes objects by the UID in their controller reference."""
    return (obj.controller_ref.uid,) if obj.controller_ref else ()


def by_address(obj: CachedObject) -> Iterable[Hashable]:
    """Indexes objects without a controller reference by the parent in their tracking label or origin."""
    return (address,) if (address := tracked_parent(obj) or made_for(obj)) else ()


def by_patch_manager(obj: CachedObject) -> Iterable[Hashable]:
    """Indexes objects by the field managers of the parents that have patched them. It needs their bodies."""
    return {jsontext.decode(name) for name in _PATCH_MANAGER.findall(obj.body or b"")}


def _by_name(obj: CachedObject) -> Iterable[Hashable]:
    return (obj.name,)


class _ByKey(msgspec.Struct, frozen=True):
    """Indexes objects by their label keys. All keys share one index, as each parent may use its own key."""

    orphans_only: bool

    def __call__(self, obj: CachedObject) -> Iterable[Hashable]:
        return () if self.orphans_only and obj.controller_ref else obj.labels


class _ByValue(msgspec.Struct, frozen=True):
    """Indexes objects by one label's value, within each namespace or across namespaces.

    If `label` is None, all objects count as having the same value.
    """

    label: str | None
    per_namespace: bool
    orphans_only: bool

    def __call__(self, obj: CachedObject) -> Iterable[Hashable]:
        value = obj.labels.get(self.label) if self.label else ""
        if value is None or (self.orphans_only and obj.controller_ref):
            return ()
        return ((obj.namespace if self.per_namespace else "", value),)


def select(
    cache: Cache, query: Query, labels_of: NamespaceLabels, *, orphans_only: bool = False
) -> list[CachedObject]:
    """The cached objects that match a query; with `orphans_only`, those without a controller reference."""
    if query.names and (query.namespace or not cache.resource.namespaced):
        named = (cache.objects.get((query.namespace, name)) for name in query.names)
        groups: list[Collection[CachedObject]] = [list(filter(None, named))]
    elif query.names:
        groups = [cache.indexed(_by_name, name) for name in query.names]
    else:
        groups = _candidate_groups(cache, query, orphans_only)
    return [obj for group in groups for obj in group if query.matches(obj, labels_of)]


def _candidate_groups(cache: Cache, query: Query, orphans_only: bool) -> list[Collection[CachedObject]]:
    """The smallest groups of objects from the indexes that together include every match of a query."""
    choices = []
    for key, operator, _ in query.labels.requirements:
        if operator in ("In", "Exists"):
            keyed = cache.indexed(_ByKey(orphans_only), key)
            if len(keyed) <= _FEW:
                return [keyed]
            choices.append([keyed])

    def having(label: str | None, values: Iterable[str]) -> list[Collection[CachedObject]]:
        index = _ByValue(label, bool(query.namespace), orphans_only)
        return [cache.indexed(index, (query.namespace, value)) for value in set(values)]

    valued = [having(key, values) for key, operator, values in query.labels.requirements if operator == "In"]
    return min(valued or [*choices, having(None, [""])], key=lambda groups: sum(map(len, groups)))


Anchor = tuple[Resource, str, str | None, str | None]
"""A key under which a query is indexed: (resource, namespace, label, value).

If the label is None, the value is an object's name. A value of None matches any value.
"""

Exclusion = tuple[str, str | None]
"""A (label, value) that keeps an object from matching a query. A value of None matches any value."""


def _exclusions(query: Query) -> set[Exclusion]:
    exclusions: set[Exclusion] = set()
    for key, operator, values in query.labels.requirements:
        if operator == "NotIn":
            exclusions.update((key, value) for value in values)
        elif operator == "DoesNotExist":
            exclusions.add((key, None))
    return exclusions


def _add_under(index: dict[_K, set[Query]], keys: Iterable[_K], query: Query) -> None:
    for key in keys:
        index.setdefault(key, set()).add(query)


def _remove_under(index: dict[_K, set[Query]], keys: Iterable[_K], query: Query) -> None:
    for key in keys:
        index[key].remove(query)
        if not index[key]:
            del index[key]


class DependencyIndex:
    """Finds the parents whose queries match an object.

    Each query is indexed under anchors: names or labels, one of which every matching object must have. Some
    selectors only say what an object must not have, so each query is also indexed under its exclusions.
    """

    def __init__(self, labels_of: NamespaceLabels) -> None:
        self._labels_of = labels_of
        self._queries: dict[ParentRef, list[Query]] = {}
        self._parents: dict[Query, dict[ParentRef, None]] = {}
        self._anchors: dict[Query, list[Anchor]] = {}
        self._by_anchor: dict[Anchor, set[Query]] = {}
        self._excluding: dict[Exclusion, set[Query]] = {}
        self._across_namespaces: set[Query] = set()

    def add(self, parent: ParentRef, query: Query) -> None:
        """Give a parent one more query."""
        if query not in self._parents:
            self._index_query(query)
        if parent not in self._parents[query]:
            self._parents[query][parent] = None
            self._queries.setdefault(parent, []).append(query)

    def replace(self, parent: ParentRef, queries: Collection[Query] = ()) -> None:
        """Give a parent these queries, and no others."""
        for query in self._queries.pop(parent, ()):
            del self._parents[query][parent]
            if not self._parents[query]:
                self._unindex_query(query)
        for query in queries:
            self.add(parent, query)

    def wants(self, resource: Resource, obj: CachedObject) -> bool:
        """Whether any parent's query matches an object."""
        return any(self._matching(resource, obj))

    def parents(self, resource: Resource, *versions: CachedObject | None) -> list[ParentRef]:
        """The parents with a query that matches any of these versions of an object."""
        queries = {query for obj in versions if obj for query in self._matching(resource, obj)}
        return [parent for query in queries for parent in self._parents[query]]

    def parents_of_namespace(self, old: CachedObject | None, new: CachedObject | None) -> list[ParentRef]:
        """The parents with a query that selects only one of these two versions of a namespace."""

        def selects(query: Query, namespace: CachedObject | None) -> bool:
            return (
                namespace is not None
                and query.namespaces is not None
                and query.namespaces.matches(namespace.labels)
            )

        changed = (query for query in self._across_namespaces if selects(query, old) != selects(query, new))
        return [parent for query in changed for parent in self._parents[query]]

    def _matching(self, resource: Resource, obj: CachedObject) -> Iterator[Query]:
        if not self._by_anchor:
            return
        for namespace in {obj.namespace, ""}:
            for label, value in ((None, obj.name), *obj.labels.items()):
                for anchor in ((resource, namespace, label, value), (resource, namespace, label, None)):
                    if anchored := self._by_anchor.get(anchor):
                        candidates = self._not_excluding(obj, anchored)
                        yield from (query for query in candidates if query.matches(obj, self._labels_of))

    def _not_excluding(self, obj: CachedObject, queries: set[Query]) -> set[Query]:
        """Drop the queries that exclude one of the object's labels.

        This is far quicker than matching each.
        """
        for label, value in obj.labels.items():
            for exclusion in ((label, value), (label, None)):
                if excluding := self._excluding.get(exclusion):
                    queries = queries - excluding
        return queries

    def _index_query(self, query: Query) -> None:
        def anchors(label: str | None, values: Iterable[str | None]) -> list[Anchor]:
            return [(query.resource, query.namespace, label, value) for value in set(values)]

        choices = [
            anchors(key, values) for key, operator, values in query.labels.requirements if operator == "In"
        ] or [anchors(key, [None]) for key, operator, _ in query.labels.requirements if operator == "Exists"]
        chosen = min(
            choices,
            key=lambda choice: sum(len(self._by_anchor.get(anchor, ())) for anchor in choice),
            default=None,
        )
        self._anchors[query] = chosen or anchors(None, query.names or [None])
        self._parents[query] = {}
        _add_under(self._by_anchor, self._anchors[query], query)
        _add_under(self._excluding, _exclusions(query), query)
        if query.namespaces is not None:
            self._across_namespaces.add(query)

    def _unindex_query(self, query: Query) -> None:
        del self._parents[query]
        self._across_namespaces.discard(query)
        _remove_under(self._by_anchor, self._anchors.pop(query), query)
        _remove_under(self._excluding, _exclusions(query), query)


class Dependencies(NamedTuple):
    """The objects, other than its own children, whose change must sync a parent."""

    orphans: DependencyIndex
    """Each parent's child selector. It applies to every child kind, so it is under the parent's resource."""
    related: DependencyIndex
    asked_about: DependencyIndex
    """What each parent's last plan looked up: objects with a returned child's name, and namespaces."""

    @classmethod
    def empty(cls, labels_of: NamespaceLabels) -> "Dependencies":
        """Create the indexes, with no parents in them."""
        return cls(DependencyIndex(labels_of), DependencyIndex(labels_of), DependencyIndex(labels_of))

    def forget(self, parent: ParentRef) -> None:
        """Drop a parent from every index."""
        for index in self:
            index.replace(parent)
