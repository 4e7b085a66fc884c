"""Finds objects for a query, and the parents that care about an object, without scanning either."""

from collections.abc import Collection, Hashable, Iterable, Iterator

import msgspec

from metacontroller.kube.store import Store
from metacontroller.model.objects import Entry, Resource
from metacontroller.plan.related import NamespaceLabels, Query
from metacontroller.reconcile.contract import ParentRef


def by_owner(entry: Entry) -> Hashable:
    return entry.owner.uid if entry.owner else None


def _by_name(entry: Entry) -> Hashable:
    return entry.name


class _ByLabel(msgspec.Struct, frozen=True):
    """An index by one label's value, or with no label by nothing, within each namespace or across them."""

    label: str | None
    per_namespace: bool
    orphans_only: bool

    def __call__(self, entry: Entry) -> Hashable:
        value = entry.labels.get(self.label) if self.label else ""
        if value is None or (self.orphans_only and entry.owner):
            return None
        return (entry.namespace, value) if self.per_namespace else value


def select(
    store: Store, query: Query, labels_of: NamespaceLabels, *, orphans_only: bool = False
) -> list[Entry]:
    def having(label: str | None, values: Iterable[str]) -> list[Collection[Entry]]:
        index = _ByLabel(label, bool(query.namespace), orphans_only)
        return [
            store.indexed(index, (query.namespace, each) if query.namespace else each) for each in set(values)
        ]

    if query.names and (query.namespace or not store.resource.namespaced):
        found = (store.entries.get((query.namespace, name)) for name in query.names)
        groups: list[Collection[Entry]] = [list(filter(None, found))]
    elif query.names:
        groups = [store.indexed(_by_name, name) for name in query.names]
    else:
        choices = [
            having(key, values) for key, operator, values in query.labels.requirements if operator == "In"
        ]
        groups = min(choices, key=lambda each: sum(map(len, each))) if choices else having(None, [""])
    return [entry for group in groups for entry in group if query.matches(entry, labels_of)]


Anchor = tuple[Resource, str, str | None, str]
"""A resource and namespace, then a label and its value, or None and a name, or None and nothing."""


class Interests:
    """The queries of parents, each filed under something that any object that matches it must have."""

    def __init__(self, labels_of: NamespaceLabels) -> None:
        self._labels_of = labels_of
        self._queries: dict[ParentRef, tuple[Query, ...]] = {}
        self._parents: dict[Query, dict[ParentRef, None]] = {}
        self._anchors: dict[Query, list[Anchor]] = {}
        self._filed: dict[Anchor, dict[Query, None]] = {}
        self._across_namespaces: set[Query] = set()

    def add(self, parent: ParentRef, query: Query) -> None:
        if query not in self._parents:
            self._file(query)
        if parent not in self._parents[query]:
            self._parents[query][parent] = None
            self._queries[parent] = (*self._queries.get(parent, ()), query)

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
            for label, value in ((None, ""), (None, entry.name), *entry.labels.items()):
                for query in self._filed.get((resource, namespace, label, value), ()):
                    if query.matches(entry, self._labels_of):
                        yield query

    def _file(self, query: Query) -> None:
        def anchors(label: str | None, values: Iterable[str]) -> list[Anchor]:
            return [(query.resource, query.namespace, label, value) for value in set(values)]

        choices = [
            anchors(key, values) for key, operator, values in query.labels.requirements if operator == "In"
        ]
        chosen = min(
            choices, key=lambda each: sum(len(self._filed.get(one, ())) for one in each), default=None
        )
        self._anchors[query], self._parents[query] = chosen or anchors(None, query.names or [""]), {}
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
