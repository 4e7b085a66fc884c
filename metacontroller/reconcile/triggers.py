"""Turns changes in the caches into parents to sync, and says which objects' bodies a controller needs."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from metacontroller.kube.cache import Subscriber
from metacontroller.model.objects import NAMESPACES, REVISIONS, CachedObject, Resource, content_hash
from metacontroller.plan.ownership.owner import controller_of
from metacontroller.plan.related import NamespaceLabels
from metacontroller.plan.types import ControllerType, ParentSelector
from metacontroller.reconcile.contract import ParentRef
from metacontroller.reconcile.lookup import DependencyIndex
from metacontroller.reconcile.state import ParentState
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.queue import Queue

PARENT_CHANGED = "parent changed"
RELATED_CHANGED = "related object changed"


class EventHandlers:
    def __init__(
        self,
        kind: ControllerType,
        selections: Mapping[Resource, Sequence[ParentSelector]],
        labels_of: NamespaceLabels,
    ) -> None:
        self.queue: Queue[ParentRef] = Queue(Clock())
        self.states: dict[ParentRef, ParentState] = {}
        """Every parent that the controller manages."""
        self.orphans = DependencyIndex(labels_of)
        """Each parent's child selector, filed under the parent's own resource."""
        self.related = DependencyIndex(labels_of)
        self.awaited = DependencyIndex(labels_of)
        """Objects that are in a parent's way, and namespaces that it asked about."""
        self.started = False
        self._kind, self._selections = kind, selections
        self._parent_types: dict[str, list[Resource]] = {}
        for resource in selections:
            self._parent_types.setdefault(resource.group_kind, []).append(resource)

    def selects(self, resource: Resource, obj: CachedObject) -> bool:
        return any(selection.matches(obj) for selection in self._selections[resource])

    def manages(self, resource: Resource, obj: CachedObject) -> bool:
        """The one place that says whether an object is a parent of ours."""
        finalizers = obj.finalizers
        held = self._kind.finalizer in finalizers or self._kind.outside_finalizer in finalizers
        return held or self.selects(resource, obj)

    def may_manage(self, resource: Resource, without_body: CachedObject) -> bool:
        """A slim entry lacks the annotations that a selector may ask about."""
        return self.manages(resource, without_body) or any(
            each.labels.matches(without_body.labels) for each in self._selections[resource]
        )

    def start(self, parents: Mapping[Resource, Iterable[CachedObject]]) -> None:
        self.started = True
        for resource, entries in parents.items():
            for obj in entries:
                if self.manages(resource, obj):
                    self._note(resource, obj, "start", urgent=False)

    def parents(self, resource: Resource) -> Subscriber:
        return Subscriber(partial(self.manages, resource), partial(self._parent_changed, resource))

    def children(self, resource: Resource, ignores_status: bool) -> Subscriber:
        return Subscriber(self._may_be_child, partial(self._child_changed, resource, ignores_status))

    def revisions(self) -> Subscriber:
        return self.children(REVISIONS, ignores_status=False)

    def related_objects(self, resource: Resource) -> Subscriber:
        def changed(old: CachedObject | None, new: CachedObject | None) -> None:
            self.wake(self.related.parents(resource, old, new), RELATED_CHANGED)

        return Subscriber(partial(self.related.wants, resource), changed)

    def namespaces(self) -> Subscriber:
        def changed(old: CachedObject | None, new: CachedObject | None) -> None:
            if not (old and new and old.labels == new.labels):
                parents = self.related.parents_of_namespace(old, new) + self.awaited.parents(
                    NAMESPACES, old, new
                )
                self.wake(parents, "namespace changed", afresh=True)

        return Subscriber(lambda _: False, changed)

    def credentials(self) -> Subscriber:
        def changed(_: CachedObject | None, __: CachedObject | None) -> None:
            self.wake([ref for ref, state in self.states.items() if state.failures], "credentials changed")

        return Subscriber(lambda _: True, changed)

    def wake(self, parents: Iterable[ParentRef], trigger: str, *, afresh: bool = False) -> None:
        for ref in parents:
            if state := self.states.get(ref):
                state.epoch += afresh
                self.queue.add(ref, trigger)

    def forget(self, ref: ParentRef) -> None:
        del self.states[ref]
        for interests in (self.orphans, self.related, self.awaited):
            interests.replace(ref)

    def _note(self, resource: Resource, obj: CachedObject, trigger: str, urgent: bool = True) -> None:
        ref = ParentRef(resource, obj.key)
        state = self.states.get(ref) or self.states.setdefault(ref, ParentState(obj.uid))
        # The garbage collector takes this finalizer off too quickly for a sync to see it.
        state.orphaning |= obj.terminating and "orphan" in obj.finalizers and obj.uid == state.uid
        self.queue.add(ref, trigger, urgent)

    def _parent_changed(self, resource: Resource, old: CachedObject | None, new: CachedObject | None) -> None:
        if not self.started:
            return
        if new and self.manages(resource, new):
            if not (old and self._ignored(resource, old, new)):
                self._note(resource, new, PARENT_CHANGED if old else "parent created")
        elif old:
            self.wake([ParentRef(resource, old.key)], "parent gone")

    def _ignored(self, resource: Resource, old: CachedObject, new: CachedObject) -> bool:
        selections = self._selections[resource]
        if (
            new.terminating
            or old.generation != new.generation
            or not any(each.ignores_status for each in selections)
        ):
            return False
        return all(each.ignores_status for each in selections if each.matches(new)) and _only_status(old, new)

    def _may_be_child(self, obj: CachedObject) -> bool:
        found = controller_of(obj)
        return found is not None and found.group_kind in self._parent_types and self._kind.may_own(obj)

    def _child_changed(
        self, resource: Resource, ignores_status: bool, old: CachedObject | None, new: CachedObject | None
    ) -> None:
        if not self.started:
            return
        self.wake(self.awaited.parents(resource, old, new), "obstacle changed", afresh=True)
        if ignores_status and old and new and _only_status(old, new):
            return
        trigger = "child changed" if old and new else "child created" if new else "child deleted"
        for obj in (old, new):
            if obj and (found := controller_of(obj)) and self._kind.may_own(obj):
                types = self._parent_types.get(found.group_kind, ())
                namespace, name = found.key
                self.wake([ParentRef(each, (namespace * each.namespaced, name)) for each in types], trigger)
        if new and not new.controller_ref:
            for each in self._selections:
                self.wake(self.orphans.parents(each, new), "orphan appeared")


def _only_status(old: CachedObject, new: CachedObject) -> bool:
    return old.body is not None and new.body is not None and content_hash(old) == content_hash(new)
