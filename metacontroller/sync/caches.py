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
    """Provides a cache subscriber for each role that a resource can have in a controller."""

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
        """The informers of child kinds that were removed from the rules, but still have children."""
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
            namespaced = all(parent_resource.namespaced for parent_resource in resources.parents)
            namespace = "" if namespaced else self._controller.revision_namespace
            subscriber = handlers.children(REVISIONS, ignores_status=False)
            self.revisions = self.watches.require(REVISIONS, subscriber, (namespace, ""))
        outside_scopes = [rule.outside for rule in resources.children.values()]
        outside_scopes += [rule.outside for rule in resources.patches.values()]
        if any(scope and scope.namespace_selector for scope in outside_scopes):
            self._namespaces = self.watches.require(NAMESPACES, handlers.namespaces())

    async def load(self, is_ours: Callable[[Key], bool]) -> None:
        """Wait until every required cache is complete, since an empty one would look like missing children.

        `is_ours` says which parents this process works on. The bodies of other parents are not fetched.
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
        """Watch the child kinds that were removed from the rules, and return those that have no child left.

        The returned kinds are not watched any longer.

        Errors are ignored, because the kind may have been removed from the daemon's role at the same time.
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
        """The error of a failing watch that the controller depends on, or None if all are healthy.

        A related kind that could never be read does not count: it fails only the parents that ask for it.
        """
        optional = (informer for informer in (*self._related.values(), self._namespaces) if informer)
        in_use = (
            *self.watches.required,
            *(informer for informer in optional if not informer.loading and not informer.refusal),
        )
        return next((informer.failure for informer in in_use if informer.failure), None)

    async def catch_up(self, moment: float) -> None:
        """Wait until the caches show everything that another process saw or wrote before `moment`.

        Otherwise a hook could be sent current children together with an outdated parent or related object,
        and its reply would drop the newest children.
        """
        self._caught_up_with = moment
        # Catch up on the controller object first. If it has been edited, this run then ends before it syncs
        # anything with the old spec.
        for informer in self.watches.shared.holding(
            self._controller.type.SPEC.RESOURCE, ("", self._controller.type.name)
        ):
            await informer.catch_up(moment)
        async with background() as tasks:
            await asyncio.wait(
                [tasks.start(informer.catch_up(moment)) for informer in set(self.watches.required)]
            )

    async def current_parent(self, ref: ParentRef) -> CachedObject | None:
        """Return the cached parent, or None if it is gone or the controller no longer manages it.

        First read again each object that this parent's earlier syncs have invalidated, so that the next sync
        sees the effect of their writes. See kube/write_client.py.
        """
        for informer in (*self.watches.required, *self._related.values()):
            if informer.has_invalid and not informer.refusal:
                await informer.refresh(self.writer_id(ref))
        obj = self.parent(ref)
        return obj if obj and obj.body and self._controller.manages(ref.resource, obj) else None

    def writer_id(self, ref: ParentRef) -> WriterId:
        """Identify a parent to the shared informers. The ID survives a restart of the controller."""
        return self._controller.label, ref.resource.group_kind, ref.key

    def parent(self, ref: ParentRef) -> CachedObject | None:
        """The object that is cached under a parent's name, whether or not the controller manages it."""
        return self.parents[ref.resource].cache.objects.get(ref.key)

    def child(self, resource: Resource, key: Key) -> CachedObject | None:
        """The cached object of a child resource with this key, whoever owns it."""
        return self.children[resource].cache.objects.get(key)

    async def related(self, resource: Resource) -> Informer:
        """The loaded informer of a resource that a customize hook has asked for."""
        if resource not in self._related:
            self._related[resource] = self.watches.subscribe(
                resource, self._handlers.related_objects(resource)
            )
        return await self._caught_up(self._related[resource])

    async def load_namespaces(self) -> Informer:
        """Start watching Namespaces for `namespace_labels`, unless they are watched already."""
        self._namespaces = self._namespaces or self.watches.subscribe(NAMESPACES, self._handlers.namespaces())
        return await self._caught_up(self._namespaces)

    def namespace_labels(self, name: str) -> Mapping[str, str] | None:
        """The labels of a namespace; None if there is no such namespace."""
        namespace = self._namespaces.cache.objects.get(("", name)) if self._namespaces else None
        return namespace.labels if namespace else None

    async def _caught_up(self, informer: Informer) -> Informer:
        """Wait for an optional informer to load and catch up. `catch_up` covers only the required ones."""
        await loaded(informer)
        if self._caught_up_with is not None:
            await informer.catch_up(self._caught_up_with)
        return informer

    def _may_be_parent(self, resource: Resource, obj: CachedObject) -> bool:
        """Whether an object may be a parent. Without its body we cannot check an annotation selector."""
        selectors = self._controller.resources.parents[resource]
        return self._controller.manages(resource, obj) or any(
            selector.labels.matches(obj.labels) for selector in selectors
        )
