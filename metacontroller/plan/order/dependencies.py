"""Reads depends-on annotations, and checks that those of a reply name its children and form no cycle."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import Generic, TypeVar

from metacontroller.model import names
from metacontroller.model.errors import HookFailed
from metacontroller.model.objects import Key
from metacontroller.model.schema import nearest
from metacontroller.plan.core.desired import Desired, Identity

N = TypeVar("N", bound=Hashable)
_MAX_NAMED = 10
_MAX_COMPARED = 500
_FORMS = "write Kind/name, Kind.group/name or Kind/namespace/name, separated by commas"


def references(annotation: str | None) -> list[str]:
    """The entries of a depends-on annotation."""
    stripped = (each.strip() for each in (annotation or "").split(","))
    return list(dict.fromkeys(filter(None, stripped)))


class Directory(Generic[N]):
    """Finds the children that a reference such as Job/migrate may mean."""

    def __init__(self, children: Iterable[tuple[Identity, N]], parent_namespace: str) -> None:
        self._parent_namespace = parent_namespace
        self._by_group_kind: dict[Identity, N] = {}
        self._by_kind: dict[Identity, list[N]] = {}
        for identity, child in children:
            group_kind, key = identity
            self._by_group_kind[identity] = child
            self._by_kind.setdefault((group_kind.partition(".")[0], key), []).append(child)

    def find(self, reference: str, namespace: str) -> list[N]:
        """What a child in `namespace` means. More than one are of the same kind in different groups."""
        kind, *place = reference.split("/")
        for key in self._keys(place, namespace):
            # The core group has no name to qualify a kind with, so its kinds win.
            if (kind, key) in self._by_group_kind:
                return [self._by_group_kind[kind, key]]
            if (kind, key) in self._by_kind:
                return self._by_kind[kind, key]
        return []

    def _keys(self, place: Sequence[str], namespace: str) -> list[Key]:
        if len(place) == 1:
            return [(each, place[0]) for each in (namespace, "", self._parent_namespace)]
        return [(place[0], place[1])] if len(place) == 2 else []


class Graph:
    """Which children of one reply each child depends on. Raises HookFailed if the reply is malformed."""

    def __init__(
        self,
        named: Mapping[Identity, Desired],
        nameless: Sequence[Desired],
        unserved: Collection[Identity],
        parent_namespace: str,
    ) -> None:
        """`unserved` are the returned children whose kind the cluster lacks."""
        self._named = named
        self._unserved = unserved
        self._directory = Directory(((each, each) for each in chain(named, unserved)), parent_namespace)
        for each in nameless:
            self.of(each)
        edges = {identity: self.of(each) for identity, each in named.items() if each.depends_on}
        if cycle := find_cycle(edges):
            circle = describe_cycle([str(named[each]) for each in cycle])
            raise HookFailed(f"the reply's {names.DEPENDS_ON} annotations form a cycle: {circle}; remove one")

    def of(self, child: Desired) -> list[Identity]:
        """What a child of this reply depends on."""
        return [self._resolve(child, reference) for reference in references(child.depends_on)]

    def is_unserved(self, identity: Identity) -> bool:
        """Whether this is a returned child of a kind that the cluster lacks."""
        return identity in self._unserved

    def _resolve(self, child: Desired, reference: str) -> Identity:
        found = self._directory.find(reference, child.namespace)
        if len(found) == 1:
            return found[0]
        if found:
            qualified = " or ".join(f"{group_kind}/{reference.partition('/')[2]}" for group_kind, _ in found)
            cause = f"which is ambiguous; write {qualified}"
        elif reference.count("/") not in (1, 2):
            cause = f"which is no reference; {_FORMS}"
        else:
            meant = self._meant(child, reference)
            remedy = f"did you mean {meant}?" if meant else "return it too, or remove the reference"
            cause = f"which is not in the reply; {remedy}"
        raise HookFailed(f"{child} depends on {reference}, {cause}")

    def _meant(self, child: Desired, reference: str) -> str | None:
        """A child of that name, whatever its kind and namespace; else the nearest spelling."""
        others = [each for each in self._named.values() if each is not child]
        namesakes = [each for each in others if each.name == reference.rpartition("/")[2]]
        spellings = []
        for each in (namesakes or others)[:_MAX_COMPARED]:
            namespace, name = each.key
            place = name if namespace in ("", child.namespace) else f"{namespace}/{name}"
            spellings.append(f"{each.resource.kind}/{place}")
        return nearest(reference, spellings) or (spellings[0] if namesakes else None)


def find_cycle(edges: Mapping[N, Sequence[N]]) -> list[N]:
    """The nodes of one cycle, each followed by a node that it has an edge to. Empty if there is none."""
    sorter: TopologicalSorter[N] = TopologicalSorter()
    for node, targets in edges.items():
        sorter.add(node)
        for target in targets:
            sorter.add(target, node)
    try:
        sorter.prepare()
    except CycleError as error:
        # graphlib names the first node again at the end.
        return list(error.args[1][:-1])
    return []


def describe_cycle(members: Sequence[str]) -> str:
    """A cycle as "a -> b -> a", shortened if it is long."""
    shown = list(members[:_MAX_NAMED])
    if len(members) > _MAX_NAMED:
        shown.append(f"{len(members) - _MAX_NAMED} more")
    return " -> ".join([*shown, members[0]])
