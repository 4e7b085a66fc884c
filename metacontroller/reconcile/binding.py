"""A controller's spec, bound to the cluster: its resources found, its caches loaded, its hooks ready."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from metacontroller.hooks.client import HookClient
from metacontroller.hooks.credentials import Credentials
from metacontroller.kube.cache import Subscriber
from metacontroller.kube.discovery import Discovery
from metacontroller.kube.informer import Informer
from metacontroller.model import jsontext
from metacontroller.model.objects import NAMESPACES, REVISIONS, CachedObject, Key, Resource
from metacontroller.model.rules import ChildRule
from metacontroller.plan.ownership.limiter import DeletionLimiter
from metacontroller.plan.types import ControllerType, ParentSelector
from metacontroller.reconcile.contract import ParentRef, Services
from metacontroller.reconcile.triggers import EventHandlers
from metacontroller.runtime import metrics


class Resolved(NamedTuple):
    parents: dict[Resource, list[ParentSelector]]
    children: dict[Resource, ChildRule]
    absent: list[ChildRule]
    """The optional kinds that the cluster lacks."""


class Children(NamedTuple):
    rule: ChildRule
    informer: Informer


async def resolve(kind: ControllerType, discovery: Discovery, *, fresh: bool) -> Resolved:
    found = Resolved({}, {}, [])
    for field, parent in kind.spec.parent_rules().items():
        resource = await discovery.require(field, parent, fresh=fresh)
        found.parents.setdefault(resource, []).append(kind.parent_selector(parent))
    for field, rule in kind.spec.child_rules().items():
        if rule.optional and not await discovery.find(rule.api_version, "plural", rule.resource, fresh=fresh):
            found.absent.append(rule)
        else:
            found.children[await discovery.require(field, rule, fresh=fresh)] = rule
    return found


class Binding:
    def __init__(
        self,
        kind: ControllerType,
        body: bytes,
        resolved: Resolved,
        services: Services,
        limiter: DeletionLimiter,
        stack: AsyncExitStack,
    ) -> None:
        self.kind, self.body, self.resolved, self.limiter = kind, body, resolved, limiter
        self.cluster, self.defaults = services.cluster, services.defaults
        self.label = f"{kind.SPEC.RESOURCE.kind}/{kind.name}"
        self.server_side = (kind.spec.apply_strategy or self.defaults.apply_strategy) == "server-side-apply"
        self.triggers = triggers = EventHandlers(kind, resolved.parents, self.namespace_labels)
        self.series = metrics.Series(kind.SPEC.RESOURCE.kind, kind.name)
        self._stack = stack
        stack.callback(self.series.close)
        stack.callback(triggers.queue.close)

        self.informers: list[Informer] = []
        """Those that the controller cannot run without."""
        self.parents = {each: self._need(each, triggers.parents(each)) for each in resolved.parents}
        self.children = {
            each: Children(rule, self._need(each, triggers.children(each, rule.ignore_status_changes)))
            for each, rule in resolved.children.items()
        }
        self.declared = {(each.api_version, each.kind): each for each in self.children}
        self.revisions: Informer | None = None
        if kind.revision_paths:
            home = "" if all(each.namespaced for each in self.parents) else self.defaults.revision_namespace
            self.revisions = self._need(REVISIONS, triggers.revisions(), home)
        self._related: dict[Resource, Informer] = {}
        self._namespaces: Informer | None = None
        if any(rule.outside and rule.outside.namespace_selector for rule in resolved.children.values()):
            self._namespaces = self._need(NAMESPACES, triggers.namespaces())

        self.hooks: dict[str, HookClient] = {}
        assert kind.spec.hooks
        for name, hook in kind.spec.hooks.called().items():
            assert hook.webhook
            credentials = Credentials(name, hook.webhook.connection(kind.spec.endpoint_configs), self._follow)
            self.hooks[name] = HookClient(
                name, hook, credentials, services.reply_limits, self.series, services.clock
            )
            stack.push_async_callback(self.hooks[name].close)

    async def load(self) -> None:
        # Whatever was cached before we subscribed was judged without our selectors.
        unjudged = {
            informer: [
                each
                for each in informer.cache.objects.values()
                if not each.body and self.triggers.may_manage(resource, each)
            ]
            for resource, informer in self.parents.items()
        }
        # Likewise a credential, which has a watch to itself, if it came between two attempts to start.
        unjudged |= {
            informer: list(informer.cache.objects.values()) for informer in self.informers if informer.name
        }
        for informer in self.informers:
            await _usable(informer)
        for informer, entries in unjudged.items():
            await informer.fetch_bodies(entries)
        for hook in self.hooks.values():
            hook.credentials.current()
        self.triggers.start(
            {resource: informer.cache.objects.values() for resource, informer in self.parents.items()}
        )
        self.limiter.limit = self.kind.spec.deletion_limit
        self.limiter.start(self.triggers.states)

    async def parent(self, ref: ParentRef) -> CachedObject | None:
        """The parent, if it is still ours, once the caches are sure of every write that we have tried."""
        for informer in (*self.informers, *self._related.values()):
            if informer.has_invalid and not informer.refusal:
                await informer.refresh()
        obj = self.cached(ref)
        return obj if obj and obj.body and self.triggers.manages(ref.resource, obj) else None

    def cached(self, ref: ParentRef) -> CachedObject | None:
        return self.parents[ref.resource].cache.objects.get(ref.key)

    async def related(self, resource: Resource) -> Informer:
        if resource not in self._related:
            self._related[resource] = self._subscribe(resource, self.triggers.related_objects(resource))
        return await _usable(self._related[resource])

    async def follow_namespaces(self) -> None:
        self._namespaces = self._namespaces or self._subscribe(NAMESPACES, self.triggers.namespaces())
        await _usable(self._namespaces)

    def namespace_labels(self, name: str) -> Mapping[str, str] | None:
        obj = self._namespaces.cache.objects.get(("", name)) if self._namespaces else None
        return obj.labels if obj else None

    def _follow(self, resource: Resource, key: Key) -> Informer:
        return self._need(resource, self.triggers.credentials(), *key)

    def _need(
        self, resource: Resource, subscriber: Subscriber, namespace: str = "", name: str = ""
    ) -> Informer:
        self.informers.append(self._subscribe(resource, subscriber, namespace, name))
        return self.informers[-1]

    def _subscribe(
        self, resource: Resource, subscriber: Subscriber, namespace: str = "", name: str = ""
    ) -> Informer:
        return self._stack.enter_context(
            self.cluster.informers.subscribe(resource, subscriber, namespace, name)
        )


async def _usable(informer: Informer) -> Informer:
    await informer.loaded()
    if informer.refusal:
        raise informer.refusal.with_traceback(None)
    return informer


@asynccontextmanager
async def bind(
    kind: ControllerType, controller: CachedObject, services: Services, limiter: DeletionLimiter
) -> AsyncIterator[Binding]:
    # Hooks of v4 were always sent a status, and their request models may require one.
    body = jsontext.encode({"status": {}} | controller.decode())
    resolved = await resolve(kind, services.cluster.discovery, fresh=True)
    async with AsyncExitStack() as stack:
        binding = Binding(kind, body, resolved, services, limiter, stack)
        await binding.load()
        yield binding
