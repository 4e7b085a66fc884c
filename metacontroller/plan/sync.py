"""Plans what the hook's replies ask for, and puts those writes in order.

The order of one sync is:

1. The ControllerRevisions of a rolling update, so that a crash never loses track of a child's revision.
2. The parent's labels, annotations and finalizer. A decorator's status goes here too.
3. The deletions of children, and then their other writes.
4. The patches. They go last, because a failure to record them in the inventory stops the rest of a plan.
5. A composite's status, which tells how the rest went, and so is planned only then: see `plan_conclusion`.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby

from metacontroller.model.objects import SECRETS, CachedObject
from metacontroller.model.status import condition_of
from metacontroller.plan import abandoned, lifecycle, outside, rollouts, status, unexplained
from metacontroller.plan.children import keep_pods, namespaces
from metacontroller.plan.children.planner import ChildPlan, ChildPlanner, unwanted_children
from metacontroller.plan.children.returned import Returned, known_children, read_returned
from metacontroller.plan.core import deletion
from metacontroller.plan.core.child_cache import NO_DECISIONS, AwaitedStatus, ChildCache, Decisions
from metacontroller.plan.core.claims import is_copy
from metacontroller.plan.core.deletion import Cause, CheckedDeletion, Deletion, DeletionReservation
from metacontroller.plan.core.desired import Desired, Identity
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.pending import NEXT_STEP, POLL, Pending, Resync, Trigger, is_applied
from metacontroller.plan.core.plan import (
    NOTHING_TO_DO,
    ChildState,
    Plan,
    Stage,
    StatusInputs,
    Stops,
    deletion_stages,
    write_stages,
)
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import CHECK_VIEW, CHECKPOINT, NeedsServer
from metacontroller.plan.core.snapshot import Phase, Snapshot
from metacontroller.plan.order import teardown
from metacontroller.plan.order.teardown import Teardown
from metacontroller.plan.patches.patches import plan_patches
from metacontroller.plan.rollouts import Rollout
from metacontroller.protocol.replies import Reply


def child_states(planner: ChildPlanner, rollout: Rollout) -> list[ChildState]:
    """The state of each watched child, for Ready. One with only a generateName is never the same twice."""
    behind = {each.identity: each for each in rollout.behind}
    states = [ChildState(each, planner.live(each), is_current=False) for each in behind.values()]
    for plan in rollout.plans:
        child = plan.desired
        if child.name and not plan.is_unwatched and child.identity not in behind:
            states.append(ChildState(child, planner.live(child), plan.is_at_rest))
    return states


def plan_sync(snapshot: Snapshot, replies: Sequence[Reply]) -> NeedsServer[Plan]:
    """Plan everything that the replies ask for, except what `plan_conclusion` adds once the outcome is known.

    There is one reply for each revision, the latest first. Raises HookFailed if a returned child is invalid,
    so that such a reply changes nothing.
    """
    if replies[0].skip_children:
        return _plan_skipping_children(snapshot, replies)
    # Once the finalizer is off, the garbage collector deletes the children of a terminating parent.
    is_last_sync = (
        snapshot.parent.terminating
        and _is_finalized(snapshot, replies)
        and not snapshot.controller.type.PARENT_FIRST
    )
    if not lifecycle.manages_children(snapshot.controller, snapshot.parent) or (
        is_last_sync and not teardown.is_used(snapshot)
    ):
        return _plan_parent(
            snapshot, replies, StatusInputs(replies[0].status, finalized=_is_finalized(snapshot, replies))
        )

    returned = []
    for reply in replies:
        # An older revision that skips its children has no opinion on them. If it held the whole sync back,
        # no edit of the parent could end that.
        returned.append((yield from read_returned(snapshot, () if reply.skip_children else reply.desired)))
    returned_namespaces = yield from namespaces.review(snapshot, returned[0].named.values())
    planner = ChildPlanner(snapshot, snapshot.cache.in_sync, returned_namespaces)
    rollout = yield from rollouts.plan_children(snapshot, planner, returned)
    # Most children of most syncs need nothing, and are not looked at again.
    active = [plan for plan in rollout.plans if not plan.is_idle]

    unwanted = unwanted_children(planner, returned, active)
    hidden = _kept_uids(snapshot, unwanted) if snapshot.phase is Phase.FINALIZING else frozenset()
    removal = teardown.plan_teardown(
        planner, active, [each for each in unwanted if each.obj.uid not in hidden], hidden
    )
    decisions = Decisions(
        returned=_returned_uids(planner, returned[0].named),
        hidden=snapshot.hidden | hidden,
        deferred=teardown.deferred_uids(snapshot, removal),
        replaced_secrets=_replaced_secrets(planner, returned[0].named, active),
        awaited=_awaited(planner, returned, rollout),
    )
    if is_last_sync and not decisions.deferred:
        return _plan_parent(snapshot, replies, StatusInputs(replies[0].status, finalized=True))

    in_use = [replies[position] for position in rollout.in_use]
    inputs = StatusInputs(
        status=in_use[0].status,
        updated=rollout.updated,
        children=child_states(planner, rollout) if snapshot.controller.type.ready_condition else (),
        finalized=_is_finalized(snapshot, in_use) and not decisions.deferred,
    )
    bookkeeping = Plan(
        stages=rollout.stages,
        problems=[problem for each in returned for problem in each.problems],
        # Retained children are hidden from the finalize hook instead of being deleted, so no watch event
        # follows. Sync again now, or a hook that waits for an empty list of children would never be called.
        pending=NEXT_STEP if hidden else frozenset(),
        resync=POLL if teardown.awaits_unwatched(active) else None,
        cache=ChildCache(
            known_children(snapshot.owner, returned), planner.knowledge(rollout.plans), rollout.outdated
        ),
        decisions=NO_DECISIONS if decisions == NO_DECISIONS else decisions,
    )
    return Plan.sum(
        [
            bookkeeping,
            _plan_parent(snapshot, in_use, inputs),
            *(plan.findings for plan in active),
            removal.plan,
            (yield from _plan_child_writes(planner, active, removal, decisions)),
            (yield from plan_patches(snapshot, replies[0].patches, returned_namespaces.refused)),
            abandoned.plan_warnings(snapshot),
        ]
    )


def plan_conclusion(snapshot: Snapshot, outcome: Outcome) -> Plan:
    """Plan the writes that depend on how the children's went: a composite's status, and our finalizer."""
    inputs = outcome.plan.status or StatusInputs()
    stages = []
    if not snapshot.controller.type.PARENT_FIRST:
        # The status is written after a failure too, since it may hold something that the hook cannot make
        # again.
        synced = status.synced_condition(snapshot, outcome)
        ready = status.ready_condition(snapshot, outcome)
        stages += status.status_stages(snapshot, inputs.status, inputs.updated, synced, ready)
    # A parent that is no longer selected gets no further sync, and no garbage collector finishes what this
    # sync has left undone. So it keeps our finalizer until everything is applied.
    if inputs.finalized and not snapshot.parent.terminating and is_applied(outcome.pending):
        stages.append(lifecycle.release_stage(snapshot.controller))
    return Plan(stages) if stages else NOTHING_TO_DO


def _is_finalized(snapshot: Snapshot, replies: Sequence[Reply]) -> bool:
    return snapshot.phase is Phase.FINALIZING and all(reply.finalized for reply in replies)


def _plan_parent(snapshot: Snapshot, replies: Sequence[Reply], inputs: StatusInputs) -> Plan:
    """Plan what the replies ask of the parent itself. The latest reply speaks for it."""
    stages = []
    if snapshot.controller.type.PARENT_FIRST:
        stages += status.status_stages(snapshot, inputs.status, inputs.updated)
    if edit := snapshot.controller.type.metadata_edit(replies[0]):
        stages.append(Stage([edit]))
    if inputs.finalized and snapshot.parent.terminating:
        stages.append(lifecycle.release_stage(snapshot.controller))
    delays = [delay for reply in replies if (delay := reply.resync_after_seconds) and delay > 0]
    resync = Resync(min(delays), Trigger.RESYNC_AFTER) if delays else None
    return Plan(stages, resync=resync, status=inputs, events=replies[0].events or ())


def _plan_skipping_children(snapshot: Snapshot, replies: Sequence[Reply]) -> Plan:
    # A rollout stays where it is, and so does the condition that says where that is.
    updated = condition_of(snapshot.parent.status(), "Updated") if snapshot.history else None
    inputs = StatusInputs(replies[0].status, updated, finalized=_is_finalized(snapshot, replies))
    return _plan_parent(snapshot, replies, inputs) + Plan(pending=frozenset({Pending.SKIPPED}))


def _kept_uids(snapshot: Snapshot, unwanted: Sequence[Deletion]) -> frozenset[str]:
    """The unwanted children that will never be deleted, and that a finalize hook must not wait for."""
    return frozenset(
        each.obj.uid
        for each in unwanted
        if (each.rule and each.rule.retained) or is_copy(snapshot.owner, each.obj)
    )


def _returned_uids(planner: ChildPlanner, wanted: Mapping[Identity, Desired]) -> frozenset[str]:
    """The UIDs of the existing claims and Secrets that this reply returns, or an earlier one has."""
    earlier = planner.snapshot.decisions.returned
    return frozenset(
        obj.uid
        for resource, objects in planner.snapshot.children.items()
        if resource.group_kind in deletion.MADE_BY_OTHERS
        for obj in objects
        if obj.uid in earlier or (resource.group_kind, obj.key) in wanted
    )


def _replaced_secrets(
    planner: ChildPlanner, wanted: Mapping[Identity, Desired], plans: Sequence[ChildPlan]
) -> tuple[CachedObject, ...]:
    """The Secrets that this sync replaces, and those of earlier syncs whose replacement is still missing."""
    replaced = {}
    for obj in planner.snapshot.decisions.replaced_secrets:
        identity = SECRETS.group_kind, obj.key
        _, present = planner.observed.get(identity, (None, None))
        if identity in wanted and (present is None or present.terminating):
            replaced[obj.key] = obj
    for plan in plans:
        if plan.deletion and plan.desired.identity[0] == SECRETS.group_kind:
            replaced[plan.desired.key] = plan.deletion.obj
    return tuple(replaced.values())


def _awaited(planner: ChildPlanner, returned: Sequence[Returned], rollout: Rollout) -> AwaitedStatus:
    is_rolling = bool(rollout.behind)
    if not (
        planner.snapshot.controller.type.ready_condition or any(each.has_dependencies for each in returned)
    ):
        return AwaitedStatus(is_rolling)
    judged = teardown.judged_by_hook(planner, rollout.plans)
    return AwaitedStatus(is_rolling, readiness=True, judged_by_hook=judged)


def _plan_child_writes(
    planner: ChildPlanner, plans: Sequence[ChildPlan], removal: Teardown, decisions: Decisions
) -> NeedsServer[Plan]:
    """Pass the deletions through the guards, and put those that are allowed in order with the other writes.

    Only deletionLimit is left for the executor to ask, since its answer depends on other parents.
    """
    snapshot = planner.snapshot
    wishes = [*removal.due, *(plan.deletion for plan in plans if plan.deletion)]
    yield CHECKPOINT
    due, objections = deletion.review(snapshot.owner, wishes, decisions.returned)
    later = deletion.review(snapshot.owner, removal.later, decisions.returned).allowed
    created = {plan.desired.resource for plan in plans if plan.writes}
    # This comes first: a reply must be held before its other writes can look like an explanation.
    allowed, judged = unexplained.judge(snapshot, due, later, created)
    if (due or later) and (stale := (yield from CHECK_VIEW.ask())):
        objections.append(stale)
        allowed = later = []
    ordered = yield from _in_order(planner, plans, allowed, later)
    return Plan.sum([Plan(problems=objections) if objections else NOTHING_TO_DO, judged, ordered])


def _in_order(
    planner: ChildPlanner,
    plans: Sequence[ChildPlan],
    allowed: Sequence[CheckedDeletion],
    later: Sequence[CheckedDeletion],
) -> NeedsServer[Plan]:
    """The stages for the children: deletions, then the other writes. One failure stops no other child."""
    snapshot = planner.snapshot
    # Under RecreateKeepPods, a Service must not select labels that no Pod has yet. So while a StatefulSet's
    # Pods cannot be relabelled, all other children wait.
    if stalled := [plan for plan in plans if _cannot_relabel_yet(plan, planner.live(plan.desired))]:
        return Plan(_write_stages(snapshot, stalled))
    replaced_sets = [each for each in allowed if each.deletion.cause is Cause.IMMUTABLE_KEEP_PODS]
    wished_sets = [
        plan for plan in plans if plan.deletion and plan.deletion.cause is Cause.IMMUTABLE_KEEP_PODS
    ]
    if len(replaced_sets) < len(wished_sets):
        return NOTHING_TO_DO

    stages = []
    if allowed or snapshot.controller.spec.deletion_limit:
        holds_all = any(each.counts for each in replaced_sets)
        stages.append(
            Stage([DeletionReservation(allowed, later)], Stops.PLAN if holds_all else Stops.NOTHING)
        )
    for replaced in replaced_sets:
        relabelling = yield from keep_pods.plan_relabelling(replaced)
        if isinstance(relabelling, Problem):
            return Plan(problems=[relabelling])
        purpose = keep_pods.purpose(replaced.deletion)
        # The StatefulSet is marked before any of its Pods is touched.
        by_kind = groupby(relabelling, key=lambda write: write.resource)
        stages += [Stage(list(writes), Stops.PLAN, purpose, at_once=True) for _, writes in by_kind]
    stages += deletion_stages(allowed)
    stages += _write_stages(snapshot, plans)
    return Plan(stages) if stages else NOTHING_TO_DO


def _cannot_relabel_yet(plan: ChildPlan, live: CachedObject | None) -> bool:
    """Whether a StatefulSet's Pods are to get new labels, but this sync neither replaces nor updates it."""
    if live is None or plan.is_at_rest or plan.in_sync or plan.deletion:
        return False
    # A StatefulSet that waits for another child must not hold that child's write back.
    if plan.waiting or any(write.fulfils for write in plan.writes):
        return False
    return keep_pods.needs_new_labels(plan.desired, live)


def _write_stages(snapshot: Snapshot, plans: Sequence[ChildPlan]) -> list[Stage]:
    writes = [write for plan in plans for write in plan.writes]
    guards = outside.guard_stages(snapshot, writes, Stops.STAGE)
    return [*guards, *write_stages(writes, may_retry=True)]
