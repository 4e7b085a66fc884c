"""Gathers a parent's children from the caches, adopting and releasing on the way."""

from metacontroller.kube.watch import Watch
from metacontroller.model.objects import Entry, Resource
from metacontroller.plan import ownership
from metacontroller.plan.family import tie
from metacontroller.plan.ownership import Standing
from metacontroller.plan.related import Query
from metacontroller.reconcile import lookup, outside
from metacontroller.reconcile.turn import Turn

Observed = dict[Resource, list[Entry]]


def read_claim(turn: Turn) -> None:
    parent, state, binding = turn.family.parent, turn.state, turn.binding
    if state.claim is None or state.claim[0] != parent.version:
        claim = binding.kind.claim(parent)
        if state.claim is None or state.claim[1] != claim:
            queries = (
                [Query(turn.ref.resource, parent.namespace, labels=claim.selector)] if claim.selector else []
            )
            binding.triggers.orphans.replace(turn.ref, queries)
        else:
            claim = state.claim[1]
        state.claim = parent.version, claim
    turn.family.claim = state.claim[1]


async def observe(turn: Turn) -> Observed:
    family, observed = turn.family, {}
    for resource, (rule, watch) in turn.binding.children.items():
        children = []
        for entry in await candidates(turn, watch):
            found = ownership.standing(family, rule, entry)
            if found is Standing.OTHERS or entry.uid in turn.state.dismissed:
                continue
            entry = entry if entry.body else await turn.writer.read(resource, entry)
            if found is not Standing.OURS:
                if found.taken:
                    await turn.confirm_parent()
                if found is not Standing.STRAYED:
                    await outside.prepare(turn, entry.namespace)
                entry = (
                    await turn.writer.write_or_stale(ownership.relink(family, resource, rule, entry, found))
                ).entry
            if found is not Standing.STRAYED:
                children.append(entry)
        observed[resource] = children
        turn.report.guard(resource, children)
    return observed


async def candidates(turn: Turn, watch: Watch) -> list[Entry]:
    """What the parent holds, with bodies, and the orphans that its selector matches."""
    family, store = turn.family, watch.store
    found = await turn.held(watch)
    if family.claim.selector and not family.parent.terminating:
        query = Query(store.resource, family.parent.namespace, labels=family.claim.selector)
        orphans = lookup.select(store, query, turn.binding.namespace_labels, orphans_only=True)
        found += [entry for entry in orphans if not tie(entry)]
    return found
