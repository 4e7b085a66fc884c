"""Plans what the hook's replies ask for, and puts those writes in order."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from metacontroller.model.objects import SECRETS, CachedObject
from metacontroller.model.status import condition_of
from metacontroller.plan import lifecycle, status, write_order
from metacontroller.plan.apply import children
from metacontroller.plan.apply.children import ChildPlan, ChildPlanner
from metacontroller.plan.apply.comparison import InSync
from metacontroller.plan.apply.returned import Returned, known_children, read_returned
from metacontroller.plan.findings import Conclusion, Followup
from metacontroller.plan.learnt import Learnt
from metacontroller.plan.order import ordering
from metacontroller.plan.order.teardown import Teardown
from metacontroller.plan.outcome import Outcome
from metacontroller.plan.ownership import abandoned, deletion, namespaces, outside, unexplained
from metacontroller.plan.ownership.deletion import Admission, Cause, CheckedDeletion, Deletion
from metacontroller.plan.ownership.unexplained import Judgement
from metacontroller.plan.patches.patches import Patching, plan_patches
from metacontroller.plan.problems import Problem
from metacontroller.plan.questions import CHECK_VIEW, CHECKPOINT, NeedsServer
from metacontroller.plan.rollout import keep_pods, rolling
from metacontroller.plan.rollout.rolling import Rollout
from metacontroller.plan.snapshot import Phase, Snapshot
from metacontroller.plan.stages import Plan, Stage, Stops
from metacontroller.plan.wakes import AwaitedStatus
from metacontroller.protocol.replies import Reply


class _Children(NamedTuple):
    """What has been decided about a parent's children, before it is put in order."""

    planner: ChildPlanner
    returned: Sequence[Returned]
    """For each revision."""
    rollout: Rollout
    active: Sequence[ChildPlan]
    """Most children of most syncs need nothing. These are the plans of the others."""
    removal: Teardown
    hidden: frozenset[str]
    """The UIDs of the retained children that this finalize reply leaves out."""
    in_sync: Mapping[str, InSync]

    def problems(self) -> list[Problem]:
        return [
            *(problem for each in self.returned for problem in each.problems),
            *(each.problem for each in self.active if each.problem),
            *self.removal.problems,
        ]


def plan_sync(seen: Snapshot, replies: Sequence[Reply]) -> NeedsServer[Plan]:
    """Everything that the replies ask for, but for what `plan_conclusion` adds once the outcome is known.

    There is a reply for each revision, the latest first. Raises HookFailed if a returned child is unfit, so
    that such a reply changes nothing.
    """
    if replies[0].skip_children:
        return _plan_parent_alone(seen, replies, skipped=True)
    # Once the finalizer is off, the garbage collector has the children of a terminating parent.
    is_last_sync = (
        seen.parent.terminating and _is_finalized(seen, replies) and not seen.spec.type.PARENT_FIRST
    )
    if not lifecycle.manages_children(seen.spec, seen.parent) or (
        is_last_sync and not ordering.is_used(seen)
    ):
        return _plan_parent_alone(seen, replies)

    decided = yield from _decide_children(seen, replies)
    if is_last_sync and not decided.removal.deferred:
        return _plan_parent_alone(seen, replies)
    judgement, later, objections = yield from _judge_deletions(seen, decided)
    child_stages, refusals = yield from _child_stages(seen, decided, judgement.allowed, later)
    patching = yield from plan_patches(seen, replies[0].patches, decided.planner.namespaces.refused)

    in_use = [replies[position] for position in decided.rollout.in_use]
    conclusion = _conclusion(seen, in_use, decided, patching)
    parent_stages = _parent_stages(seen, replies[0], conclusion)
    return Plan(
        stages=[*decided.rollout.stages, *parent_stages, *child_stages, *patching.stages],
        problems=[*decided.problems(), *objections, *refusals, *patching.problems, *abandoned.problems(seen)],
        conflict=next((each.conflict for each in decided.active if each.conflict), patching.conflict),
        conclusion=conclusion,
        followup=_followup_with_children(in_use, decided, patching)._replace(baseline=judgement.baseline),
        learnt=_learnt(seen, decided, patching),
        held=judgement.held,
    )


def plan_conclusion(seen: Snapshot, outcome: Outcome) -> Plan:
    """The writes that depend on how the children's went: a composite's status, and letting a parent go."""
    conclusion = outcome.conclusion
    stages = []
    if not seen.spec.type.PARENT_FIRST:
        # Also after a failure: the status may hold something that the hook cannot make again.
        synced = status.synced_condition(seen, outcome)
        ready = status.ready_condition(seen, outcome)
        stages += status.status_stages(seen, conclusion.status, conclusion.updated, synced, ready)
    # A parent that opts out gets no further sync, and no garbage collector, to finish what this one left.
    if conclusion.finalized and not seen.parent.terminating and outcome.is_complete:
        stages.append(lifecycle.release_stage(seen.spec))
    return Plan(stages)


def _decide_children(seen: Snapshot, replies: Sequence[Reply]) -> NeedsServer[_Children]:
    returned = []
    for reply in replies:
        # An older revision that cannot decide has no opinion. If it held all back, no edit could end that.
        bodies = () if reply.skip_children else reply.desired
        returned.append((yield from read_returned(seen, bodies)))
    returned_namespaces = yield from namespaces.review(seen, returned[0].named.values())
    planner = ChildPlanner(seen, seen.learnt.in_sync, returned_namespaces)
    rollout = yield from rolling.plan_children(seen, planner, returned)
    active = [each for each in rollout.plans if not each.is_idle]

    unwanted = children.unwanted(planner, returned, active)
    hidden = _retained_uids(unwanted) if seen.phase is Phase.FINALIZING else frozenset()
    unwanted = [each for each in unwanted if each.obj.uid not in hidden]
    removal = ordering.plan_teardown(planner, active, unwanted, hidden)
    return _Children(planner, returned, rollout, active, removal, hidden, planner.knowledge(rollout.plans))


def _conclusion(
    seen: Snapshot, in_use: Sequence[Reply], decided: _Children, patching: Patching
) -> Conclusion:
    keeps_ready = seen.spec.type.ready_condition
    return Conclusion(
        status=in_use[0].status,
        updated=decided.rollout.updated,
        children=ordering.child_states(decided.planner, decided.rollout) if keeps_ready else (),
        unfinished=any(each.unfinished for each in decided.active) or patching.resync_now is not None,
        finalized=_is_finalized(seen, in_use) and not decided.removal.deferred,
    )


def _followup_with_children(in_use: Sequence[Reply], decided: _Children, patching: Patching) -> Followup:
    active = decided.active
    return _followup(in_use)._replace(
        waiting=(*(each.waiting for each in active if each.waiting), *decided.removal.waiting),
        polling=any(each.polling for each in active) or ordering.awaits_unwatched(active),
        unwatched=any(each.unwatched for each in active),
        # Or a hook that waits for its children to go would wait for ever.
        resync_now="retained children hidden" if decided.hidden else patching.resync_now,
    )


def _learnt(seen: Snapshot, decided: _Children, patching: Patching) -> Learnt:
    return Learnt(
        children=known_children(seen.owner, decided.returned),
        in_sync=decided.in_sync,
        outdated=decided.rollout.outdated,
        patches=patching.known or {},
        hidden=seen.hidden | decided.hidden,
        deferred=decided.removal.deferred,
        awaited=_awaited(seen, decided),
        replaced_secrets=_replaced_secrets(seen, decided),
    )


def _replaced_secrets(seen: Snapshot, decided: _Children) -> tuple[CachedObject, ...]:
    """The Secrets that this sync replaces, and those of earlier syncs whose replacement is still missing."""
    replaced = {}
    for obj in seen.learnt.replaced_secrets:
        identity = SECRETS.group_kind, obj.key
        _, present = decided.planner.observed.get(identity, (None, None))
        if identity in decided.returned[0].named and (present is None or present.terminating):
            replaced[obj.key] = obj
    for plan in decided.active:
        if plan.deletion and plan.desired.identity[0] == SECRETS.group_kind:
            replaced[plan.desired.key] = plan.deletion.obj
    return tuple(replaced.values())


def _awaited(seen: Snapshot, decided: _Children) -> AwaitedStatus:
    is_rolling = bool(decided.rollout.behind)
    if not (seen.spec.type.ready_condition or any(each.has_dependencies for each in decided.returned)):
        return AwaitedStatus(is_rolling)
    judged = ordering.judged_by_hook(decided.planner, decided.rollout.plans)
    return AwaitedStatus(is_rolling, readiness=True, judged_by_hook=judged)


def _plan_parent_alone(seen: Snapshot, replies: Sequence[Reply], *, skipped: bool = False) -> Plan:
    """It has no `Learnt`, so what earlier syncs found out about the children stands."""
    updated = None
    if skipped and seen.history:
        # The rollout stands where it is, and so does the condition that says where that is.
        updated = condition_of(seen.parent.decode().get("status"), "Updated")
    conclusion = Conclusion(replies[0].status, updated, finalized=_is_finalized(seen, replies))
    followup = _followup(replies)._replace(skipped=skipped)
    return Plan(_parent_stages(seen, replies[0], conclusion), conclusion=conclusion, followup=followup)


def _is_finalized(seen: Snapshot, replies: Sequence[Reply]) -> bool:
    return seen.phase is Phase.FINALIZING and all(reply.finalized for reply in replies)


def _followup(replies: Sequence[Reply]) -> Followup:
    delays = [reply.resync_after_seconds or 0 for reply in replies]
    return Followup(
        events=replies[0].events or (),
        resync_after=min((delay for delay in delays if delay > 0), default=None),
    )


def _retained_uids(unwanted: Sequence[Deletion]) -> frozenset[str]:
    return frozenset(each.obj.uid for each in unwanted if each.rule and each.rule.retained)


def _parent_stages(seen: Snapshot, reply: Reply, conclusion: Conclusion) -> list[Stage]:
    """The writes to the parent that come before those to its children."""
    stages = []
    if seen.spec.type.PARENT_FIRST:
        stages += status.status_stages(seen, conclusion.status, conclusion.updated)
    if edit := seen.spec.type.metadata_edit(reply):
        stages.append(Stage([edit]))
    if conclusion.finalized and seen.parent.terminating:
        stages.append(lifecycle.release_stage(seen.spec))
    return stages


def _judge_deletions(
    seen: Snapshot, decided: _Children
) -> NeedsServer[tuple[Judgement, Sequence[CheckedDeletion], list[Problem]]]:
    """Pass the reply's deletions through every guard but deletionLimit, which the executor asks.

    Also returns the deletions that wait for their dependents, and the reasons against those that are refused.
    """
    wishes = [*decided.removal.due, *(each.deletion for each in decided.active if each.deletion)]
    yield CHECKPOINT
    due, problems = deletion.review(seen.owner, wishes, decided.in_sync)
    later = deletion.review(seen.owner, decided.removal.later, decided.in_sync).allowed
    if (due or later) and (stale := (yield CHECK_VIEW)):
        return Judgement(()), (), [*problems, stale]
    created = {each.desired.resource for each in decided.active if each.writes}
    return unexplained.judge(seen, due, later, created), later, problems


def _child_stages(
    seen: Snapshot, decided: _Children, allowed: Sequence[CheckedDeletion], later: Sequence[CheckedDeletion]
) -> NeedsServer[tuple[list[Stage], list[Problem]]]:
    """Deletions first, then the other writes. One child's failure does not stop the others."""
    plans = decided.active
    # A Service must not select labels that no Pod has yet, so all else waits for the Pods to be relabelled.
    if stalled := [each for each in plans if _cannot_relabel_yet(each, decided.planner.live(each.desired))]:
        return _write_stages(seen, stalled), []

    stages = []
    wishes = [each.deletion for each in plans if each.deletion]
    replaced_sets = [each for each in allowed if each.deletion.cause is Cause.IMMUTABLE_KEEP_PODS]
    # A set whose deletion is refused gets no new labels either.
    if len(replaced_sets) < sum(each.cause is Cause.IMMUTABLE_KEEP_PODS for each in wishes):
        return [], []
    if allowed or seen.spec.type.spec.deletion_limit:
        holds_all = any(each.counts for each in replaced_sets)
        stages.append(Stage([Admission(allowed, later)], Stops.PLAN if holds_all else Stops.NOTHING))
    for each in replaced_sets:
        relabelling = yield from keep_pods.plan_relabelling(each)
        if isinstance(relabelling, Problem):
            return [], [relabelling]
        purpose = keep_pods.purpose(each.deletion)
        # The set is marked before any of its Pods is touched.
        by_kind = groupby(relabelling, key=lambda write: write.resource)
        stages += [Stage(list(writes), Stops.PLAN, purpose, at_once=True) for _, writes in by_kind]

    stages += write_order.deletion_stages(allowed)
    stages += _write_stages(seen, plans)
    return stages, []


def _cannot_relabel_yet(plan: ChildPlan, live: CachedObject | None) -> bool:
    """Whether a set's Pods are to get new labels, but this sync will neither replace nor update it."""
    if live is None or plan.is_at_rest or plan.in_sync or plan.deletion:
        return False
    # What it waits for may be one of the writes that would be held.
    if plan.waiting or any(write.fulfils for write in plan.writes):
        return False
    return keep_pods.needs_new_labels(plan.desired, live)


def _write_stages(seen: Snapshot, plans: Sequence[ChildPlan]) -> list[Stage]:
    writes = [write for plan in plans for write in plan.writes]
    guards = outside.guard_stages(seen, writes, Stops.STAGE)
    return [*guards, *write_order.write_stages(writes, may_retry=True)]
