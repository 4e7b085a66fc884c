"""Plans the children of a reply, and moves them from revision to revision during a rolling update.

Without a rolling update method, every child follows the hook's one reply. With one, an edit of the parent
must reach the children a few at a time. Each version of the parent is therefore stored as a
ControllerRevision that lists the children on it (see `plan/core/revisions.py`), and the hook is called once
for each revision. A child follows the reply for its own revision, so a child that is lost before its turn is
created again in its old form. Children of kinds that do not roll always follow the latest reply.

In each sync, `plan_children` does this:

1. It moves to the latest revision every child that the move would not change.
2. It plans every child from the reply for its own revision.
3. It counts the unavailable children on the latest revision: those that are missing, are not updated yet, or
   fail their rule's statusChecks. If any kind has reached its maxUnavailable, no child of any kind moves.
4. Otherwise it moves further children, in the hook's order, until a kind reaches its maxUnavailable. A child
   whose dependencies are not ready is skipped.

The revisions are written before any child, and the latest revision first. A child that two revisions list is
on the latest, so a crash between any two writes loses nothing. An old revision is deleted once no child is on
it. The parent's Updated condition reports the progress.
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


class Rollout(NamedTuple):
    """The plans for all children, and what a rolling update adds to them."""

    plans: Sequence[ChildPlan]
    stages: Sequence[Stage] = ()
    """The writes that record which child is on which revision. They run before any child is written."""
    updated: Object | None = None
    """The parent's Updated condition."""
    in_use: Sequence[int] = (LATEST,)
    """The positions of the revisions that are still in use, in order."""
    behind: Sequence[Desired] = ()
    """The children that are still on an older revision, in the form that the latest reply wants."""
    outdated: frozenset[tuple[str, int]] = frozenset()
    """The next `ChildCache.outdated`."""


class _RollingChild(msgspec.Struct):
    """One child of a kind that is rolled out, while it is being planned."""

    member: Member
    newest: Desired
    """The child as the latest reply wants it."""
    position: int
    """The position of the revision that the child is on."""
    plan: ChildPlan


def plan_children(
    snapshot: Snapshot, planner: ChildPlanner, returned: Sequence[Returned]
) -> NeedsServer[Rollout]:
    """Plan every child in the latest reply. `returned` has the children of each revision, latest first."""
    graphs = yield from graphs_of(returned, snapshot.parent.namespace)
    named = returned[LATEST].named.values()
    nameless = returned[LATEST].nameless
    if snapshot.history is None:
        plans = yield from planner.plan_all(chain(named, nameless))
        gate = Gate(planner, graphs, plans)
        return Rollout((yield from gate.apply_all(plans)))

    rules = snapshot.controller.resources.children
    rolling_kinds = {resource.group_kind: rule for resource, rule in rules.items() if rule.method.rolling}
    others = [desired for desired in named if desired.identity[0] not in rolling_kinds]
    non_rolling = yield from planner.plan_all(chain(others, nameless))
    listed = positions(snapshot.history.revisions)
    children = [
        _placed(snapshot, desired, listed) for desired in named if desired.identity[0] in rolling_kinds
    ]
    outdated = yield from _move_unchanged(planner, returned, children)
    yield from _plan_on_own_revisions(planner, returned, children)

    gate = Gate(
        planner, graphs, chain(non_rolling, (child.plan for child in children if child.position == LATEST))
    )
    non_rolling = yield from gate.apply_all(non_rolling)
    ordered = children if graphs else []
    for child in ordered:
        yield CHECKPOINT
        child.plan = gate.apply(child.plan, child.position)

    moving, why_not = yield from _next_to_move(planner, gate, children, rules=rolling_kinds)
    moved = yield from planner.plan_all(child.newest for child in moving)
    for child, plan in zip(moving, moved, strict=True):
        child.position = LATEST
        child.plan = plan
    if moving:
        updated = progressing(moving[0].newest)
    elif why_not:
        updated = waiting(why_not)
    else:
        updated = finished(snapshot.history.revisions[LATEST])
    for child in ordered:
        if child.position != LATEST:
            # The child keeps the plan from its own revision. Only add which dependency keeps it from moving,
            # so that the user can see that.
            child.plan = gate.explain(child.plan, child.newest)
    return Rollout(
        plans=[*non_rolling, *(child.plan for child in children)],
        stages=[Stage(_revision_steps(snapshot, snapshot.history.revisions, children))],
        updated=updated,
        in_use=sorted({child.position for child in children} | {LATEST}),
        behind=[child.newest for child in children if child.position != LATEST],
        outdated=outdated,
    )


def positions(revisions: Sequence[Revision]) -> dict[Member, int]:
    """Map each listed child to the position of its revision. If two revisions list it, the first wins."""
    by_member: dict[Member, int] = {}
    for position, revision in reversed(list(enumerate(revisions))):
        by_member |= dict.fromkeys(revision.members, position)
    return by_member


def why_unavailable(
    desired: Desired, rule: ChildRule, observed: CachedObject | None, pending: str | None
) -> str | None:
    """Say why a child on the latest revision counts as unavailable. Returns None if it is available.

    `pending` is None if the child needs no write. Otherwise it is the error that prevents the write, or an
    empty string if there is no error.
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
    seen_generation = dig(status, "observedGeneration")
    if (
        isinstance(seen_generation, int)
        and 0 < seen_generation < observed.generation
        and rule.method is Method.ROLLING_IN_PLACE
    ):
        return f"{child} with RollingInPlace update strategy hasn't observed latest spec"
    for check in rule.checks:
        condition = condition_of(status, check.type)
        if condition is None:
            return f'{child} failed status check: required condition type missing: "{check.type}"'
        for field, wanted in (("status", check.status), ("reason", check.reason)):
            if wanted is not None and (actual := condition.get(field, "")) != wanted:
                detail = f'"{check.type}" condition {field} is "{actual}" (want "{wanted}")'
                return f"{child} failed status check: {detail}"
    return None


def waiting(why: str) -> Object:
    """The Updated condition of a rollout in which no child can move now."""
    return _updated(False, "RolloutWaiting", why)


def progressing(child: Desired) -> Object:
    """The Updated condition of a rollout that is moving this child."""
    return _updated(False, "RolloutProgressing", f"updating {child.resource.kind} {child.name}")


def finished(latest: Revision) -> Object:
    """The Updated condition once every child is on the latest revision."""
    return _updated(True, "OnLatestRevision", f"latest ControllerRevision: {latest.name}")


def _updated(done: bool, reason: str, message: str) -> Object:
    return {"type": "Updated", "status": str(done), "reason": reason, "message": message}


def _placed(snapshot: Snapshot, newest: Desired, listed: Mapping[Member, int]) -> _RollingChild:
    """Look up which revision a child is on. A child that no revision lists starts on the latest."""
    member = revisions.member(snapshot.owner, newest)
    return _RollingChild(member, newest, position=listed.get(member, LATEST), plan=ChildPlan(newest))


def _move_unchanged(
    planner: ChildPlanner, returned: Sequence[Returned], children: Sequence[_RollingChild]
) -> NeedsServer[frozenset[tuple[str, int]]]:
    """Move to the latest revision every child that the move would not change.

    Returns the next `ChildCache.outdated`, which saves comparing the other children again in the next sync.
    """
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
    planner: ChildPlanner, returned: Sequence[Returned], children: Sequence[_RollingChild]
) -> NeedsServer[None]:
    """Plan each child from the reply for its own revision.

    A child that is missing from that reply is left as it is until its turn to move.
    """
    wanted = [
        (child, own)
        for child in children
        if (own := returned[child.position].named.get(child.newest.identity))
    ]
    plans = yield from planner.plan_all(own for _, own in wanted)
    for (child, _), plan in zip(wanted, plans, strict=True):
        child.plan = plan


def _next_to_move(
    planner: ChildPlanner, gate: Gate, children: Sequence[_RollingChild], rules: Mapping[str, ChildRule]
) -> NeedsServer[tuple[list[_RollingChild], str | None]]:
    """Choose the children that move to the latest revision now, in the hook's order.

    The second result says why a child cannot move. It is set whenever some are behind and none moves.
    """
    behind = [child for child in children if child.position != LATEST]
    if not behind:
        return [], None
    # Once any kind has as many unavailable children as its rule allows, no child of any kind moves.
    counts = Counter([child.newest.identity[0] for child in children])
    room = {kind: rules[kind].max_unavailable(count) for kind, count in counts.items()}
    # A child that waits for a dependency on an older revision does not count as unavailable. If it did, it
    # could use up maxUnavailable, and that dependency could never move.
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
    """Call `why_unavailable` with what a child's plan says about its pending write."""
    child = plan.desired
    assert child.rule
    pending = None if plan.is_at_rest else ""
    if plan.problem and plan.problem.failing:
        pending = plan.problem.message
    return why_unavailable(child, child.rule, planner.live(child), pending)


def _revision_steps(
    snapshot: Snapshot, stored: Sequence[Revision], children: Sequence[_RollingChild]
) -> list[Step]:
    """Plan the writes that record which child is on which revision, and delete unused revisions.

    The latest revision is written first. It wins if two revisions list a child, so a crash between the writes
    loses nothing.
    """
    namespace = revisions.namespace_of(snapshot.parent, snapshot.controller.revision_namespace)
    steps: list[Step] = []
    for position, revision in enumerate(stored):
        members = [child.member for child in children if child.position == position]
        listed = set(revision.members)
        if position == LATEST:
            # Metacontroller v4 leaves the names of former children in the revision. They do no harm, so
            # ignore them instead of writing the revision only to remove them.
            listed &= {child.member for child in children}
        if revision.obj and position != LATEST and not members:
            unused = Deletion(
                REVISIONS, revision.obj, None, Cause.BOOKKEEPING, "no child is on this revision"
            )
            steps += deletion.review(snapshot.owner, [unused]).allowed
        elif not revision.obj or listed != set(members):
            steps.append(revisions.store(snapshot.owner, namespace, revision, members))
    return steps
