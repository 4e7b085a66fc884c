"""One sync of one parent: observe, claim, call the hook, plan, execute, record."""

from collections.abc import Sequence
from contextlib import suppress

from metacontroller.model.errors import Conflict, Error, SyncError
from metacontroller.model.objects import CachedObject
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.pending import Trigger
from metacontroller.plan.core.plan import Plan
from metacontroller.plan.core.problems import Abort
from metacontroller.plan.lifecycle import after_claims, plan_claims
from metacontroller.plan.retries import plan_retries
from metacontroller.plan.status import plan_aborted
from metacontroller.plan.sync import plan_conclusion, plan_sync
from metacontroller.sync.context import SyncContext
from metacontroller.sync.execute import Executor
from metacontroller.sync.hooks import call_hooks, decode_replies
from metacontroller.sync.parent import SyncedParent
from metacontroller.sync.parent_state import ParentState
from metacontroller.sync.reader import Reader
from metacontroller.sync.related import with_related
from metacontroller.sync.snapshots import take_snapshot, with_history
from metacontroller.sync.writer import Writer


async def _sync(
    context: SyncContext,
    reader: Reader,
    executor: Executor,
    parent: CachedObject,
    state: ParentState,
    triggers: Sequence[Trigger],
) -> Outcome:
    memo = state.memo
    epoch = memo.epoch

    # Observe, and claim what is ours.
    snapshot = await take_snapshot(context, reader, parent, state)
    claims = await reader.answer(plan_claims(snapshot))
    outcome = await executor.execute(claims)
    if not snapshot.phase.hook or outcome.parent_gone:
        return outcome
    snapshot = with_history(after_claims(snapshot, outcome), memo)
    snapshot = await with_related(context, reader, snapshot, memo)

    assert snapshot.phase.hook
    with context.hooks[snapshot.phase.hook].reserve() as reservation:
        # Call the hook. If it gives the same reply as before for the same objects, there is nothing to plan.
        raw = await call_hooks(context, reader.ref, snapshot, reservation, triggers)
        fingerprint = epoch, raw.fingerprint
        if repeated := memo.repeated_plan(fingerprint):
            return outcome.adding(repeated)
        replies = await decode_replies(context, reader, snapshot, raw)

        # Plan and execute: the children, a second try for refused writes, and the status that tells of both.
        plan = await reader.answer(plan_sync(snapshot, replies))
        outcome = await executor.execute(plan)
        if outcome.refusals:
            outcome = await executor.execute(await reader.answer(plan_retries(snapshot, plan, outcome)))
        outcome = await executor.execute(plan_conclusion(snapshot, outcome))

    reader.drop_old_dependencies()
    memo.keep_if_no_op(fingerprint, outcome)
    return outcome


async def sync(
    context: SyncContext,
    writer: Writer,
    parent: CachedObject,
    state: ParentState,
    triggers: Sequence[Trigger],
) -> Outcome:
    """Sync a parent once, and return the outcome for the caller to report. Expected failures are in it."""
    context = context.for_parent(parent)
    reader = Reader(context, writer.ref, writer.children)
    synced = SyncedParent(context, writer, parent, state.memo.known_status, gone=parent is state.escaped)
    executor = Executor(context, writer, synced)
    try:
        outcome = await _sync(context, reader, executor, parent, state, triggers)
    except Conflict as conflict:
        outcome = executor.outcome.adding(Plan(conflict=str(conflict)))
    except RecursionError:
        too_deep = SyncError("the parent or one of its children nests too deeply to be processed")
        outcome = executor.outcome._replace(abort=Abort.of(too_deep))
    except Error as error:
        outcome = await _abort(context, writer.ref, executor, parent, Abort.of(error))
    state.keep(outcome, server_side=context.controller.server_side)
    if reader.warnings:
        return outcome._replace(plan=Plan(problems=reader.warnings) + outcome.plan)
    return outcome


async def _abort(
    context: SyncContext, ref: ParentRef, executor: Executor, parent: CachedObject, abort: Abort
) -> Outcome:
    """Say on the parent why its sync ended early, if it has a condition of ours."""
    before = executor.outcome
    # The error that matters is reported either way.
    with suppress(Error):
        await executor.execute(
            plan_aborted(context.controller, ref.resource, parent, abort, context.clock.unix_time())
        )
    outcome = executor.outcome._replace(abort=abort)
    # That write must not bring the next sync forward, unless it took someone else's change along.
    for result in outcome.results[len(before.results) :]:
        current = context.caches.parent(ref)
        if result.write and result.write.before and result.stored and before.parent and current:
            undisturbed = result.write.before.version == before.parent.version
            return outcome._replace(
                only_own_change=undisturbed and current.content_version == result.stored.content_version
            )
    return outcome
