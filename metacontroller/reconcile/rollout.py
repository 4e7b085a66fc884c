"""Runs a rolling update: finds the parent's revisions, moves one child, and stores who is on which."""

from collections.abc import Sequence
from typing import NamedTuple

from metacontroller.kube.informer import Informer
from metacontroller.model.errors import SyncError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import REVISIONS, CachedObject
from metacontroller.model.selectors import Selector
from metacontroller.plan.apply.comparison import InSync, compare
from metacontroller.plan.apply.desired import Desired
from metacontroller.plan.ownership import deletion
from metacontroller.plan.ownership.deletion import Cause, Deletion
from metacontroller.plan.ownership.owner import controller_of
from metacontroller.plan.related import Query
from metacontroller.plan.rollout import progress, revisions
from metacontroller.plan.rollout.progress import LATEST
from metacontroller.plan.rollout.revisions import Member, Revision
from metacontroller.plan.writes import Problem, Write
from metacontroller.reconcile import lookup
from metacontroller.reconcile.children import Planned, Planner, Wanted
from metacontroller.reconcile.state import History
from metacontroller.reconcile.turn import Turn
from metacontroller.runtime.tasks import checkpoint


class Progress(NamedTuple):
    planned: list[Planned]
    condition: Object
    remaining: set[int]
    """The positions of the revisions that are still in use."""


def rolls(child: Desired) -> bool:
    return bool(child.rule and child.rule.method.rolling and child.key[1])


async def history(turn: Turn, informer: Informer) -> History:
    owner, paths = turn.owner, turn.binding.kind.revision_paths
    # Whoever may edit a namespace can write a revision there, so only one namespace is believed.
    stored = [
        each for each in await turn.held(informer) if each.controller_ref and each.namespace == _home(turn)
    ]
    stored = [await _repaired(turn, each) for each in stored if not each.terminating]
    fingerprint = hash((owner.parent.version, *(each.version for each in stored)))
    if turn.state.history is None or turn.state.history.fingerprint != fingerprint:
        found = revisions.history(owner, stored, paths)
        if adopted := [await _linked(turn, each) for each in _orphans(turn, informer, found[LATEST])]:
            found = revisions.history(owner, stored + adopted, paths)
        turn.state.history = History(
            fingerprint, found, {each.name: revisions.parent_at(owner, each, paths) for each in found[1:]}
        )
    return turn.state.history


async def advance(
    turn: Turn, planner: Planner, stored: Sequence[Revision], replies: Sequence[Wanted]
) -> Progress:
    """`replies` has the children that each revision wants."""
    rolling = {
        revisions.member(turn.owner, each): each for each in replies[LATEST].named.values() if rolls(each)
    }

    def observed(each: Desired) -> CachedObject | None:
        found = planner.observed.get(each.identity)
        return found[1] if found else None

    def unchanged(member: Member, position: int) -> bool:
        latest = rolling[member]
        old, obj = replies[position].named.get(latest.identity), observed(latest)
        if old and old.digest == latest.digest:
            return True
        try:
            return obj is not None and not compare(turn.owner, obj, latest, None).paths
        except SyncError:
            return False

    places = progress.assign(stored, rolling, unchanged)
    plans: dict[Member, list[Planned]] = {}
    for count, (member, latest) in enumerate(rolling.items()):
        await checkpoint(count)
        each = replies[places[member]].named.get(latest.identity)
        # If its own revision no longer wants it, it stays as it is until its turn.
        plans[member] = await planner.plan(each or latest) if each or not observed(latest) else []

    condition = progress.finished(stored[LATEST])
    if moving := next((member for member, place in places.items() if place != LATEST), None):
        hindrances = (
            progress.hindrance(each, each.rule, observed(each), _pending(plans[member]))
            for member, each in rolling.items()
            if places[member] == LATEST and each.rule
        )
        if why := next(filter(None, hindrances), None):
            condition = progress.waiting(turn.report.message(why))
        else:
            places[moving], plans[moving] = LATEST, await planner.plan(rolling[moving])
            condition = progress.progressing(rolling[moving])
    await _store(turn, stored, places)
    return Progress([each for plan in plans.values() for each in plan], condition, {LATEST, *places.values()})


def _pending(plan: Sequence[Planned]) -> str | None:
    for _, step, _ in plan:
        if isinstance(step, Problem):
            if step.failing:
                return step.message
        elif not isinstance(step, InSync):
            return ""
    return None


async def _store(turn: Turn, stored: Sequence[Revision], places: dict[Member, int]) -> None:
    """The latest goes first: it wins a child that two revisions list, so a crash in between loses nothing."""
    for position, revision in enumerate(stored):
        members = [member for member, place in places.items() if place == position]
        # v4 leaves the names of former children behind. On the latest they do no harm, and cause no write.
        listed = set(revision.members) & places.keys() if position == LATEST else set(revision.members)
        if revision.obj and position != LATEST and not members:
            spent = Deletion(REVISIONS, revision.obj, None, Cause.BOOKKEEPING, "no child is on this revision")
            for _, write in deletion.decide(turn.owner, [spent]).allowed:
                await turn.writer.write_or_stale(write)
        elif not revision.obj or listed != set(members):
            await turn.writer.write_or_stale(revisions.store(turn.owner, _home(turn), revision, members))


def _home(turn: Turn) -> str:
    return turn.owner.parent.namespace or turn.binding.defaults.revision_namespace


def _orphans(turn: Turn, informer: Informer, latest: Revision) -> list[CachedObject]:
    """Those of an earlier parent that was deleted without its children, or that v4 released by mistake."""
    owner = turn.owner
    if owner.parent.terminating or not owner.child_selector.selector:
        return []
    labels = Selector(
        owner.child_selector.selector.requirements
        + Selector.of(revisions.type_labels(owner.resource)).requirements
    )
    found = lookup.select(
        informer.cache, Query(REVISIONS, _home(turn), labels=labels), lambda _: None, orphans_only=True
    )
    found += filter(None, [informer.cache.objects.get((_home(turn), latest.name))])
    return list(
        {each.uid: each for each in found if not controller_of(each) and not each.terminating}.values()
    )


async def _repaired(turn: Turn, obj: CachedObject) -> CachedObject:
    assert obj.controller_ref
    return (
        obj if obj.controller_ref.api_version == turn.owner.resource.api_version else await _linked(turn, obj)
    )


async def _linked(turn: Turn, obj: CachedObject) -> CachedObject:
    if not obj.controller_ref:
        await turn.confirm_parent()
    obj = obj if obj.body else await turn.writer.read(REVISIONS, obj)
    body = turn.owner.linked(obj.decode(), tracked=False)
    write = Write("update", "update", REVISIONS, obj.key, body, "it is a revision of this parent", obj)
    return (await turn.writer.write_or_stale(write)).obj
