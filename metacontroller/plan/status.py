"""Plans the parent's status, which tells how the rest of the sync went."""

from datetime import UTC, datetime

from metacontroller.model import names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.plan.outcome import Outcome
from metacontroller.plan.parent import StatusEdit, Synced
from metacontroller.plan.problems import Abort, joined
from metacontroller.plan.snapshot import Snapshot
from metacontroller.plan.spec import Spec
from metacontroller.plan.stages import NOTHING_TO_DO, Followup, Plan, Stage


def status_stages(
    seen: Snapshot, returned: Object | None, updated: Object | None, synced: Synced | None = None
) -> list[Stage]:
    """The stage that writes a reply's status and our conditions, if there is anything to write."""
    owned = seen.spec.type.owns_status(seen.owner.resource)
    if not owned and returned is None and not updated and not synced:
        return []
    return [Stage([StatusEdit(seen.parent, owned, returned, updated, synced)])]


def synced_condition(seen: Snapshot, outcome: Outcome) -> Synced | None:
    """The Synced condition once the children have been written, if the controller keeps one."""
    if not seen.spec.type.synced_condition:
        return None
    now = _timestamp(seen.now)
    unapplied = [each for each in outcome.problems if each.reason == "NamespaceTerminating"]
    if failures := outcome.failures or unapplied:
        only_conflicts = all(each.reason == "ChildConflict" for each in failures)
        reason = "ChildConflict" if only_conflicts else "ApplyFailed"
        return Synced(reason, joined(failures), now)
    if outcome.held:
        return Synced("DeletionsHeld", f"deletionLimit holds {', '.join(map(str, outcome.held))}", now)
    if outcome.conflict or outcome.followup.polling or outcome.followup.unfinished:
        return Synced("", "", now)
    return Synced("Synced", "every write succeeded", now)


def plan_paused(seen: Snapshot) -> Plan:
    """All that is written to a paused parent: that it is paused."""
    message = f"the parent is annotated {names.PAUSED}"
    plan = _plan_condition(seen.spec, seen.owner.resource, seen.parent, "Paused", message, seen.now)
    return plan._replace(followup=Followup(paused=True))


def plan_aborted(spec: Spec, resource: Resource, parent: CachedObject, abort: Abort, now: float) -> Plan:
    """All that is written once a sync has ended early: why it did."""
    reason = "HookFailed" if abort.by_hook else "ApplyFailed"
    return _plan_condition(spec, resource, parent, reason, abort.problem.message, now)


def _plan_condition(
    spec: Spec, resource: Resource, parent: CachedObject, reason: str, message: str, now: float
) -> Plan:
    if not spec.type.synced_condition:
        return NOTHING_TO_DO
    synced = Synced(reason, message, _timestamp(now), alone=True)
    edit = StatusEdit(parent, spec.type.owns_status(resource), synced=synced)
    return Plan([Stage([edit])])


def _timestamp(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
