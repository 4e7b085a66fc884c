"""Starts a controller: finds its resources, loads its caches and connects its hooks."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from metacontroller.controller.child_kinds import ChildKinds
from metacontroller.controller.handlers import EventHandlers
from metacontroller.controller.services import Services
from metacontroller.controller.shard import Shard
from metacontroller.hooks.client import HookClient
from metacontroller.hooks.credentials import Credentials
from metacontroller.kube.discovery import Discovery
from metacontroller.model import jsontext, names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.model.rules import ChildRule
from metacontroller.plan.ownership import unexplained
from metacontroller.plan.ownership.limiter import DeletionLimiter
from metacontroller.plan.parent import status_of
from metacontroller.plan.spec import Resources, Spec
from metacontroller.plan.types import Composite, ControllerType, ParentSelector
from metacontroller.runtime import metrics
from metacontroller.sync.baselines import Baselines
from metacontroller.sync.caches import Caches
from metacontroller.sync.environment import Environment


class Controller(NamedTuple):
    """A controller whose caches are loaded and whose parents are queued, ready for its workers."""

    env: Environment
    handlers: EventHandlers
    shard: Shard | None
    """None unless the parents are divided among replicas."""


class Memory(NamedTuple):
    """What is remembered of a controller from one run to the next, and in its status across restarts."""

    limiter: DeletionLimiter
    baselines: Baselines
    child_kinds: ChildKinds

    @classmethod
    def restored(cls, obj: CachedObject, limiter: DeletionLimiter) -> "Memory":
        """The memory of a controller that this process has just found."""
        approval = obj.our_annotations.get(names.APPROVE_DELETIONS, "")
        return cls(limiter, Baselines(status_of(obj.decode()), approval), ChildKinds())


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
    memory: Memory,
    save_limiter: Callable[[], Awaitable[None]],
) -> AsyncIterator[Controller]:
    """The controller of this object, for the length of the block. Raises if it cannot run."""
    status = status_of(obj.decode())
    former = await memory.child_kinds.start(controller_type.spec, status, services.cluster.discovery)
    spec = await _resolve(controller_type, services, former)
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
        memory.child_kinds.finish(await caches.load_former_kinds())
        for hook in hooks.values():
            # A missing credential is the controller's fault. The canary's fails only the parents on it.
            hook.credentials.current()
        if shard:
            await shard.load(handlers)
        else:
            for resource, informer in caches.parents.items():
                handlers.queue_existing(resource, informer.cache.objects.values())
        handlers.start()
        memory.limiter.start(controller_type.spec.deletion_limit, handlers.memos)
        guarded = handlers.memos if unexplained.guards(spec) else {}
        memory.baselines.keep_only(guarded)
        if not shard:
            memory.baselines.load(guarded, status)

        env = Environment(
            spec,
            as_sent_to_hooks(obj),
            services.cluster,
            caches,
            hooks,
            memory.limiter,
            save_limiter,
            memory.baselines,
            series,
            services.clock,
            canary_hooks,
            services.composites if isinstance(controller_type, Composite) else {},
        )
        yield Controller(env, handlers, shard)


def as_sent_to_hooks(obj: CachedObject) -> bytes:
    """The controller in a hook's request. It always has a status, which hooks written for v4 may require."""
    body: Object = {"status": {}} | obj.decode()
    # These are our own bookkeeping, and some grow with the replicas or the parents.
    for field in ("shards", "deletionsByReplica", "baselines", "childKinds"):
        body["status"].pop(field, None)
    return jsontext.encode(body)


async def _resolve(
    controller_type: ControllerType, services: Services, former: Mapping[Resource, ChildRule]
) -> Spec:
    cluster = services.cluster
    strategy = controller_type.spec.apply_strategy or services.defaults.apply_strategy
    return Spec(
        type=controller_type,
        resources=await find_resources(controller_type, cluster.discovery),
        server_side=strategy == "server-side-apply",
        field_manager=cluster.field_manager,
        revision_namespace=services.defaults.revision_namespace,
        watched_namespaces=cluster.informers.namespaces,
        former=former,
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
