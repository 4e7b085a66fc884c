"""A controller's spec, bound to the cluster: its resources found, its caches loaded, its hooks ready."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from metacontroller.hooks.client import HookClient
from metacontroller.hooks.credentials import Credentials
from metacontroller.kube.discovery import Discovery
from metacontroller.kube.store import Subscriber
from metacontroller.kube.watch import Watch
from metacontroller.model import jsontext
from metacontroller.model.objects import NAMESPACES, REVISIONS, Entry, Key, Resource
from metacontroller.model.rules import ChildRule
from metacontroller.plan.brake import Brake
from metacontroller.reconcile.contract import Kind, ParentRef, Selection, Services
from metacontroller.reconcile.triggers import Triggers
from metacontroller.runtime import metrics


class Resolved(NamedTuple):
    parents: dict[Resource, list[Selection]]
    children: dict[Resource, ChildRule]
    absent: list[ChildRule]
    """The optional kinds that the cluster lacks."""


class Children(NamedTuple):
    rule: ChildRule
    watch: Watch


async def resolve(kind: Kind, discovery: Discovery, *, fresh: bool) -> Resolved:
    found = Resolved({}, {}, [])
    for field, parent in kind.spec.parent_rules().items():
        resource = await discovery.require(field, parent, fresh=fresh)
        found.parents.setdefault(resource, []).append(kind.selection(parent))
    for field, rule in kind.spec.child_rules().items():
        if rule.optional and not await discovery.find(rule.api_version, "plural", rule.resource, fresh=fresh):
            found.absent.append(rule)
        else:
            found.children[await discovery.require(field, rule, fresh=fresh)] = rule
    return found


class Binding:
    def __init__(
        self,
        kind: Kind,
        body: bytes,
        resolved: Resolved,
        services: Services,
        brake: Brake,
        stack: AsyncExitStack,
    ) -> None:
        self.kind, self.body, self.resolved, self.brake = kind, body, resolved, brake
        self.cluster, self.defaults = services.cluster, services.defaults
        self.label = f"{kind.SPEC.RESOURCE.kind}/{kind.name}"
        self.server_side = (kind.spec.apply_strategy or self.defaults.apply_strategy) == "server-side-apply"
        self.triggers = triggers = Triggers(kind, resolved.parents, self.namespace_labels)
        self.series = metrics.Series(kind.SPEC.RESOURCE.kind, kind.name)
        self._stack = stack
        stack.callback(self.series.close)
        stack.callback(triggers.queue.close)

        self.watches: list[Watch] = []
        """Those that the controller cannot run without."""
        self.parents = {each: self._need(each, triggers.parents(each)) for each in resolved.parents}
        self.children = {
            each: Children(rule, self._need(each, triggers.children(each, rule.ignore_status_changes)))
            for each, rule in resolved.children.items()
        }
        self.declared = {(each.api_version, each.kind): each for each in self.children}
        self.revisions: Watch | None = None
        if kind.revision_paths:
            home = "" if all(each.namespaced for each in self.parents) else self.defaults.revision_namespace
            self.revisions = self._need(REVISIONS, triggers.revisions(), home)
        self._related: dict[Resource, Watch] = {}
        self._namespaces: Watch | None = None
        if any(rule.outside and rule.outside.namespace_selector for rule in resolved.children.values()):
            self._namespaces = self._need(NAMESPACES, triggers.namespaces())

        self.hooks: dict[str, HookClient] = {}
        assert kind.spec.hooks
        for name, hook in kind.spec.hooks.called().items():
            assert hook.webhook
            credentials = Credentials(name, hook.webhook.connection(kind.spec.endpoint_configs), self._follow)
            self.hooks[name] = HookClient(name, hook, credentials, services.reply_limits, self.series)
            stack.push_async_callback(self.hooks[name].close)

    async def load(self) -> None:
        # Whatever was cached before we subscribed was judged without our selectors.
        unjudged = {
            watch: [
                each
                for each in watch.store.entries.values()
                if not each.body and self.triggers.may_manage(resource, each)
            ]
            for resource, watch in self.parents.items()
        }
        # Likewise a credential, which has a watch to itself, if it came between two attempts to start.
        unjudged |= {watch: list(watch.store.entries.values()) for watch in self.watches if watch.name}
        for watch in self.watches:
            await _usable(watch)
        for watch, entries in unjudged.items():
            await watch.fill(entries)
        for hook in self.hooks.values():
            hook.credentials.current()
        self.triggers.start(
            {resource: watch.store.entries.values() for resource, watch in self.parents.items()}
        )
        self.brake.limit = self.kind.spec.deletion_limit
        self.brake.start(self.triggers.states)

    async def parent(self, ref: ParentRef) -> Entry | None:
        """The parent, if it is still ours, once the caches are sure of every write that we have tried."""
        for watch in (*self.watches, *self._related.values()):
            if watch.doubtful and not watch.refusal:
                await watch.verify()
        entry = self.cached(ref)
        return entry if entry and entry.body and self.triggers.manages(ref.resource, entry) else None

    def cached(self, ref: ParentRef) -> Entry | None:
        return self.parents[ref.resource].store.entries.get(ref.key)

    async def related(self, resource: Resource) -> Watch:
        if resource not in self._related:
            self._related[resource] = self._subscribe(resource, self.triggers.related_objects(resource))
        return await _usable(self._related[resource])

    async def follow_namespaces(self) -> None:
        self._namespaces = self._namespaces or self._subscribe(NAMESPACES, self.triggers.namespaces())
        await _usable(self._namespaces)

    def namespace_labels(self, name: str) -> Mapping[str, str] | None:
        entry = self._namespaces.store.entries.get(("", name)) if self._namespaces else None
        return entry.labels if entry else None

    def _follow(self, resource: Resource, key: Key) -> Watch:
        return self._need(resource, self.triggers.credentials(), *key)

    def _need(self, resource: Resource, subscriber: Subscriber, namespace: str = "", name: str = "") -> Watch:
        self.watches.append(self._subscribe(resource, subscriber, namespace, name))
        return self.watches[-1]

    def _subscribe(
        self, resource: Resource, subscriber: Subscriber, namespace: str = "", name: str = ""
    ) -> Watch:
        return self._stack.enter_context(self.cluster.caches.subscribe(resource, subscriber, namespace, name))


async def _usable(watch: Watch) -> Watch:
    await watch.loaded()
    if watch.refusal:
        raise watch.refusal.with_traceback(None)
    return watch


@asynccontextmanager
async def bind(kind: Kind, controller: Entry, services: Services, brake: Brake) -> AsyncIterator[Binding]:
    # Hooks of v4 were always sent a status, and their request models may require one.
    body = jsontext.encode({"status": {}} | controller.decode())
    resolved = await resolve(kind, services.cluster.discovery, fresh=True)
    async with AsyncExitStack() as stack:
        binding = Binding(kind, body, resolved, services, brake, stack)
        await binding.load()
        yield binding
