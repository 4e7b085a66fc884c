"""Asks the customize hook which other objects a parent needs, and gathers them."""

import time

from metacontroller.hooks.client import HookClient
from metacontroller.model.errors import SyncError
from metacontroller.model.objects import CachedObject, Key, Resource, content_hash
from metacontroller.model.webhooks import Version
from metacontroller.plan import related
from metacontroller.plan.related import Query
from metacontroller.plan.writes import Problem
from metacontroller.protocol import requests
from metacontroller.protocol.replies import CustomizeReply
from metacontroller.reconcile import calls, lookup
from metacontroller.reconcile.state import Customized
from metacontroller.reconcile.turn import Turn

_CACHE_SECONDS = 20 * 60


async def gather(turn: Turn, version: Version) -> dict[Resource, list[CachedObject]]:
    """`version` is that of the hook that they are for."""
    hook = turn.binding.hooks.get("customize")
    if hook is None:
        return {}
    groups: dict[Resource, dict[Key, CachedObject]] = {}
    for query in await _queries(turn, hook):
        groups.setdefault(query.resource, {}).update((each.key, each) for each in await _find(turn, query))
    sent = {}
    for resource, group in groups.items():
        sent[resource] = requests.visible(version, turn.owner.parent, group.values())
        turn.report.guard(resource, sent[resource])
        if len(sent[resource]) < len(group):
            message = (
                f"related {resource} outside the parent's namespace are not sent to a v1 hook;"
                " set version: v2 on the sync and finalize hooks to get them"
            )
            turn.report.problems.append(Problem("RelatedDropped", message, failing=False))
    return sent


async def _find(turn: Turn, query: Query) -> list[CachedObject]:
    binding = turn.binding
    if query.namespaces is not None:
        await binding.follow_namespaces()
    informer = await binding.related(query.resource)
    if query.namespace and not informer.cache.covers(query.namespace):
        raise SyncError(
            f"related {query.resource} in {query.namespace} are outside --watch-namespace; add it there"
        )
    while True:
        found = lookup.select(informer.cache, query, binding.namespace_labels)
        if not (without_body := [obj for obj in found if obj.body is None]):
            return found
        await informer.fetch_bodies(without_body)


async def _queries(turn: Turn, hook: HookClient) -> tuple[Query, ...]:
    binding, parent, known = turn.binding, turn.owner.parent, turn.state.customized
    now = time.monotonic()
    if known and now < known.expires and known.version == parent.version:
        return known.queries
    content = hash((content_hash(parent), parent.generation))
    if known and now < known.expires and known.content_hash == content:
        turn.state.customized = known._replace(version=parent.version)
        return known.queries

    body = await calls.call(turn, hook, requests.customize_request(binding.body, parent))
    reply = calls.decode(turn, CustomizeReply, hook, body)
    versions = {each.version for each in binding.hooks.values() if each is not hook}
    widest: Version = "v2" if "v2" in versions else "v1"
    queries = []
    for index, rule in enumerate(reply.related_resources or ()):
        field = f"the customize hook's relatedResources[{index}]"
        resource = await binding.cluster.discovery.require(field, rule)
        queries.append(related.query(field, rule, resource, parent.namespace, hook.version, widest))
    binding.triggers.related.replace(turn.ref, queries)
    turn.state.customized = Customized(parent.version, content, now + _CACHE_SECONDS, tuple(queries))
    return turn.state.customized.queries
