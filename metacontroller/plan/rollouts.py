"""Which revision each child of a rolling kind is on, and whether one more may move to the latest.

Plans a reply's children. In a rollout each follows its own revision, and a few move to the latest.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import msgspec

from metacontroller.model.errors import SyncError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import REVISIONS, CachedObject, dig
from metacontroller.model.rules import ChildRule, Method
from metacontroller.model.status import condition_of
from metacontroller.plan.children.planner import ChildPlan, ChildPlanner
from metacontroller.plan.children.returned import Returned
from metacontroller.plan.core import deletion, revisions
from metacontroller.plan.core.deletion import Cause, Deletion
from metacontroller.plan.core.desired import Desired
from metacontroller.plan.core.plan import Stage, Step
from metacontroller.plan.core.questions import CHECKPOINT, NeedsServer
from metacontroller.plan.core.revisions import LATEST, Member, Revision
from metacontroller.plan.core.snapshot import Snapshot
from metacontroller.plan.order.gate import Gate, graphs_of
from metacontroller.plan.update.comparison import compare


def positions(revisions: Sequence[Revision]) -> dict[Member, int]:
    """The position in `revisions` of each child that one lists. The newer wins one that two list."""
    found: dict[Member, int] = {}
    for position, revision in reversed(list(enumerate(revisions))):
        found |= dict.fromkeys(revision.members, position)
    return found


def why_unavailable(
    desired: Desired, rule: ChildRule, observed: CachedObject | None, pending: str | None
) -> str | None:
    """Why a child on the latest revision holds the rollout up.

    `pending` is None if the child needs no write, else the error that stops the write, which may be empty.
    """
    child = f"child {desired.resource.kind} {desired.name}"
    if observed is None:
        return f"missing {child}"
    if pending:
        return f"can't check if {child} is updated: {pending}"
    if pending is not None or observed.terminating:
        return f"{child} is not updated yet"
    if rule.method is not Method.ROLLING_IN_PLACE and not rule.checks:
        return None
    status = observed.status()
    seen = dig(status, "observedGeneration")
    if isinstance(seen, int) and 0 < seen < observed.generation and rule.method is Method.ROLLING_IN_PLACE:
        return f"{child} with RollingInPlace update strategy hasn't observed latest spec"
    for check in rule.checks:
        found = condition_of(status, check.type)
        if found is None:
            return f'{child} failed status check: required condition type missing: "{check.type}"'
        for field, wanted in (("status", check.status), ("reason", check.reason)):
            if wanted is not None and (got := found.get(field, "")) != wanted:
                detail = f'"{check.type}" condition {field} is "{got}" (want "{wanted}")'
                return f"{child} failed status check: {detail}"
    return None


def waiting(why: str) -> Object:
    return _updated(False, "RolloutWaiting", why)


def progressing(child: Desired) -> Object:
    return _updated(False, "RolloutProgressing", f"updating {child.resource.kind} {child.name}")


def finished(latest: Revision) -> Object:
    return _updated(True, "OnLatestRevision", f"latest ControllerRevision: {latest.name}")


def _updated(done: bool, reason: str, message: str) -> Object:
    return {"type": "Updated", "status": str(done), "reason": reason, "message": message}


class Rollout(NamedTuple):
    """The plans for all children, and what a rolling update adds to them."""

    plans: Sequence[ChildPlan]
    stages: Sequence[Stage] = ()
    """Store which child is on which revision. They go before any child is touched."""
    updated: Object | None = None
    """The parent's Updated condition."""
    in_use: Sequence[int] = (LATEST,)
    """The positions of the revisions that are still in use, in order."""
    behind: Sequence[Desired] = ()
    """The children that have not moved yet, as the latest reply wants them."""
    outdated: frozenset[tuple[str, int]] = frozenset()
    """The next `ChildCache.outdated`."""


class _Rolling(msgspec.Struct):
    """One child of a kind that is rolled out, while it is being planned."""

    member: Member
    newest: Desired
    """As the latest reply wants it."""
    position: int
    """That of the revision which it is on."""
    plan: ChildPlan


def plan_children(
    snapshot: Snapshot, planner: ChildPlanner, returned: Sequence[Returned]
) -> NeedsServer[Rollout]:
    """Plan every child that the latest reply wants. `returned` has each revision's, the latest first."""
    graphs = graphs_of(returned, snapshot.parent.namespace)
    named = returned[LATEST].named.values()
    nameless = returned[LATEST].nameless
    if snapshot.history is None:
        plans = yield from planner.plan_all(chain(named, nameless))
        gate = Gate(planner, graphs, plans)
        return Rollout((yield from gate.apply_all(plans)))

    rules = snapshot.controller.resources.children
    rolling_kinds = {resource.group_kind: rule for resource, rule in rules.items() if rule.method.rolling}
    others = [each for each in named if each.identity[0] not in rolling_kinds]
    at_once = yield from planner.plan_all(chain(others, nameless))
    listed = positions(snapshot.history.revisions)
    children = [_placed(snapshot, each, listed) for each in named if each.identity[0] in rolling_kinds]
    outdated = yield from _move_unchanged(planner, returned, children)
    yield from _plan_on_own_revisions(planner, returned, children)

    gate = Gate(planner, graphs, chain(at_once, (each.plan for each in children if each.position == LATEST)))
    at_once = yield from gate.apply_all(at_once)
    ordered = children if graphs else []
    for each in ordered:
        yield CHECKPOINT
        each.plan = gate.apply(each.plan, each.position)

    moving, why_not = yield from _next_to_move(planner, gate, children, rolling_kinds)
    moved = yield from planner.plan_all(each.newest for each in moving)
    for each, plan in zip(moving, moved, strict=True):
        each.position = LATEST
        each.plan = plan
    if moving:
        updated = progressing(moving[0].newest)
    elif why_not:
        updated = waiting(why_not)
    else:
        updated = finished(snapshot.history.revisions[LATEST])
    for each in ordered:
        if each.position != LATEST:
            # Its own revision's plan stands, but what it waits for is worth telling.
            each.plan = gate.explain(each.plan, each.newest)
    return Rollout(
        [*at_once, *(each.plan for each in children)],
        [Stage(_revision_steps(snapshot, snapshot.history.revisions, children))],
        updated,
        sorted({each.position for each in children} | {LATEST}),
        [each.newest for each in children if each.position != LATEST],
        outdated,
    )


def _placed(snapshot: Snapshot, newest: Desired, listed: Mapping[Member, int]) -> _Rolling:
    member = revisions.member(snapshot.owner, newest)
    return _Rolling(member, newest, listed.get(member, LATEST), ChildPlan(newest))


def _move_unchanged(
    planner: ChildPlanner, returned: Sequence[Returned], children: Sequence[_Rolling]
) -> NeedsServer[frozenset[tuple[str, int]]]:
    """Move the children that the latest revision does not change. Returns the next `ChildCache.outdated`."""
    known = planner.snapshot.cache.outdated
    outdated = []
    for child in children:
        if child.position == LATEST:
            continue
        newest = child.newest
        old = returned[child.position].named.get(newest.identity)
        live = planner.live(newest)
        if old and old.digest == newest.digest:
            child.position = LATEST
        elif live:
            pair = live.content_version, newest.digest
            if pair not in known:
                yield CHECKPOINT
            if pair in known or _differs(planner, live, newest):
                outdated.append(pair)
            else:
                child.position = LATEST
        elif old is None:
            child.position = LATEST
    return frozenset(outdated)


def _differs(planner: ChildPlanner, live: CachedObject, newest: Desired) -> bool:
    try:
        return bool(compare(planner.snapshot.owner, live, newest, None).paths)
    except SyncError:
        return True


def _plan_on_own_revisions(
    planner: ChildPlanner, returned: Sequence[Returned], children: Sequence[_Rolling]
) -> NeedsServer[None]:
    """One that its own revision no longer wants stays as it is until its turn."""
    wanted = [
        (each, own) for each in children if (own := returned[each.position].named.get(each.newest.identity))
    ]
    plans = yield from planner.plan_all(own for _, own in wanted)
    for (child, _), plan in zip(wanted, plans, strict=True):
        child.plan = plan


def _next_to_move(
    planner: ChildPlanner, gate: Gate, children: Sequence[_Rolling], rules: Mapping[str, ChildRule]
) -> NeedsServer[tuple[list[_Rolling], str | None]]:
    """The children that move now, in the hook's order, and if there are none the reason, unless all have."""
    behind = [each for each in children if each.position != LATEST]
    if not behind:
        return [], None
    # Once any kind has as many unavailable as its rule allows, no child of any kind moves.
    counts = Counter([each.newest.identity[0] for each in children])
    room = {kind: rules[kind].max_unavailable(count) for kind, count in counts.items()}
    # If these counted, the children that they wait for could never move.
    excused = gate.waiting_for_rollout()
    for child in children:
        if child.position != LATEST or child.newest.identity in excused:
            continue
        yield CHECKPOINT
        if why := _why_unavailable(planner, child.plan):
            kind = child.newest.resource.group_kind
            room[kind] -= 1
            if room[kind] == 0:
                return [], why

    moving = []
    why_not = None
    for child in behind:
        newest = child.newest
        if blocker := gate.blocker(newest):
            why_not = why_not or f"child {newest.resource.kind} {newest.name} waits for {blocker}"
            continue
        moving.append(child)
        room[newest.resource.group_kind] -= 1
        if room[newest.resource.group_kind] == 0:
            break
    return moving, why_not


def _why_unavailable(planner: ChildPlanner, plan: ChildPlan) -> str | None:
    """Why a child on the latest revision counts as unavailable, if it does."""
    child = plan.desired
    assert child.rule
    pending = None if plan.is_at_rest else ""
    if plan.problem and plan.problem.failing:
        pending = plan.problem.message
    return why_unavailable(child, child.rule, planner.live(child), pending)


def _revision_steps(
    snapshot: Snapshot, stored: Sequence[Revision], children: Sequence[_Rolling]
) -> list[Step]:
    """The latest goes first: it wins a child that two revisions list, so a crash in between loses nothing."""
    namespace = revisions.namespace_of(snapshot.parent, snapshot.controller.revision_namespace)
    steps: list[Step] = []
    for position, revision in enumerate(stored):
        members = [each.member for each in children if each.position == position]
        listed = set(revision.members)
        if position == LATEST:
            # v4 leaves the names of former children behind. Here they do no harm, and cause no write.
            listed &= {each.member for each in children}
        if revision.obj and position != LATEST and not members:
            unused = Deletion(
                REVISIONS, revision.obj, None, Cause.BOOKKEEPING, "no child is on this revision"
            )
            steps += deletion.review(snapshot.owner, [unused]).allowed
        elif not revision.obj or listed != set(members):
            steps.append(revisions.store(snapshot.owner, namespace, revision, members))
    return steps
