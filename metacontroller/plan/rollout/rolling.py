"""Plans a reply's children. In a rollout each follows its own revision, and a few move to the latest."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from metacontroller.model.errors import SyncError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import REVISIONS
from metacontroller.plan.apply.children import ChildPlan, ChildPlanner
from metacontroller.plan.apply.comparison import compare
from metacontroller.plan.apply.desired import Desired
from metacontroller.plan.apply.returned import Returned
from metacontroller.plan.order.gate import Gate, graphs_of
from metacontroller.plan.ownership import deletion
from metacontroller.plan.ownership.deletion import Cause, Deletion
from metacontroller.plan.questions import CHECKPOINT, NeedsServer
from metacontroller.plan.rollout import progress, revisions
from metacontroller.plan.rollout.progress import LATEST
from metacontroller.plan.rollout.revisions import Member, Revision
from metacontroller.plan.snapshot import Snapshot
from metacontroller.plan.stages import Stage, Step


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


def plan_children(
    seen: Snapshot, planner: ChildPlanner, returned: Sequence[Returned]
) -> NeedsServer[Rollout]:
    """Plan every child that the latest reply wants. `returned` has each revision's, the latest first."""
    graphs = graphs_of(returned, seen.parent.namespace)
    wanted = chain(returned[LATEST].named.values(), returned[LATEST].nameless)
    if seen.history is None:
        plans = yield from planner.plan_all(wanted)
        gate = Gate(planner, graphs, plans)
        return Rollout((yield from gate.apply_all(plans)))

    at_once = yield from planner.plan_all(each for each in wanted if not _rolls(each))
    latest = {
        revisions.member(seen.owner, each): each for each in returned[LATEST].named.values() if _rolls(each)
    }
    positions = progress.assign(seen.history.revisions, latest)
    rolling = yield from _plan_on_own_revisions(planner, returned, latest, positions)
    on_latest = [plan for member, plan in rolling.items() if positions[member] == LATEST]
    gate = Gate(planner, graphs, [*at_once, *on_latest])
    at_once = yield from gate.apply_all(at_once)
    for member, plan in rolling.items():
        yield CHECKPOINT
        rolling[member] = gate.apply(plan, positions[member])

    moving, why_not = yield from _next_to_move(planner, gate, latest, positions, rolling)
    moved = yield from planner.plan_all(latest[member] for member in moving)
    for member, plan in zip(moving, moved, strict=True):
        positions[member] = LATEST
        rolling[member] = plan
    if moving:
        updated = progress.progressing(latest[moving[0]])
    elif why_not:
        updated = progress.waiting(why_not)
    else:
        updated = progress.finished(seen.history.revisions[LATEST])
    behind = [member for member in latest if positions[member] != LATEST]
    for member in behind:
        # Its own revision's plan stands, but what it waits for is worth telling.
        rolling[member] = gate.explain(rolling.get(member, ChildPlan(latest[member])), latest[member])
    return Rollout(
        [*at_once, *rolling.values()],
        [Stage(_revision_steps(seen, seen.history.revisions, positions))],
        updated,
        sorted({LATEST, *positions.values()}),
        [latest[member] for member in behind],
    )


def _rolls(child: Desired) -> bool:
    return bool(child.rule and child.rule.method.rolling and child.key[1])


def _plan_on_own_revisions(
    planner: ChildPlanner,
    returned: Sequence[Returned],
    latest: Mapping[Member, Desired],
    positions: dict[Member, int],
) -> NeedsServer[dict[Member, ChildPlan]]:
    """Plan each rolling child by its own revision's reply. One that the latest leaves unchanged moves now."""
    wanted = {}
    for member, newest in latest.items():
        yield CHECKPOINT
        if positions[member] != LATEST and _needs_no_change(planner, newest, returned[positions[member]]):
            positions[member] = LATEST
        own = returned[positions[member]].named.get(newest.identity)
        if own is None and planner.live(newest):
            # Its own revision no longer wants it, so it stays as it is until its turn.
            continue
        if own is None:
            positions[member] = LATEST
        wanted[member] = own or newest
    plans = yield from planner.plan_all(wanted.values())
    return dict(zip(wanted, plans, strict=True))


def _needs_no_change(planner: ChildPlanner, newest: Desired, older: Returned) -> bool:
    old = older.named.get(newest.identity)
    if old and old.digest == newest.digest:
        return True
    live = planner.live(newest)
    if live is None:
        return False
    try:
        return not compare(planner.seen.owner, live, newest, None).paths
    except SyncError:
        return False


def _next_to_move(
    planner: ChildPlanner,
    gate: Gate,
    latest: Mapping[Member, Desired],
    positions: Mapping[Member, int],
    plans: Mapping[Member, ChildPlan],
) -> NeedsServer[tuple[list[Member], str | None]]:
    """The children that move now, in the hook's order, and if there are none the reason, unless all have."""
    behind = [member for member in latest if positions[member] != LATEST]
    if not behind:
        return [], None
    room = _most_unavailable(latest)
    # If these counted, the children that they wait for could never move.
    excused = gate.waiting_for_rollout()
    for member, child in latest.items():
        yield CHECKPOINT
        if positions[member] != LATEST or child.identity in excused:
            continue
        if why := _why_unavailable(planner, plans[member]):
            room[child.resource.group_kind] -= 1
            if room[child.resource.group_kind] == 0:
                return [], why

    moving = []
    why_not = None
    for member in behind:
        child = latest[member]
        if blocker := gate.blocker(child):
            why_not = why_not or f"child {child.resource.kind} {child.key[1]} waits for {blocker}"
            continue
        moving.append(member)
        room[child.resource.group_kind] -= 1
        if room[child.resource.group_kind] == 0:
            break
    return moving, why_not


def _most_unavailable(latest: Mapping[Member, Desired]) -> dict[str, int]:
    """By kind. Once any kind has that many, no child of any kind moves."""
    counts = Counter(child.resource.group_kind for child in latest.values())
    rules = {child.resource.group_kind: child.rule for child in latest.values() if child.rule}
    return {kind: rule.max_unavailable(counts[kind]) for kind, rule in rules.items()}


def _why_unavailable(planner: ChildPlanner, plan: ChildPlan) -> str | None:
    """Why a child on the latest revision counts as unavailable, if it does."""
    child = plan.desired
    assert child.rule
    pending = None if plan.is_at_rest else ""
    if plan.problem and plan.problem.failing:
        pending = plan.problem.message
    return progress.why_unavailable(child, child.rule, planner.live(child), pending)


def _revision_steps(
    seen: Snapshot, stored: Sequence[Revision], positions: Mapping[Member, int]
) -> list[Step]:
    """The latest goes first: it wins a child that two revisions list, so a crash in between loses nothing."""
    namespace = revisions.namespace_of(seen.parent, seen.spec.revision_namespace)
    steps: list[Step] = []
    for position, revision in enumerate(stored):
        members = [member for member, at in positions.items() if at == position]
        listed = set(revision.members)
        if position == LATEST:
            # v4 leaves the names of former children behind. Here they do no harm, and cause no write.
            listed &= positions.keys()
        if revision.obj and position != LATEST and not members:
            unused = Deletion(
                REVISIONS, revision.obj, None, Cause.BOOKKEEPING, "no child is on this revision"
            )
            steps += deletion.review(seen.owner, [unused]).allowed
        elif not revision.obj or listed != set(members):
            steps.append(revisions.store(seen.owner, namespace, revision, members))
    return steps
