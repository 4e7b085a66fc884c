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
from metacontroller.sync.context import Environment
from metacontroller.sync.execute import Executor
from metacontroller.sync.hooks import call_hooks, decode_replies
from metacontroller.sync.parent import SyncedParent
from metacontroller.sync.parent_state import ParentState
from metacontroller.sync.reader import Reader
from metacontroller.sync.related import with_related
from metacontroller.sync.snapshots import take_snapshot, with_history
from metacontroller.sync.writer import Writer


async def _sync(
    env: Environment,
    reader: Reader,
    executor: Executor,
    parent: CachedObject,
    state: ParentState,
    triggers: Sequence[Trigger],
) -> Outcome:
    memo = state.memo
    epoch = memo.epoch

    # Observe, and claim what is ours.
    seen = await take_snapshot(env, reader, parent, state)
    claims = await reader.answer(plan_claims(seen))
    outcome = await executor.execute(claims)
    if not seen.phase.hook or outcome.parent_gone:
        return outcome
    seen = with_history(after_claims(seen, outcome), memo)
    seen = await with_related(env, reader, seen, memo)

    assert seen.phase.hook
    with env.hooks[seen.phase.hook].reserve() as reservation:
        # Call the hook. If it gives the same reply as before for the same objects, there is nothing to plan.
        raw = await call_hooks(env, reader.ref, seen, reservation, triggers)
        fingerprint = epoch, raw.fingerprint
        if repeated := memo.repeated_plan(fingerprint):
            return outcome.adding(repeated)
        replies = await decode_replies(env, reader, seen, raw)

        # Plan and execute: the children, a second try for refused writes, and the status that tells of both.
        plan = await reader.answer(plan_sync(seen, replies))
        outcome = await executor.execute(plan)
        if outcome.refusals:
            outcome = await executor.execute(await reader.answer(plan_retries(seen, plan, outcome)))
        outcome = await executor.execute(plan_conclusion(seen, outcome))

    reader.drop_old_dependencies()
    memo.keep_if_no_op(fingerprint, outcome)
    return outcome


async def sync(
    env: Environment, writer: Writer, parent: CachedObject, state: ParentState, triggers: Sequence[Trigger]
) -> Outcome:
    """Sync a parent once, and return the outcome for the caller to report. Expected failures are in it."""
    env = env.for_parent(parent)
    reader = Reader(env, writer.ref, writer.children)
    synced = SyncedParent(env, writer, parent, state.memo.known_status, gone=parent is state.escaped)
    executor = Executor(env, writer, synced)
    try:
        outcome = await _sync(env, reader, executor, parent, state, triggers)
    except Conflict as conflict:
        outcome = executor.outcome.adding(Plan(conflict=str(conflict)))
    except RecursionError:
        too_deep = SyncError("the parent or one of its children nests too deeply to be processed")
        outcome = executor.outcome._replace(abort=Abort.of(too_deep))
    except Error as error:
        outcome = await _abort(env, writer.ref, executor, parent, Abort.of(error))
    state.keep(outcome, server_side=env.spec.server_side)
    if reader.warnings:
        return outcome._replace(plan=Plan(problems=reader.warnings) + outcome.plan)
    return outcome


async def _abort(
    env: Environment, ref: ParentRef, executor: Executor, parent: CachedObject, abort: Abort
) -> Outcome:
    """Say on the parent why its sync ended early, if it has a condition of ours."""
    before = executor.outcome
    # The error that matters is reported either way.
    with suppress(Error):
        await executor.execute(plan_aborted(env.spec, ref.resource, parent, abort, env.clock.unix_time()))
    outcome = executor.outcome._replace(abort=abort)
    # That write must not bring the next sync forward, unless it took someone else's change along.
    for result in outcome.results[len(before.results) :]:
        current = env.caches.parent(ref)
        if result.write and result.write.before and result.stored and before.parent and current:
            undisturbed = result.write.before.version == before.parent.version
            return outcome._replace(
                only_own_change=undisturbed and current.content_version == result.stored.content_version
            )
    return outcome
