"""Runs one sync of one parent.

The functions in `plan` make every decision, and do no I/O. This module alternates between them and the code
that reads, calls hooks and writes. `_sync` has the steps:

1. Observe. Read the parent's children from the caches into a `Snapshot` (sync/snapshots.py).
2. Claim. Add or remove our finalizers, and adopt or release children. This comes before the hook call, so
   that the hook sees the children that the parent really owns. The sync ends here if the parent's phase has
   no hook, as when it is paused, or if removing a finalizer has let the parent go.
3. Add the revisions of a rolling update and the related objects to the snapshot. The latter may take a call
   of the customize hook (sync/related.py).
4. Call the sync or finalize hook, once for each revision (sync/hooks.py). If the objects and the replies are
   those of an earlier sync that had nothing to do, the sync ends without decoding the replies (sync/memo.py).
5. Plan the writes to the children, and execute them (sync/execute.py). Planning may need reads and dry runs,
   which sync/reader.py makes.
6. If the server refused some writes, plan and execute a second attempt.
7. Plan and execute the conclusion: the edits to the parent that depend on how those writes went, such as its
   status.

If an error ends the sync after the hook has answered, the reply's status and annotations are stored all the
same, or else at the start of the next sync (plan/unsaved.py).

`sync` returns an `Outcome` even if a step raises an expected error, and the outcome includes the writes made
until then. A `Conflict` means that an object changed during the sync, which is then repeated. Any other
`Error` aborts the sync, and is written to the parent's status if we keep a condition there.

A sync neither records Events nor schedules the next sync. controller/workers.py does both from the outcome.
`metacontroller plan` runs the same function with a `DryRunWriter`.
"""

from asyncio import CancelledError
from collections.abc import Callable, Sequence
from contextlib import suppress

from metacontroller.model.errors import Conflict, Error, SyncError
from metacontroller.model.objects import CachedObject
from metacontroller.plan import unsaved
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.pending import Pending, Trigger
from metacontroller.plan.core.plan import Plan
from metacontroller.plan.core.problems import Abort
from metacontroller.plan.core.snapshot import Phase, Snapshot
from metacontroller.plan.lifecycle import after_claims, plan_claims
from metacontroller.plan.retries import plan_retries
from metacontroller.plan.status import plan_aborted
from metacontroller.plan.sync import plan_conclusion, plan_sync
from metacontroller.protocol.replies import Reply
from metacontroller.runtime import pacing
from metacontroller.sync.context import SyncContext
from metacontroller.sync.execute import Executor, Turn
from metacontroller.sync.hooks import call_hooks, decode_parent_fields, decode_replies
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

    # Observe the children, then update our finalizers and adopt or release children.
    snapshot = await take_snapshot(context, reader, parent, state)
    if snapshot.phase is Phase.CLEANING_UP and parent.terminating:
        reader.identities.begin_cleanup()
    claims = await reader.answer(plan_claims(snapshot))
    outcome = await executor.execute(claims)
    if not snapshot.phase.hook or outcome.parent_gone:
        return outcome
    snapshot = with_history(after_claims(snapshot, outcome), memo)
    snapshot = await with_related(context, reader, snapshot, memo)
    assert snapshot.phase.hook

    with context.hooks[snapshot.phase.hook].reserve() as reservation:
        # Call the hook. If the last sync had nothing to do for the same objects and the same reply, there is
        # nothing to plan.
        raw = await call_hooks(context, reader.ref, snapshot, reservation, triggers)
        fingerprint = epoch, raw.fingerprint
        if not raw.failure and (repeated := memo.repeated_plan(fingerprint, snapshot.parent)):
            await pacing.next_step()
            return outcome.adding(repeated)
        replies: Sequence[Reply] = ()
        try:
            # From here on, every wait must be inside this block, or a cancellation would lose the reply.
            await pacing.next_step()
            replies = await decode_replies(context, reader, snapshot, raw)
            outcome = await _apply(reader, executor, snapshot, replies)
        except (Exception, CancelledError) as error:
            if raw.failure or unsaved.survives(context.controller.spec, error):
                reply = replies[0] if replies else await decode_parent_fields(context, reader, raw)
                state.keep_unsaved(unsaved.left_by(snapshot, reply) if reply else None)
            # If it is the status that has just failed, another try can wait for the next sync. After a
            # cancellation, the runner calls `store_unsaved`.
            if executor.may_write_status and not isinstance(error, CancelledError):
                with suppress(Error):
                    await _store_unsaved(context, executor, state)
            raise

    reader.drop_old_dependencies()
    memo.keep_if_settled(fingerprint, outcome.settled_parent(snapshot.parent), outcome.plan)
    return outcome


async def _apply(reader: Reader, executor: Executor, snapshot: Snapshot, replies: Sequence[Reply]) -> Outcome:
    """Write the children, retry the refused writes, and then report the result in the parent's status."""
    await pacing.next_step()
    executor.check_parent_stays()
    plan = await reader.answer(plan_sync(snapshot, replies))
    outcome = await executor.execute(plan)
    if outcome.refusals:
        outcome = await executor.execute(await reader.answer(plan_retries(snapshot, plan, outcome)))
    return await executor.execute(plan_conclusion(snapshot, outcome))


async def _store_unsaved(context: SyncContext, executor: Executor, state: ParentState) -> CachedObject:
    """Store what an earlier reply has left, and return the parent. Raises if the hook must wait for that."""
    obstacle = None
    for stage in state.unsaved.stages if state.unsaved else ():
        assert state.unsaved
        try:
            await executor.execute(Plan([stage]))
        except Error as error:
            if state.unsaved.holds_up(error, context.controller.spec, executor.parent):
                obstacle = error
    if obstacle:
        raise obstacle
    state.keep_unsaved(None)
    return executor.parent


async def store_unsaved(
    context: SyncContext, writer: Writer, parent: CachedObject, state: ParentState
) -> None:
    """Store what an earlier reply has left, and call no hook. Raises if that fails."""
    context = context.for_parent(parent)
    synced = SyncedParent(context, writer, parent, state.memo.known_status, gone=False)
    await _store_unsaved(context, Executor(context, writer, synced, Turn()), state)


async def sync(
    context: SyncContext,
    writer: Writer,
    parent: CachedObject,
    state: ParentState,
    triggers: Sequence[Trigger],
    others_wait: Callable[[], bool] = lambda: False,
) -> Outcome:
    """Sync a parent once, and return the outcome. Expected errors are part of it, and are not raised.

    A long sync ends early, to go on in a later turn, if `others_wait` says that its worker is needed.
    """
    context = context.for_parent(parent)
    reader = Reader(context, writer.ref, writer.identities)
    synced = SyncedParent(context, writer, parent, state.memo.known_status, gone=parent is state.escaped)
    executor = Executor(context, writer, synced, Turn(others_wait, state.timers.unfinished))
    try:
        if state.unsaved:
            parent = await _store_unsaved(context, executor, state)
        outcome = await _sync(context, reader, executor, parent, state, triggers)
    except Conflict as conflict:
        outcome = executor.outcome.adding(Plan(conflict=str(conflict)))
    except RecursionError:
        too_deep = SyncError("the parent or one of its children nests too deeply to be processed")
        outcome = executor.outcome._replace(abort=Abort.of(too_deep))
    except Error as error:
        outcome = await _abort(context, writer.ref, executor, parent, Abort.of(error))
    if Pending.FAILURE in outcome.pending:
        outcome = outcome._replace(only_own_change=synced.has_only_new_conditions())
    state.keep(outcome, server_side=context.controller.server_side)
    if reader.warnings:
        return outcome._replace(plan=Plan(problems=reader.warnings) + outcome.plan)
    return outcome


async def _abort(
    context: SyncContext, ref: ParentRef, executor: Executor, parent: CachedObject, abort: Abort
) -> Outcome:
    """Write why a sync ended early to the parent's status, if we keep a condition there."""
    # Ignore a failure to write the status. The error that aborted the sync is reported either way.
    with suppress(Error):
        await executor.execute(
            plan_aborted(context.controller, ref.resource, parent, abort, context.clock.unix_time())
        )
    return executor.outcome._replace(abort=abort)
