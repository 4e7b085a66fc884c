"""Starts a controller: finds its resources, loads its caches and connects its hooks."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from metacontroller.controller.handlers import EventHandlers
from metacontroller.controller.services import Services
from metacontroller.controller.shard import Shard
from metacontroller.hooks.client import HookClient
from metacontroller.hooks.credentials import Credentials
from metacontroller.kube.discovery import Discovery
from metacontroller.model import jsontext
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.model.rules import ChildRule
from metacontroller.plan.ownership.limiter import DeletionLimiter
from metacontroller.plan.spec import Resources, Spec
from metacontroller.plan.types import Composite, ControllerType, ParentSelector
from metacontroller.runtime import metrics
from metacontroller.sync.caches import Caches
from metacontroller.sync.environment import Environment


class Controller(NamedTuple):
    """A controller whose caches are loaded and whose parents are queued, ready for its workers."""

    env: Environment
    handlers: EventHandlers
    shard: Shard | None
    """None unless the parents are divided among replicas."""


async def find_resources(controller_type: ControllerType, discovery: Discovery) -> Resources:
    """Ask discovery afresh for the resources that a spec names. Raises ResourceNotFound."""
    parents: dict[Resource, list[ParentSelector]] = {}
    for field, parent_rule in controller_type.spec.parent_rules().items():
        resource = await discovery.require(field, parent_rule, fresh=True)
        parents.setdefault(resource, []).append(controller_type.parent_selector(parent_rule))
    children: dict[Resource, ChildRule] = {}
    absent = []
    for field, rule in controller_type.spec.child_rules().items():
        if rule.optional and not await discovery.find(rule.api_version, "plural", rule.resource, fresh=True):
            absent.append(rule)
        else:
            resource = await discovery.require(field, rule, fresh=True)
            children[resource] = rule
    patches = {}
    for field, patch_rule in controller_type.spec.patch_rules().items():
        resource = await discovery.require(field, patch_rule, fresh=True)
        patches[resource] = patch_rule
    return Resources(parents, children, absent, patches)


@asynccontextmanager
async def open_controller(
    controller_type: ControllerType,
    obj: CachedObject,
    services: Services,
    limiter: DeletionLimiter,
    save_limiter: Callable[[], Awaitable[None]],
) -> AsyncIterator[Controller]:
    """The controller of this object, for the length of the block. Raises if it cannot run."""
    spec = await _resolve(controller_type, services)
    async with AsyncExitStack() as stack:
        series = metrics.Series(controller_type.SPEC.RESOURCE.kind, controller_type.name)
        stack.callback(series.close)
        caches = Caches(spec, services.cluster.informers, stack)
        shard = Shard(services.share, caches, services.cluster.informers) if services.share else None
        handlers = EventHandlers(spec, caches.dependencies, services.clock, shard)
        stack.callback(handlers.queue.close)
        caches.subscribe(handlers)
        hooks = _connect_hooks(controller_type, services, caches, series, stack, canary=False)
        canary_hooks = _connect_hooks(controller_type, services, caches, series, stack, canary=True)

        await caches.load(shard.holds if shard else None)
        for hook in hooks.values():
            # A missing credential is the controller's fault. The canary's fails only the parents on it.
            hook.credentials.current()
        if shard:
            await shard.load(handlers)
        else:
            for resource, informer in caches.parents.items():
                handlers.queue_existing(resource, informer.cache.objects.values())
        handlers.start()
        limiter.start(controller_type.spec.deletion_limit, handlers.memos)

        env = Environment(
            spec,
            _as_sent_to_hooks(obj),
            services.cluster,
            caches,
            hooks,
            limiter,
            save_limiter,
            series,
            services.clock,
            canary_hooks,
            services.composites if isinstance(controller_type, Composite) else {},
        )
        yield Controller(env, handlers, shard)


def _as_sent_to_hooks(obj: CachedObject) -> bytes:
    """Hooks of v4 were always sent a status, and their request models may require one."""
    body: Object = {"status": {}} | obj.decode()
    # These grow with the replicas, and would be in every request.
    body["status"].pop("shards", None)
    body["status"].pop("deletionsByReplica", None)
    return jsontext.encode(body)


async def _resolve(controller_type: ControllerType, services: Services) -> Spec:
    cluster = services.cluster
    strategy = controller_type.spec.apply_strategy or services.defaults.apply_strategy
    return Spec(
        type=controller_type,
        resources=await find_resources(controller_type, cluster.discovery),
        server_side=strategy == "server-side-apply",
        field_manager=cluster.field_manager,
        revision_namespace=services.defaults.revision_namespace,
        watched_namespaces=cluster.informers.namespaces,
    )


def _connect_hooks(
    controller_type: ControllerType,
    services: Services,
    caches: Caches,
    series: metrics.Series,
    stack: AsyncExitStack,
    *,
    canary: bool,
) -> dict[str, HookClient]:
    """The clients of the usual hooks, or of the canary's."""
    spec = controller_type.spec
    holder = spec.canary if canary else spec
    if holder is None:
        return {}
    assert holder.hooks
    follow = caches.canary_credential if canary else caches.credential
    clients = {}
    for name, hook in holder.hooks.called().items():
        assert hook.webhook
        connection = hook.webhook.connection(spec.endpoint_configs)
        credentials = Credentials(f"canary {name}" if canary else name, connection, follow)
        clients[name] = HookClient(
            name,
            hook,
            credentials,
            services.reply_memory,
            series,
            services.clock,
            canary=canary,
            fence=services.cluster.api.fence,
        )
        stack.push_async_callback(clients[name].close)
    return clients
