"""Runs the daemon's own sync for one parent without writing, and describes the outcome."""

from metacontroller.kube.events import publishable
from metacontroller.model.errors import Origin
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject
from metacontroller.plan import diffs, lifecycle
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.parent_edits import KnownStatus
from metacontroller.plan.core.pending import Pending, Trigger
from metacontroller.plan.core.plan import Plan
from metacontroller.plan.core.snapshot import Phase
from metacontroller.plan.core.writes import Write
from metacontroller.runtime import redaction
from metacontroller.sync import events
from metacontroller.sync.context import SyncContext
from metacontroller.sync.memo import Memo
from metacontroller.sync.parent_state import ParentState
from metacontroller.sync.sync import sync
from metacontroller.sync.writer import DryRunWriter


async def preview(context: SyncContext, ref: ParentRef, proposed: CachedObject | None = None) -> Outcome:
    """Preview a sync of one parent. If `proposed` is given, it replaces the stored parent."""
    outcome = await _dry_run_sync(context, ref, proposed)
    adoptions = [result for result in outcome.results if result.write and result.write.action == "adopt"]
    if adoptions and not outcome.abort:
        # Only the sync after an adoption decides how to update the adopted object, and it may recreate it.
        # Preview that sync too.
        outcome = await _dry_run_sync(context, ref, proposed)
        outcome = outcome._replace(results=(*adoptions, *outcome.results))
    return outcome


def describe(outcome: Outcome) -> Object:
    """An outcome as `plan -o json` prints it. Call it in the redaction scope of its sync."""
    errors = [problem.message for problem in outcome.failures]
    if outcome.plan.conflict:
        errors.append(f"{outcome.plan.conflict}; run the preview again")
    warnings = [problem.message for problem in dict.fromkeys(outcome.plan.problems) if not problem.failing]
    if Pending.SKIPPED in outcome.pending:
        warnings.append("the hook answered skipChildren, so no child would be written")
    if outcome.is_unexplained:
        warnings.append(f"{outcome.why_held}, so the daemon would wait for an approval")
    writes = [_describe_write(result.write, result.stored) for result in outcome.results if result.write]
    return {
        "writes": redaction.redact_fields(writes),
        "waiting": redaction.redact_fields([events.describe_wait(wait) for wait in outcome.plan.waits]),
        "paused": Pending.PAUSED in outcome.pending,
        "finalized": Pending.FINALIZATION in outcome.pending,
        "held": [str(deletion) for deletion in outcome.plan.held],
        "errors": [publishable(message) for message in errors],
        "hookUnreachable": any(problem.origin is Origin.UNREACHABLE_HOOK for problem in outcome.failures),
        "warnings": [publishable(message) for message in warnings],
    }


def _describe_write(planned: Write, stored: CachedObject | None) -> Object:
    write = diffs.as_stored(planned, stored)
    return events.describe_write(write, diff=True) | {"changesSecretData": diffs.changes_secret_data(write)}


async def _dry_run_sync(context: SyncContext, ref: ParentRef, proposed: CachedObject | None) -> Outcome:
    parent = await context.caches.current_parent(ref)
    if proposed:
        context.caches.parents[ref.resource].cache.assume(proposed)
        parent = proposed
    if parent is None:
        return Outcome()
    phase = lifecycle.phase_of(context.controller, ref.resource, parent, orphaning=False)
    if phase is Phase.FINALIZING and not parent.terminating:
        # Do not call the finalize hook for a parent that is not being deleted. That hook may have real side
        # effects, such as dropping an external database.
        return Outcome(Plan(pending=frozenset({Pending.FINALIZATION})))
    # A parent that exists only in a file cannot have a dry run of its status. A dummy KnownStatus makes the
    # sync skip that dry run.
    memo = Memo(None if parent.version else KnownStatus(sent=0, stored=0))
    writer = DryRunWriter(context, ref, context.cluster.client)
    return await sync(context, writer, parent, ParentState(parent.uid, memo), (Trigger.PREVIEW,))
