"""Gathers a parent's children from the caches, adopting and releasing on the way."""

from metacontroller.kube.informer import Informer
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.plan.ownership import claims
from metacontroller.plan.ownership.claims import Ownership
from metacontroller.plan.ownership.owner import tracked_parent
from metacontroller.plan.related import Query
from metacontroller.reconcile import lookup, outside
from metacontroller.reconcile.turn import Turn

Observed = dict[Resource, list[CachedObject]]


def read_claim(turn: Turn) -> None:
    parent, state, binding = turn.owner.parent, turn.state, turn.binding
    if state.child_selector is None or state.child_selector[0] != parent.version:
        child_selector = binding.kind.child_selector(parent)
        if state.child_selector is None or state.child_selector[1] != child_selector:
            queries = (
                [Query(turn.ref.resource, parent.namespace, labels=child_selector.selector)]
                if child_selector.selector
                else []
            )
            binding.triggers.orphans.replace(turn.ref, queries)
        else:
            child_selector = state.child_selector[1]
        state.child_selector = parent.version, child_selector
    turn.owner.child_selector = state.child_selector[1]


async def observe(turn: Turn) -> Observed:
    owner, observed = turn.owner, {}
    for resource, (rule, informer) in turn.binding.children.items():
        children = []
        for obj in await candidates(turn, informer):
            found = claims.classify(owner, rule, obj)
            if found is Ownership.OTHERS or obj.uid in turn.state.dismissed:
                continue
            obj = obj if obj.body else await turn.writer.read(resource, obj)
            if found is not Ownership.OURS:
                if found.taken:
                    await turn.confirm_parent()
                if found is not Ownership.MISMATCHED:
                    await outside.prepare(turn, obj.namespace)
                obj = (await turn.writer.write_or_stale(claims.relink(owner, resource, rule, obj, found))).obj
            if found is not Ownership.MISMATCHED:
                children.append(obj)
        observed[resource] = children
        turn.report.guard(resource, children)
    return observed


async def candidates(turn: Turn, informer: Informer) -> list[CachedObject]:
    """What the parent holds, with bodies, and the orphans that its selector matches."""
    owner, cache = turn.owner, informer.cache
    found = await turn.held(informer)
    if owner.child_selector.selector and not owner.parent.terminating:
        query = Query(cache.resource, owner.parent.namespace, labels=owner.child_selector.selector)
        orphans = lookup.select(cache, query, turn.binding.namespace_labels, orphans_only=True)
        found += [obj for obj in orphans if not tracked_parent(obj)]
    return found
