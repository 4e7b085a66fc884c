"""Asks the customize hook which other objects a parent needs, and adds them to the snapshot."""

from collections.abc import Mapping
from contextlib import suppress

from metacontroller.hooks.client import HookClient
from metacontroller.kube.discovery import Discovery
from metacontroller.model.errors import Error, SyncError
from metacontroller.model.objects import CachedObject, Key, Resource, content_hash
from metacontroller.model.webhooks import Version
from metacontroller.plan import related
from metacontroller.plan.patches.patches import field_manager
from metacontroller.plan.related import Query
from metacontroller.plan.snapshot import Snapshot
from metacontroller.protocol import requests
from metacontroller.protocol.replies import CustomizeReply
from metacontroller.protocol.requests import Groups
from metacontroller.runtime import redaction
from metacontroller.sync import hooks, index
from metacontroller.sync.environment import Environment
from metacontroller.sync.memo import CustomizeAnswer, Memo
from metacontroller.sync.reader import Reader

_ANSWER_LIFETIME_SECONDS = 20 * 60


async def with_related(env: Environment, reader: Reader, seen: Snapshot, memo: Memo) -> Snapshot:
    """The snapshot with the related objects that its hook is to be sent."""
    customize = env.hooks.get("customize")
    if customize is None:
        return seen
    found: dict[Resource, dict[Key, CachedObject]] = {}
    for query in await _queries(env, reader, customize, seen.parent, memo):
        objects = await _find(env, reader, query)
        found.setdefault(query.resource, {}).update((each.key, each) for each in objects)

    assert seen.phase.hook
    version = env.hooks[seen.phase.hook].version
    visible = {}
    for resource, group in found.items():
        visible[resource] = requests.visible(version, seen.parent, group.values())
        redaction.learn_objects(resource, visible[resource])
        if len(visible[resource]) < len(group):
            reader.warn(
                "RelatedDropped",
                f"related {resource} outside the parent's namespace are not sent to a v1 hook;"
                " set version: v2 on the sync and finalize hooks to get them",
            )
    return seen._replace(related=visible, patched=await _patched(env, seen))


async def _patched(env: Environment, seen: Snapshot) -> Groups:
    """The objects that have patches of a parent which has lost its finalizer, and its inventory with it."""
    if env.spec.type.patch_finalizer in seen.parent.finalizers:
        return {}
    found = {}
    for resource in env.spec.resources.patches:
        # A kind that cannot be read fails the parents that ask for it, and no others.
        with suppress(Error):
            informer = await env.caches.related(resource)
            if objects := informer.cache.indexed(index.by_patch_manager, field_manager(seen)):
                found[resource] = list(objects)
    return found


async def _find(env: Environment, reader: Reader, query: Query) -> list[CachedObject]:
    if query.namespaces is not None:
        reader.informers.add(await env.caches.load_namespaces())
    informer = await env.caches.related(query.resource)
    reader.informers.add(informer)
    if query.namespace and not informer.cache.covers(query.namespace):
        raise SyncError(
            f"related {query.resource} in {query.namespace} are outside --watch-namespace; add it there"
        )
    while True:
        found = index.select(informer.cache, query, env.caches.namespace_labels)
        without_body = [obj for obj in found if obj.body is None]
        if not without_body:
            return found
        await informer.fetch_bodies(without_body)


async def _queries(
    env: Environment, reader: Reader, hook: HookClient, parent: CachedObject, memo: Memo
) -> tuple[Query, ...]:
    """The hook's rules. It is asked again once more than the parent's status has changed."""
    now = env.clock.now()
    known = memo.customize_answer
    if known and now >= known.expires:
        known = None
    if known and known.version == parent.content_version:
        return known.queries
    content = hash((content_hash(parent), parent.generation))
    if known and known.content_hash == content:
        memo.customize_answer = known._replace(version=parent.content_version)
        return known.queries

    queries = await _ask(env, reader, hook, parent)
    env.caches.dependencies.related.replace(reader.ref, queries)
    memo.customize_answer = CustomizeAnswer(
        parent.content_version, content, now + _ANSWER_LIFETIME_SECONDS, queries
    )
    return queries


async def _ask(env: Environment, reader: Reader, hook: HookClient, parent: CachedObject) -> tuple[Query, ...]:
    request = requests.customize_request(env.body, parent)
    with hook.reserve() as reservation:
        body = await hooks.call(env, reader.ref, hook, reservation, request, parent.uid)
        [reply] = await hooks.decode(reader, CustomizeReply, hook, reservation, [body])
    versions = {name: each.version for name, each in env.hooks.items()}
    return await queries_of(reply, parent, versions, env.cluster.discovery)


async def queries_of(
    reply: CustomizeReply, parent: CachedObject, versions: Mapping[str, Version], discovery: Discovery
) -> tuple[Query, ...]:
    """What a customize reply selects. `versions` has the version of each hook that the parent calls."""
    any_v2 = any(version == "v2" for name, version in versions.items() if name != "customize")
    widest: Version = "v2" if any_v2 else "v1"
    queries = []
    for position, rule in enumerate(reply.related_resources or ()):
        field = f"the customize hook's relatedResources[{position}]"
        resource = await discovery.require(field, rule)
        queries.append(related.query(field, rule, resource, parent.namespace, versions["customize"], widest))
    return tuple(queries)
