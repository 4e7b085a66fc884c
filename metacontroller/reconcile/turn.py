"""What the steps of one sync share."""

from collections.abc import Mapping

from metacontroller.kube.informer import Informer
from metacontroller.model.errors import Conflict
from metacontroller.model.objects import NAMESPACES, CachedObject, Key, Resource
from metacontroller.plan.ownership.owner import ChildSelector, Owner
from metacontroller.plan.related import Query
from metacontroller.reconcile import lookup
from metacontroller.reconcile.binding import Binding
from metacontroller.reconcile.contract import ParentRef
from metacontroller.reconcile.state import ParentState
from metacontroller.reconcile.writer import Writer


class Awaited:
    """The objects whose change or end must sync a parent again."""

    def __init__(self, binding: Binding, ref: ParentRef) -> None:
        self._binding, self._ref = binding, ref
        self.queries: set[Query] = set()

    def add(self, resource: Resource, key: Key) -> None:
        query = Query(resource, key[0], (key[1],))
        self.queries.add(query)
        self._binding.triggers.awaited.add(self._ref, query)

    def namespace_labels(self, name: str) -> Mapping[str, str] | None:
        self.add(NAMESPACES, ("", name))
        return self._binding.namespace_labels(name)


class Turn:
    """Nothing that it holds may lead back to it, or a reply would stay until the collector next runs."""

    def __init__(
        self, binding: Binding, ref: ParentRef, parent: CachedObject, state: ParentState, writer: Writer
    ) -> None:
        self.binding, self.ref, self.state = binding, ref, state
        self.writer, self.report = writer, writer.report
        self.awaited = Awaited(binding, ref)
        self.owner = Owner(
            ref.resource,
            parent,
            ChildSelector(),
            binding.kind.outside_finalizer,
            self.awaited.namespace_labels,
            binding.server_side,
            binding.cluster.field_manager,
        )
        self.seen = parent
        """The parent as the hook saw it. `owner.parent` follows our writes."""
        self.gone = False
        self._confirmed = False

    async def held(self, informer: Informer) -> list[CachedObject]:
        """The objects that the parent owns, or that are tied to its name."""
        cache, owner = informer.cache, self.owner

        def find() -> list[CachedObject]:
            return [
                *cache.indexed(lookup.by_owner, owner.parent.uid),
                *cache.indexed(lookup.by_tracked_parent, owner.address),
            ]

        found = find()
        if without_body := [obj for obj in found if not obj.body and self.binding.kind.may_own(obj)]:
            await informer.fetch_bodies(without_body)
            return find()
        return found

    def check_parent(self) -> None:
        """A reply is void if its parent was replaced or deleted during the call."""
        now = self.binding.cached(self.ref)
        if now is None or (now.uid, now.terminating) != (self.seen.uid, self.seen.terminating):
            raise Conflict(f"{self.ref} was deleted during the sync")

    def superseded(self) -> bool:
        """Whether the parent has been edited or paused since the hook saw it."""
        now = self.binding.cached(self.ref)
        return now is None or now.generation != self.seen.generation or self.binding.kind.pauses(now)

    async def confirm_parent(self) -> None:
        """Adopting for a parent that the cache only believes alive would hand the object to the collector."""
        if not self._confirmed:
            live = await self.binding.cluster.api.read(*self.ref)
            if live is None or live.uid != self.seen.uid or live.terminating:
                self.binding.cluster.invalidate(*self.ref)
                raise Conflict(f"{self.ref} is being deleted")
            self._confirmed = True
