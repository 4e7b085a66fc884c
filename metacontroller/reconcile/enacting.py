"""The second half of a sync: plan what the replies ask for, and write it in the right order."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from metacontroller.model.errors import Conflict, Error
from metacontroller.model.jsontext import Object
from metacontroller.plan.parent import MetadataEdit, manages_children
from metacontroller.plan.writes import Problem
from metacontroller.protocol.replies import Reply
from metacontroller.reconcile import rollout, synced
from metacontroller.reconcile.applying import Application
from metacontroller.reconcile.children import Planned, Planner
from metacontroller.reconcile.observe import Observed
from metacontroller.reconcile.parent import edit_parent, write_status
from metacontroller.reconcile.state import History
from metacontroller.reconcile.turn import Turn
from metacontroller.runtime.tasks import checkpoint


class _Plan(NamedTuple):
    children: Application | None
    updated: Object | None
    """The Updated condition."""
    replies: Sequence[Reply]
    """Those of the revisions that are still in use."""


async def enact(
    turn: Turn, replies: Sequence[Reply], observed: Observed, history: History | None, finalizing: bool
) -> None:
    """`replies` has one for each revision, the latest first."""
    kind, report, latest, terminating = turn.binding.kind, turn.report, replies[0], turn.seen.terminating
    # With the finalizer off, the garbage collector has the children of a terminating parent.
    last_word = finalizing and terminating and all(reply.finalized for reply in replies)
    plan = _Plan(None, None, replies)
    if manages_children(turn.seen, kind.finalizer) and (kind.PARENT_FIRST or not last_word):
        plan = await _plan(turn, replies, Planner(turn, observed), history, finalizing)
    delays = (reply.resync_after_seconds or 0 for reply in plan.replies)
    report.resync_after = min((delay for delay in delays if delay > 0), default=None)
    report.hook_events = latest.events or ()
    finalized = finalizing and all(reply.finalized for reply in plan.replies)
    release = MetadataEdit("the finalize hook is done", remove_finalizers=(kind.finalizer,))

    if kind.PARENT_FIRST:
        await write_status(turn, latest.status, plan.updated, None)
    if edit := kind.metadata_edit(latest):
        await edit_parent(turn, edit)
    if finalized and terminating:
        await edit_parent(turn, release)
    try:
        if plan.children:
            await plan.children.run()
    except Conflict as stale:
        report.stale = str(stale)
    except Error as error:
        # The status is written all the same: it may hold something that the hook cannot make again.
        report.problems.append(Problem.of(error))
    if not kind.PARENT_FIRST:
        await write_status(turn, latest.status, plan.updated, synced.outcome(turn))
    # A parent that opts out gets no further sync, and no collector, to finish what this one could not.
    if finalized and not terminating and not (report.stale or report.failures or report.held):
        await edit_parent(turn, release)


async def _plan(
    turn: Turn, replies: Sequence[Reply], planner: Planner, history: History | None, finalizing: bool
) -> _Plan:
    state = turn.state
    present = {obj.uid for _, obj in planner.observed.values()}
    state.rests = {uid: rest for uid, rest in state.rests.items() if uid in present}
    each_wants = [await planner.read(reply.desired) for reply in replies]
    wanted = each_wants[0]
    planned: list[Planned] = []
    for count, each in enumerate(chain(wanted.named.values(), wanted.nameless)):
        await checkpoint(count)
        if not (history and rollout.rolls(each)):
            planned += await planner.plan(each)
    updated = None
    if history:
        more, updated, remaining = await rollout.advance(turn, planner, history.revisions, each_wants)
        planned += more
        replies = [replies[position] for position in remaining]
    unwanted = planner.unwanted(wanted)
    if finalizing and (kept := {each.obj.uid for each in unwanted if each.rule and each.rule.retained}):
        # Or a hook that waits for its children to go would wait for ever.
        state.dismissed |= kept
        unwanted = [each for each in unwanted if each.obj.uid not in kept]
        turn.binding.triggers.wake([turn.ref], "retained children dismissed")
    return _Plan(Application(turn, planner, planned, unwanted), updated, replies)
