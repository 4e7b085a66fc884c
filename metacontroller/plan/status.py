"""Plans the parent's status, which tells how the rest of the sync went.

Sums up the readiness of a parent's children, for its Ready condition.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from metacontroller.model import names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.model.reports import Reason
from metacontroller.model.status import format_time
from metacontroller.plan import shared_status
from metacontroller.plan.core.controller import ResolvedController
from metacontroller.plan.core.desired import Identity
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.parent_edits import Condition, MetadataEdit, StatusEdit
from metacontroller.plan.core.pending import Pending, is_synced
from metacontroller.plan.core.plan import NOTHING_TO_DO, ChildState, Plan, Stage, Stops
from metacontroller.plan.core.problems import Abort, joined
from metacontroller.plan.core.readiness import OUTDATED, Health, Readiness, not_ready, readiness_of
from metacontroller.plan.core.snapshot import Snapshot
from metacontroller.plan.order import waiting


def status_stages(
    snapshot: Snapshot,
    returned: Object | None,
    updated: Object | None,
    synced: Condition | None = None,
    ready: Condition | None = None,
) -> list[Stage]:
    """The stage that writes a reply's status and our conditions, if there is anything to write."""
    owned = snapshot.controller.type.owns_status(snapshot.owner.resource)
    if not owned and returned is None and not (updated or synced or ready):
        return []
    edit = StatusEdit(snapshot.parent, owned, returned, updated, synced, ready)
    if returned is None or snapshot.controller.type.status_manager is None:
        return [Stage([edit])]
    return _shared_status_stages(snapshot, edit, snapshot.controller.type.status_manager)


def _shared_status_stages(snapshot: Snapshot, edit: StatusEdit, manager: str) -> list[Stage]:
    """The stages for a status that others write too. The inventory says which conditions are ours."""
    assert edit.returned is not None
    place = snapshot.controller.type.inventory
    recorded = place.read_leniently(snapshot.parent).conditions
    merged = shared_status.merge(snapshot.parent.decode(), edit.returned, manager, recorded)
    stages = [Stage([edit._replace(returned=merged.status, field_manager=manager)])]
    # The server keeps track of each condition of a built-in kind.
    if merged.conditions != recorded and not snapshot.owner.resource.built_in:
        record = MetadataEdit(
            "to record which conditions it sets", annotate=place.setting(conditions=merged.conditions)
        )
        stages.insert(0, Stage([record], Stops.NOTHING))
    return stages


def synced_condition(snapshot: Snapshot, outcome: Outcome) -> Condition | None:
    """The Synced condition once the children have been written, if the controller keeps one."""
    if not snapshot.controller.type.synced_condition:
        return None
    now = format_time(snapshot.now)
    if unapplied := _why_unapplied(outcome):
        return Condition(*unapplied, now)
    if outcome.plan.waits:
        return Condition("Waiting", waiting.summary(outcome.plan.waits), now)
    if outdated := [each.message for each in outcome.plan.problems if each.reason == Reason.CHILD_OUTDATED]:
        return Condition("ChildOutdated", waiting.listed(outdated), now)
    if not is_synced(outcome.pending):
        return Condition("", "", now)
    return Condition("Synced", "every write succeeded", now)


def ready_condition(snapshot: Snapshot, outcome: Outcome) -> Condition | None:
    """The Ready condition once the children have been written, if the controller keeps one."""
    if not snapshot.controller.type.ready_condition:
        return None
    now = format_time(snapshot.now)
    written = {
        result.write.fulfils.identity: result.stored
        for result in outcome.results
        if result.write and result.write.fulfils and result.stored
    }
    unready = unready_children(outcome.plan.status.children if outcome.plan.status else (), written)
    if unready.failed:
        return Condition("ChildFailed", waiting.listed(unready.failed), now)
    if unapplied := _why_unapplied(outcome):
        return Condition("NotSynced", unapplied[1], now)
    if unready.others:
        return Condition("ChildrenNotReady", waiting.listed(unready.others), now)
    if snapshot.parent.terminating:
        return Condition("NotSynced", "the parent is being deleted", now)
    return Condition("ChildrenReady", "every child is ready", now)


def _why_unapplied(outcome: Outcome) -> tuple[str, str] | None:
    """The reason and message of what has kept the reply from being applied, but for dependencies."""
    unapplied = [each for each in outcome.plan.problems if each.reason == Reason.NAMESPACE_TERMINATING]
    if failures := outcome.failures or unapplied:
        reasons = {each.reason for each in failures}
        is_named = reasons in ({Reason.CHILD_CONFLICT}, {Reason.DEPENDENCY_FAILED})
        return reasons.pop().value if is_named else "ApplyFailed", joined(failures)
    if outcome.plan.held:
        return "DeletionsHeld", outcome.why_held
    if Pending.SKIPPED in outcome.pending:
        return "Waiting", waiting.SKIPPED
    return None


def plan_paused(snapshot: Snapshot) -> Plan:
    """All that is written to a paused parent: that it is paused."""
    message = f"the parent is annotated {names.PAUSED}"
    plan = _plan_condition(
        snapshot.controller, snapshot.owner.resource, snapshot.parent, "Paused", message, snapshot.now
    )
    return plan + Plan(pending=frozenset({Pending.PAUSED}))


def plan_aborted(
    controller: ResolvedController, resource: Resource, parent: CachedObject, abort: Abort, now: float
) -> Plan:
    """All that is written once a sync has ended early: why it did."""
    reason = "HookFailed" if abort.by_hook else "ApplyFailed"
    return _plan_condition(controller, resource, parent, reason, abort.problem.message, now)


def _plan_condition(
    controller: ResolvedController,
    resource: Resource,
    parent: CachedObject,
    reason: str,
    message: str,
    now: float,
) -> Plan:
    if not controller.type.synced_condition and not controller.type.ready_condition:
        return NOTHING_TO_DO
    condition = Condition(reason, message, format_time(now), alone=True)
    edit = StatusEdit(
        parent,
        controller.type.owns_status(resource),
        synced=condition if controller.type.synced_condition else None,
        ready=condition._replace(reason="NotSynced") if controller.type.ready_condition else None,
    )
    return Plan([Stage([edit])])


class Unready(NamedTuple):
    """Sentences about the children that are not ready."""

    failed: list[str]
    others: list[str]


def unready_children(states: Iterable[ChildState], written: Mapping[Identity, CachedObject]) -> Unready:
    """Which children are not ready. `written` has the server's answer for those that this sync completed."""
    failed = []
    existing: list[str] = []
    missing: list[str] = []
    for state in states:
        if answer := written.get(state.desired.identity):
            state = ChildState(state.desired, answer, is_current=True)
        readiness = _readiness(state)
        if readiness.is_ready:
            continue
        sentence = f"{state.desired} {readiness.why}"
        if readiness.health is Health.FAILED:
            failed.append(sentence)
        else:
            (existing if state.is_current else missing).append(sentence)
    # Those that are as desired come first, since the rest may only be waiting for them.
    return Unready(failed, [*existing, *missing])


def _readiness(state: ChildState) -> Readiness:
    if state.live is None:
        return not_ready("does not exist yet")
    if not state.is_current and not state.live.terminating:
        return OUTDATED
    return readiness_of(state.desired.resource, state.live, state.desired.verdict)
