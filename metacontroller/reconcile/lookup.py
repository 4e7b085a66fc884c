"""Finds objects for a query, and the parents that care about an object, without scanning either."""

from collections.abc import Collection, Hashable, Iterable, Iterator

import msgspec

from metacontroller.kube.store import Store
from metacontroller.model.objects import Entry, Resource
from metacontroller.plan.family import tie
from metacontroller.plan.related import NamespaceLabels, Query
from metacontroller.reconcile.contract import ParentRef

_FEW = 16
"""So many objects are quicker to look through than to index."""


def by_owner(entry: Entry) -> Iterable[Hashable]:
    return (entry.owner.uid,) if entry.owner else ()


def by_tie(entry: Entry) -> Iterable[Hashable]:
    return (address,) if (address := tie(entry)) else ()


def _by_name(entry: Entry) -> Iterable[Hashable]:
    return (entry.name,)


class _ByKey(msgspec.Struct, frozen=True):
    """One index for all label keys, since each parent may have a key of its own."""

    orphans_only: bool

    def __call__(self, entry: Entry) -> Iterable[Hashable]:
        return () if self.orphans_only and entry.owner else entry.labels


class _ByValue(msgspec.Struct, frozen=True):
    """An index by one label's value, or with no label by nothing, within each namespace or across them."""

    label: str | None
    per_namespace: bool
    orphans_only: bool

    def __call__(self, entry: Entry) -> Iterable[Hashable]:
        value = entry.labels.get(self.label) if self.label else ""
        if value is None or (self.orphans_only and entry.owner):
            return ()
        return ((entry.namespace if self.per_namespace else "", value),)


def select(
    store: Store, query: Query, labels_of: NamespaceLabels, *, orphans_only: bool = False
) -> list[Entry]:
    if query.names and (query.namespace or not store.resource.namespaced):
        found = (store.entries.get((query.namespace, name)) for name in query.names)
        groups: list[Collection[Entry]] = [list(filter(None, found))]
    elif query.names:
        groups = [store.indexed(_by_name, name) for name in query.names]
    else:
        groups = _narrowest(store, query, orphans_only)
    return [entry for group in groups for entry in group if query.matches(entry, labels_of)]


def _narrowest(store: Store, query: Query, orphans_only: bool) -> list[Collection[Entry]]:
    """The fewest objects that the indexes can offer, among which are all that match."""

    def having(label: str | None, values: Iterable[str]) -> list[Collection[Entry]]:
        index = _ByValue(label, bool(query.namespace), orphans_only)
        return [store.indexed(index, (query.namespace, each)) for each in set(values)]

    choices = []
    for key, operator, _ in query.labels.requirements:
        if operator in ("In", "Exists"):
            keyed = store.indexed(_ByKey(orphans_only), key)
            if len(keyed) <= _FEW:
                return [keyed]
            choices.append([keyed])
    valued = [having(key, values) for key, operator, values in query.labels.requirements if operator == "In"]
    return min(valued or [*choices, having(None, [""])], key=lambda each: sum(map(len, each)))


Anchor = tuple[Resource, str, str | None, str | None]
"""A resource and namespace, then a label or None for the name, then its value or None for any."""


class Interests:
    """The queries of parents, each filed under something that any object that matches it must have."""

    def __init__(self, labels_of: NamespaceLabels) -> None:
        self._labels_of = labels_of
        self._queries: dict[ParentRef, list[Query]] = {}
        self._parents: dict[Query, dict[ParentRef, None]] = {}
        self._anchors: dict[Query, list[Anchor]] = {}
        self._filed: dict[Anchor, dict[Query, None]] = {}
        self._across_namespaces: set[Query] = set()

    def add(self, parent: ParentRef, query: Query) -> None:
        if query not in self._parents:
            self._file(query)
        if parent not in self._parents[query]:
            self._parents[query][parent] = None
            self._queries.setdefault(parent, []).append(query)

    def replace(self, parent: ParentRef, queries: Collection[Query] = ()) -> None:
        for query in self._queries.pop(parent, ()):
            del self._parents[query][parent]
            if not self._parents[query]:
                self._unfile(query)
        for query in queries:
            self.add(parent, query)

    def wants(self, resource: Resource, entry: Entry) -> bool:
        return any(self._matching(resource, entry))

    def parents(self, resource: Resource, *versions: Entry | None) -> list[ParentRef]:
        queries = {query for entry in versions if entry for query in self._matching(resource, entry)}
        return [parent for query in queries for parent in self._parents[query]]

    def parents_of_namespace(self, old: Entry | None, new: Entry | None) -> list[ParentRef]:
        """Those whose queries take in this namespace, or cease to."""

        def selects(query: Query, namespace: Entry | None) -> bool:
            return (
                namespace is not None
                and query.namespaces is not None
                and query.namespaces.matches(namespace.labels)
            )

        changed = (query for query in self._across_namespaces if selects(query, old) != selects(query, new))
        return [parent for query in changed for parent in self._parents[query]]

    def _matching(self, resource: Resource, entry: Entry) -> Iterator[Query]:
        if not self._filed:
            return
        for namespace in {entry.namespace, ""}:
            for label, value in ((None, entry.name), *entry.labels.items()):
                for anchor in ((resource, namespace, label, value), (resource, namespace, label, None)):
                    for query in self._filed.get(anchor, ()):
                        if query.matches(entry, self._labels_of):
                            yield query

    def _file(self, query: Query) -> None:
        def anchors(label: str | None, values: Iterable[str | None]) -> list[Anchor]:
            return [(query.resource, query.namespace, label, value) for value in set(values)]

        choices = [
            anchors(key, values) for key, operator, values in query.labels.requirements if operator == "In"
        ] or [anchors(key, [None]) for key, operator, _ in query.labels.requirements if operator == "Exists"]
        chosen = min(
            choices, key=lambda each: sum(len(self._filed.get(one, ())) for one in each), default=None
        )
        self._anchors[query], self._parents[query] = chosen or anchors(None, query.names or [None]), {}
        for anchor in self._anchors[query]:
            self._filed.setdefault(anchor, {})[query] = None
        if query.namespaces is not None:
            self._across_namespaces.add(query)

    def _unfile(self, query: Query) -> None:
        del self._parents[query]
        self._across_namespaces.discard(query)
        for anchor in self._anchors.pop(query):
            del self._filed[anchor][query]
            if not self._filed[anchor]:
                del self._filed[anchor]
