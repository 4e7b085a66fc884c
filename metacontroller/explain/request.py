"""Makes the request that a parent's sync or finalize hook would get, from reads of that one parent."""

import asyncio
import base64
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

from metacontroller.controller.controller import as_sent_to_hooks
from metacontroller.controller.services import Services
from metacontroller.explain.facts import Found, Relation
from metacontroller.explain.reads import Reads
from metacontroller.hooks.client import HookClient
from metacontroller.hooks.credentials import Credentials
from metacontroller.kube.cache import Subscriber
from metacontroller.kube.informer import Informer
from metacontroller.model import jsontext, objects, secrets
from metacontroller.model.errors import Error, InputError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import NAMESPACES, CachedObject, Key, Resource
from metacontroller.model.webhooks import Hook
from metacontroller.plan import canary
from metacontroller.plan.ownership import claims
from metacontroller.plan.ownership.claims import Ownership
from metacontroller.plan.related import Query
from metacontroller.plan.snapshot import Phase
from metacontroller.protocol import limits, requests
from metacontroller.protocol.decoding import decode_reply
from metacontroller.protocol.replies import CustomizeReply
from metacontroller.protocol.requests import Groups
from metacontroller.runtime import metrics, redaction
from metacontroller.runtime.tasks import TimeSlicer
from metacontroller.sync.related import queries_of

_IDENTIFYING = ("apiVersion", "kind", "name", "namespace", "uid")
_HIDDEN_DATA = base64.b64encode(secrets.HIDDEN.encode()).decode()


def chosen(relations: Sequence[Relation], subject: Found, controller: str | None) -> Relation:
    """The one controller whose request is wanted. Raises InputError unless it has a hook to call."""
    managing = [each for each in relations if each.owner]
    if not managing:
        whose = f"of a controller {controller}" if controller else "of any controller"
        raise InputError(f"{subject} is no parent {whose}; leave out --request to see why")
    if len(managing) > 1:
        choices = " or ".join(str(each.stored) for each in managing)
        raise InputError(f"{subject} has several controllers; choose with --controller {choices}")
    [relation] = managing
    if fault := relation.fault or relation.selector_error:
        raise InputError(f"{relation.stored} can make no request for {subject}: {fault}")
    if relation.phase in (Phase.IDLE, Phase.CLEANING_UP):
        raise InputError(
            f"{relation.stored} has no hook to call for {subject}; leave out --request to see why"
        )
    return relation


async def hook_request(services: Services, reads: Reads, relation: Relation) -> Object:
    """The request, with the values of Secrets. For a paused parent, the one that it gets once resumed."""
    assert relation.spec
    assert relation.owner
    if reads.unseen:
        raise InputError(f"the request would be incomplete without {'; '.join(reads.unseen)}")
    controller_type = relation.spec.type
    parent = relation.owner.parent
    hooks = canary.hooks_for(controller_type.spec, parent)
    hook = hooks.get(relation.phase.hook or "sync")
    if hook is None:
        raise InputError(f"{relation.stored} has no sync hook")
    controller = as_sent_to_hooks(relation.stored.obj)
    found: dict[Resource, list[CachedObject]] = {}
    if "customize" in hooks:
        queries = await _queries(services, relation, hooks, requests.customize_request(controller, parent))
        for resource, group in (await _related(reads, queries)).items():
            found[resource] = requests.visible(hook.version, parent, group.values())
    finalizing = relation.phase is Phase.FINALIZING
    request: Object = jsontext.decode(
        requests.sync_request(
            controller_type.WORDS, hook.version, controller, parent, _children(relation), found, finalizing
        )
    )
    return request


def without_secrets(request: Object) -> Object:
    """The request with every Secret's values replaced, also where another object holds a copy."""
    redaction.learn_json(request)
    result: Object = _scrubbed(secrets.masked(request))
    return result


def _scrubbed(value: Any) -> Any:
    if isinstance(value, str):
        return redaction.redact(value)
    if isinstance(value, list):
        return [_scrubbed(item) for item in value]
    if not isinstance(value, dict):
        return value
    result = {
        name: item if name in _IDENTIFYING and isinstance(item, str) else _scrubbed(item)
        for name, item in value.items()
    }
    if secrets.is_secret(value) and isinstance(value.get("data"), dict):
        # Valid base64, so that a hook which decodes it can still be replayed.
        result["data"] = dict.fromkeys(value["data"], _HIDDEN_DATA)
    return result


def _children(relation: Relation) -> Groups:
    """As they are once the sync has made its claims, which it does before it calls the hook."""
    assert relation.spec
    assert relation.owner
    groups: dict[Resource, list[CachedObject]] = {each: [] for each in relation.spec.resources.children}
    for (resource, obj), rule, ownership, _ in relation.children:
        if relation.owner.only_creates(rule, obj.namespace):
            continue
        if ownership in (Ownership.OURS, Ownership.BYSTANDER):
            groups[resource].append(obj)
        elif ownership is not Ownership.MISMATCHED:
            claim = claims.relink(relation.owner, resource, rule, obj, ownership)
            groups[resource].append(objects.parse(resource, jsontext.encode(claim.body)))
    return groups


async def _queries(
    services: Services, relation: Relation, hooks: Mapping[str, Hook], request: bytes
) -> Sequence[Query]:
    assert relation.spec
    assert relation.owner
    parent = relation.owner.parent
    customize = hooks["customize"]
    async with AsyncExitStack() as stack:
        client = await _connect(services, relation, customize, stack)
        with client.reserve() as reservation:
            try:
                body = await client.call(request, reservation, parent.uid, "")
            except Error as error:
                redaction.learn_values(client.credentials.secrets)
                remedy = "it is called from here, so use --hook-base for an address that this machine reaches"
                raise InputError(f"{redaction.redact(str(error))}; {remedy}") from None
    slicer = TimeSlicer(services.clock)
    shape = await slicer.finish(limits.shape_of(body, client.limits))
    limits.check_shapes(client.name, [shape], client.limits)
    reply = await slicer.finish(
        decode_reply(
            CustomizeReply, client.name, body, shape, client.limits, strict=client.strict, warn=_ignore
        )
    )
    versions = {name: each.version for name, each in hooks.items()}
    return await queries_of(reply, parent, versions, services.cluster.discovery)


async def _connect(services: Services, relation: Relation, hook: Hook, stack: AsyncExitStack) -> HookClient:
    informers = []

    def follow(resource: Resource, key: Key) -> Informer:
        subscription = services.cluster.informers.subscribe(
            resource, Subscriber(lambda _: True, _ignore), *key
        )
        informers.append(stack.enter_context(subscription))
        return informers[-1]

    assert hook.webhook
    assert relation.spec
    connection = hook.webhook.connection(relation.spec.type.spec.endpoint_configs)
    credentials = Credentials("customize", connection, follow)
    for informer in informers:
        await informer.loaded()
    series = metrics.Series(relation.stored.resource.kind, relation.stored.obj.name)
    stack.callback(series.close)
    client = HookClient("customize", hook, credentials, services.reply_memory, series, services.clock)
    stack.push_async_callback(client.close)
    return client


async def _related(reads: Reads, queries: Sequence[Query]) -> dict[Resource, dict[Key, CachedObject]]:
    labels = {}
    if any(query.namespaces is not None for query in queries):
        labels = {each.name: each.labels for each in await reads.api.list(NAMESPACES)}
    found: dict[Resource, dict[Key, CachedObject]] = {}
    for query in queries:
        if query.names and (query.namespace or not query.resource.namespaced):
            named = (reads.one(query.resource, (query.namespace, name)) for name in query.names)
            candidates = [obj for obj in await asyncio.gather(*named) if obj]
        else:
            candidates = await reads.labelled(query.resource, query.namespace, query.labels)
        group = found.setdefault(query.resource, {})
        group.update((obj.key, obj) for obj in candidates if query.matches(obj, labels.get))
    return found


def _ignore(*_: object) -> None:
    """For notices that only the daemon has a use for."""
