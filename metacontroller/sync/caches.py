"""The informers that one controller reads from."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import Protocol

from metacontroller.kube.cache import Subscriber
from metacontroller.kube.informer import Informer
from metacontroller.kube.invalidations import WriterId
from metacontroller.model.errors import Error
from metacontroller.model.objects import NAMESPACES, REVISIONS, CachedObject, Key, Resource
from metacontroller.plan.core.controller import ParentRef, ResolvedController
from metacontroller.runtime.tasks import background
from metacontroller.sync.index import Dependencies
from metacontroller.sync.watches import Watches, loaded


class Handlers(Protocol):
    """Gives the subscriber for each part that a resource can play."""

    def parents(self, resource: Resource) -> Subscriber: ...
    def children(self, resource: Resource, ignores_status: bool) -> Subscriber: ...
    def related_objects(self, resource: Resource) -> Subscriber: ...
    def namespaces(self) -> Subscriber: ...
    def abandoned(self) -> Subscriber: ...


class Caches:
    """The caches of one controller's parents, children and related objects."""

    def __init__(self, controller: ResolvedController, watches: Watches) -> None:
        self.watches = watches
        self.parents: dict[Resource, Informer] = {}
        self.children: dict[Resource, Informer] = {}
        self.revisions: Informer | None = None
        self.former: dict[Resource, Informer] = {}
        """For the kinds that have left the rules, and of which some parent still has a child."""
        self.dependencies = Dependencies.empty(self.namespace_labels)
        self._controller = controller
        self._related: dict[Resource, Informer] = {}
        self._namespaces: Informer | None = None
        self._caught_up_with: float | None = None

    def subscribe(self, handlers: Handlers) -> None:
        """Subscribe to every resource that the spec names."""
        self._handlers = handlers
        resources = self._controller.resources
        for resource in resources.parents:
            self.parents[resource] = self.watches.require(resource, handlers.parents(resource))
        for resource, rule in resources.children.items():
            subscriber = handlers.children(resource, rule.ignore_status_changes)
            self.children[resource] = self.watches.require(resource, subscriber)
        if self._controller.type.revision_paths:
            namespaced = all(each.namespaced for each in resources.parents)
            namespace = "" if namespaced else self._controller.revision_namespace
            subscriber = handlers.children(REVISIONS, ignores_status=False)
            self.revisions = self.watches.require(REVISIONS, subscriber, (namespace, ""))
        reaches = [rule.outside for rule in resources.children.values()]
        reaches += [rule.outside for rule in resources.patches.values()]
        if any(each and each.namespace_selector for each in reaches):
            self._namespaces = self.watches.require(NAMESPACES, handlers.namespaces())

    async def load(self, is_ours: Callable[[Key], bool]) -> None:
        """Wait until every required cache is complete, since an empty one would look like missing children.

        `is_ours` says which parents this process works on. The bodies of the others are not fetched.
        """
        # An object that was cached before we subscribed has its body only if another controller wanted it.
        wanted = {
            informer: [
                obj
                for obj in informer.cache.objects.values()
                if not obj.body and is_ours(obj.key) and self._may_be_parent(resource, obj)
            ]
            for resource, informer in self.parents.items()
        }
        for informer in self.watches.required:
            await loaded(informer)
        for informer, objects in wanted.items():
            await informer.fetch_bodies(objects)

    async def load_former_kinds(self) -> set[Resource]:
        """Watch the kinds that have left the rules. Returns those of which no child is left, and drops them.

        The daemon's role may have lost such a kind together with the controller, which is no fault.
        """
        finished = set()
        for resource in self._controller.former:
            with ExitStack() as subscription, suppress(Error):
                informer = subscription.enter_context(
                    self.watches.shared.subscribe(resource, self._handlers.abandoned())
                )
                await loaded(informer)
                if any(map(self._controller.is_controlled_by_a_parent, informer.cache.objects.values())):
                    self.former[resource] = informer
                    self.watches.stack.enter_context(subscription.pop_all())
                else:
                    finished.add(resource)
        return finished

    def failure(self) -> Error | None:
        """Why a cache that the controller runs on is not being kept current, if one is not.

        A related kind that could never be read is the fault of the parents that ask for it.
        """
        optional = (each for each in (*self._related.values(), self._namespaces) if each)
        in_use = (
            *self.watches.required,
            *(each for each in optional if not each.loading and not each.refusal),
        )
        return next((informer.failure for informer in in_use if informer.failure), None)

    async def catch_up(self, moment: float) -> None:
        """Wait until the caches show whatever another process may have seen or written before a moment.

        A hook that got its children with an older parent or related object would drop the newest of them.
        """
        self._caught_up_with = moment
        # First, so that an edit of the controller ends this run before it syncs anything.
        for informer in self.watches.shared.holding(
            self._controller.type.SPEC.RESOURCE, ("", self._controller.type.name)
        ):
            await informer.catch_up(moment)
        async with background() as tasks:
            await asyncio.wait(
                [tasks.start(informer.catch_up(moment)) for informer in set(self.watches.required)]
            )

    async def current_parent(self, ref: ParentRef) -> CachedObject | None:
        """The parent, if it is still ours, once the caches are sure of every write that it has tried."""
        for informer in (*self.watches.required, *self._related.values()):
            if informer.has_invalid and not informer.refusal:
                await informer.refresh(self.writer_id(ref))
        obj = self.parent(ref)
        return obj if obj and obj.body and self._controller.manages(ref.resource, obj) else None

    def writer_id(self, ref: ParentRef) -> WriterId:
        """Names a parent's syncs to the shared informers. It stays the same when the controller restarts."""
        return self._controller.label, ref.resource.group_kind, ref.key

    def parent(self, ref: ParentRef) -> CachedObject | None:
        """Whatever is cached under a parent's name."""
        return self.parents[ref.resource].cache.objects.get(ref.key)

    def child(self, resource: Resource, key: Key) -> CachedObject | None:
        """Whatever is cached under this name, of a child resource."""
        return self.children[resource].cache.objects.get(key)

    async def related(self, resource: Resource) -> Informer:
        """The loaded informer of a resource that a customize hook has asked for."""
        if resource not in self._related:
            self._related[resource] = self.watches.subscribe(
                resource, self._handlers.related_objects(resource)
            )
        return await self._caught_up(self._related[resource])

    async def load_namespaces(self) -> Informer:
        """Make `namespace_labels` work for a controller whose spec did not need it."""
        self._namespaces = self._namespaces or self.watches.subscribe(NAMESPACES, self._handlers.namespaces())
        return await self._caught_up(self._namespaces)

    def namespace_labels(self, name: str) -> Mapping[str, str] | None:
        """The labels of a namespace; None if there is no such namespace."""
        namespace = self._namespaces.cache.objects.get(("", name)) if self._namespaces else None
        return namespace.labels if namespace else None

    async def _caught_up(self, informer: Informer) -> Informer:
        """One that only some syncs need is caught up by the first that does."""
        await loaded(informer)
        if self._caught_up_with is not None:
            await informer.catch_up(self._caught_up_with)
        return informer

    def _may_be_parent(self, resource: Resource, obj: CachedObject) -> bool:
        """Without its body, an object lacks the annotations that a selector may ask about."""
        selectors = self._controller.resources.parents[resource]
        return self._controller.manages(resource, obj) or any(
            each.labels.matches(obj.labels) for each in selectors
        )
