"""Plans a rolling update: each child follows its own revision's reply, and one moves to the latest."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from metacontroller.model.errors import SyncError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import REVISIONS
from metacontroller.plan.apply.children import ChildPlan, ChildPlanner, Returned
from metacontroller.plan.apply.comparison import compare
from metacontroller.plan.apply.desired import Desired
from metacontroller.plan.ownership import deletion
from metacontroller.plan.ownership.deletion import Cause, Deletion
from metacontroller.plan.questions import Checkpoint, NeedsServer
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


def plan_children(
    seen: Snapshot, planner: ChildPlanner, returned: Sequence[Returned]
) -> NeedsServer[Rollout]:
    """Plan every child that the latest reply wants. `returned` has each revision's, the latest first."""
    wanted = chain(returned[LATEST].named.values(), returned[LATEST].nameless)
    if seen.history is None:
        return Rollout((yield from planner.plan_all(wanted)))
    at_once = yield from planner.plan_all(each for each in wanted if not _rolls(each))
    rollout = yield from _advance(planner, seen.history.revisions, returned)
    return rollout._replace(plans=[*at_once, *rollout.plans])


def _rolls(child: Desired) -> bool:
    return bool(child.rule and child.rule.method.rolling and child.key[1])


def _advance(
    planner: ChildPlanner, stored: Sequence[Revision], returned: Sequence[Returned]
) -> NeedsServer[Rollout]:
    owner = planner.seen.owner
    latest = {revisions.member(owner, each): each for each in returned[LATEST].named.values() if _rolls(each)}
    positions = progress.assign(stored, latest)
    targets = {}
    for member, newest in latest.items():
        yield Checkpoint()
        if positions[member] != LATEST and _needs_no_change(planner, newest, returned[positions[member]]):
            positions[member] = LATEST
        own = returned[positions[member]].named.get(newest.identity)
        # If its own revision no longer wants it, it stays as it is until its turn.
        if own or not planner.live(newest):
            targets[member] = own or newest
    planned = yield from planner.plan_all(targets.values())
    plans = dict(zip(targets, planned, strict=True))

    moving = next((member for member, position in positions.items() if position != LATEST), None)
    moved = [plans[each] for each in latest if positions[each] == LATEST]
    if moving is None:
        updated = progress.finished(stored[LATEST])
    elif why := (yield from _first_hindrance(planner, moved)):
        updated = progress.waiting(why)
    else:
        positions[moving] = LATEST
        plans[moving] = yield from planner.plan(latest[moving])
        updated = progress.progressing(latest[moving])
    steps = _revision_steps(planner.seen, stored, positions)
    return Rollout(list(plans.values()), [Stage(steps)], updated, sorted({LATEST, *positions.values()}))


def _needs_no_change(planner: ChildPlanner, newest: Desired, older: Returned) -> bool:
    """Whether a child can move to the latest revision without waiting for its turn."""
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


def _first_hindrance(planner: ChildPlanner, moved: Sequence[ChildPlan]) -> NeedsServer[str | None]:
    for plan in moved:
        yield Checkpoint()
        child = plan.desired
        if child.rule and (why := progress.hindrance(child, child.rule, planner.live(child), _pending(plan))):
            return why
    return None


def _pending(plan: ChildPlan) -> str | None:
    if plan.problem and plan.problem.failing:
        return plan.problem.message
    return "" if plan.writes or plan.unfinished else None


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
