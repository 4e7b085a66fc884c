"""Turns changes in the caches into parents to sync, and says which objects' bodies a controller needs."""

from collections.abc import Iterable
from functools import partial
from typing import Protocol

from metacontroller.controller.parent_states import ParentStates
from metacontroller.kube.cache import Subscriber
from metacontroller.model import names
from metacontroller.model.objects import NAMESPACES, CachedObject, Key, Resource, content_hash
from metacontroller.model.status import differ_only_in_heartbeat
from metacontroller.plan import lifecycle
from metacontroller.plan.ownership.owner import controller_of
from metacontroller.plan.spec import ParentRef, Spec
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.queue import Queue
from metacontroller.sync.index import Dependencies, by_patch_manager
from metacontroller.sync.memo import Memo

PARENT_CHANGED = "parent changed"
READINESS_CHANGED = "child readiness changed"
RELATED_CHANGED = "related object changed"


class Part(Protocol):
    """Says which parents are this process's, where it has only some of them."""

    def holds(self, parent: Key) -> bool:
        """Whether to keep the bodies of this parent and its children."""

    def has_loaded(self, parent: Key) -> bool:
        """Whether to count and queue it."""


class EventHandlers:
    """One controller's work queue, and the subscribers that fill it."""

    def __init__(
        self, spec: Spec, dependencies: Dependencies, clock: Clock, part: Part | None = None
    ) -> None:
        self.queue: Queue[ParentRef] = Queue(clock)
        self.memos: dict[ParentRef, Memo] = {}
        """There is one for every parent that the controller manages."""
        self.states = ParentStates(spec, clock)
        self._spec = spec
        self._clock = clock
        self._dependencies = dependencies
        self._part = part
        self._started = False
        self._parent_resources: dict[str, list[Resource]] = {}
        """By group and kind."""
        for resource in spec.resources.parents:
            self._parent_resources.setdefault(resource.group_kind, []).append(resource)

    def queue_existing(self, resource: Resource, objects: Iterable[CachedObject]) -> list[ParentRef]:
        """Queue the parents among the objects of a loaded cache, and return them."""
        parents = (obj for obj in objects if self._spec.manages(resource, obj))
        return [self._queue_parent(resource, obj, "start", urgent=False) for obj in parents]

    def start(self) -> None:
        """Act on changes from now on. Until then, they only come from loading the caches."""
        self._started = True

    def wake(self, parents: Iterable[ParentRef], trigger: str, *, plan_anew: bool = False) -> None:
        """Queue these parents. `plan_anew` is for a cause that the hook's request does not show."""
        for ref in parents:
            if memo := self.memos.get(ref):
                if plan_anew:
                    memo.epoch += 1
                self.queue.add(ref, trigger)

    def forget(self, ref: ParentRef) -> None:
        """Drop all that is known of a parent that is gone, or no longer ours."""
        del self.memos[ref]
        self.states.forget(ref)
        self._dependencies.forget(ref)

    def parents(self, resource: Resource) -> Subscriber:
        """The subscriber to a parent resource."""
        return Subscriber(partial(self._wants_parent, resource), partial(self._parent_changed, resource))

    def children(self, resource: Resource, ignores_status: bool) -> Subscriber:
        """The subscriber to a child resource, or to ControllerRevisions."""
        return Subscriber(self._may_be_child, partial(self._child_changed, resource, ignores_status))

    def related_objects(self, resource: Resource) -> Subscriber:
        """The subscriber to a resource that a customize hook has asked for."""
        related = self._dependencies.related

        def changed(old: CachedObject | None, new: CachedObject | None) -> None:
            if not _only_heartbeat(resource, old, new):
                self.wake(related.parents(resource, old, new), RELATED_CHANGED)

        def wants(obj: CachedObject) -> bool:
            # A patched object's body is the only record of the patch once its parent has been overwritten.
            is_patched = resource in self._spec.resources.patches and bool(by_patch_manager(obj))
            return is_patched or related.wants(resource, obj)

        return Subscriber(wants, changed)

    def abandoned(self) -> Subscriber:
        """The subscriber to a kind that has left the rules. Only the names of its objects are needed."""

        def changed(old: CachedObject | None, new: CachedObject | None) -> None:
            if old and not new and self._started:
                self.wake(self._parents_of(old), "child deleted", plan_anew=True)

        return Subscriber(lambda _: False, changed)

    def watch_recovered(self) -> None:
        """Sync the failing parents again, since some may have been refused a deletion while it was down."""
        self._wake_failing("watch recovered")

    def namespaces(self) -> Subscriber:
        """The subscriber to namespaces, whose labels selectors ask about."""

        def changed(old: CachedObject | None, new: CachedObject | None) -> None:
            if old and new and old.labels == new.labels:
                return
            parents = self._dependencies.related.parents_of_namespace(old, new)
            parents += self._dependencies.asked_about.parents(NAMESPACES, old, new)
            self.wake(parents, "namespace changed", plan_anew=True)

        return Subscriber(lambda _: False, changed)

    def credentials(self) -> Subscriber:
        """The subscriber to a hook's credential, whose rotation may mend the failing parents."""

        def changed(_: CachedObject | None, __: CachedObject | None) -> None:
            self._wake_failing("credentials changed")

        return Subscriber(lambda _: True, changed)

    def _wake_failing(self, trigger: str) -> None:
        self.wake([ref for ref, memo in self.memos.items() if memo.timers.failures], trigger)

    def _queue_parent(
        self, resource: Resource, obj: CachedObject, trigger: str, urgent: bool = True
    ) -> ParentRef:
        ref = ParentRef(resource, obj.key)
        if ref not in self.memos:
            self.memos[ref] = Memo(obj.uid)
        self.memos[ref].note_orphaning(obj)
        self.states.note_parent(ref, obj)
        self.queue.add(ref, trigger, urgent)
        return ref

    def _wants_parent(self, resource: Resource, obj: CachedObject) -> bool:
        if self._part and not self._part.holds(obj.key):
            return False
        return self._spec.manages(resource, obj)

    def _parent_changed(self, resource: Resource, old: CachedObject | None, new: CachedObject | None) -> None:
        if not self._started or _only_heartbeat(resource, old, new):
            return
        if self._part and not any(self._part.has_loaded(obj.key) for obj in (old, new) if obj):
            return
        if old and (memo := self.memos.get(ParentRef(resource, old.key))) and memo.uid == old.uid:
            self._watch_for_escape(resource, memo, old, new)
        if new and self._spec.manages(resource, new):
            if old is None:
                self._queue_parent(resource, new, "parent created")
            elif not self._is_ignored(resource, old, new):
                self._queue_parent(resource, new, PARENT_CHANGED)
        elif old:
            ref = ParentRef(resource, old.key)
            self.states.forget(ref)
            self.wake([ref], "parent gone")

    def _watch_for_escape(
        self, resource: Resource, memo: Memo, old: CachedObject, new: CachedObject | None
    ) -> None:
        """Notice a deletion that has overtaken a finalizer of ours, or an edit that has erased one."""
        now = self._clock.now()
        if new is None or new.uid != old.uid:
            memo.escaped = lifecycle.escaped(self._spec, old, now - memo.cleanup_finalizer_added)
        elif set(lifecycle.cleanup_finalizers(self._spec, new)).difference(old.finalizers):
            memo.cleanup_finalizer_added = now
        elif overwritten := lifecycle.lost_patch_finalizer(self._spec, resource, old, new):
            memo.escaped = overwritten

    def _is_ignored(self, resource: Resource, old: CachedObject, new: CachedObject) -> bool:
        """Whether ignoreStatusChanges covers this change of a parent."""
        selectors = self._spec.resources.parents[resource]
        if new.terminating or old.generation != new.generation:
            return False
        if not any(each.ignores_status for each in selectors):
            return False
        return all(each.ignores_status for each in selectors if each.matches(new)) and _only_status(old, new)

    def _may_be_child(self, obj: CachedObject) -> bool:
        if controller_of(obj) is None:
            return any(self._dependencies.orphans.wants(each, obj) for each in self._spec.resources.parents)
        if self._part:
            return any(self._part.holds(ref.key) for ref in self._parents_of(obj))
        return self._spec.is_controlled_by_a_parent(obj)

    def _child_changed(
        self, resource: Resource, ignores_status: bool, old: CachedObject | None, new: CachedObject | None
    ) -> None:
        if not self._started or _only_heartbeat(resource, old, new):
            return
        obstructed = self._dependencies.asked_about.parents(resource, old, new)
        self.wake(obstructed, "obstacle changed", plan_anew=True)
        if old and new:
            if ignores_status and _only_status(old, new):
                self._status_changed(resource, old, new)
                return
            trigger = "child changed"
        else:
            trigger = "child created" if new else "child deleted"
        for version in (old, new):
            if version:
                self.wake(self._parents_of(version), trigger)
        if orphans := [version for version in (old, new) if version and not version.controller_ref]:
            for parent_resource in self._spec.resources.parents:
                self.wake(self._dependencies.orphans.parents(parent_resource, *orphans), "orphan changed")

    def _status_changed(self, resource: Resource, old: CachedObject, new: CachedObject) -> None:
        """ignoreStatusChanges must not hide a change that a parent waits for."""
        for ref in self._parents_of(new):
            memo = self.memos.get(ref)
            if memo is None:
                continue
            memo.ignored_status = True
            if memo.learnt.awaited.wakes(resource, old, new):
                self.queue.add(ref, READINESS_CHANGED)

    def _parents_of(self, child: CachedObject) -> list[ParentRef]:
        controller = controller_of(child)
        if controller is None or not self._spec.type.may_own(child):
            return []
        namespace, name = controller.key
        return [
            ParentRef(resource, (namespace if resource.namespaced else "", name))
            for resource in self._parent_resources.get(controller.group_kind, ())
        ]


def _only_heartbeat(resource: Resource, old: CachedObject | None, new: CachedObject | None) -> bool:
    """A controller object may itself be a parent, a child or a related object."""
    if resource.group != names.GROUP or not (old and old.body and new and new.body):
        return False
    return differ_only_in_heartbeat(old.decode(), new.decode())


def _only_status(old: CachedObject, new: CachedObject) -> bool:
    return old.body is not None and new.body is not None and content_hash(old) == content_hash(new)
