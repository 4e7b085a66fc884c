"""One sync of one parent: observe and claim, call the hook, plan, write."""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from metacontroller.hooks.client import HookClient
from metacontroller.model import names
from metacontroller.model.errors import Error, HookFailed, Stale, SyncError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import Entry
from metacontroller.plan.parent import MetadataEdit, Synced, manages_children
from metacontroller.plan.writes import Problem
from metacontroller.protocol import requests
from metacontroller.protocol.replies import Reply
from metacontroller.reconcile import calls, observe, outside, related, rollout
from metacontroller.reconcile.applying import Application
from metacontroller.reconcile.children import Planned, Planner
from metacontroller.reconcile.state import History, Idle
from metacontroller.reconcile.turn import Turn
from metacontroller.reconcile.writer import breathe
from metacontroller.runtime import clock, logs
from metacontroller.runtime.logs import log
from metacontroller.runtime.tasks import background


class Sync:
    def __init__(self, turn: Turn, triggers: Sequence[str]) -> None:
        self._turn, self._triggers = turn, triggers
        self._binding, self._kind, self._report = turn.binding, turn.binding.kind, turn.report

    async def run(self) -> None:
        """Whatever goes wrong is in the turn's report afterwards."""
        turn, report = self._turn, self._report
        report.guard(turn.ref.resource, [turn.seen])
        try:
            await self._sync()
        except Stale as stale:
            report.stale = str(stale)
        except RecursionError:
            report.error = SyncError("the parent or one of its children nests too deeply to be processed")
        except Error as error:
            report.error = error
            if self._kind.synced_condition:
                await self._say_failed(error)

    async def _sync(self) -> None:
        turn, kind, hooks = self._turn, self._kind, self._binding.hooks
        family = turn.family
        if (
            kind.spec.allow_pause
            and not family.parent.terminating
            and family.parent.notes.get(names.PAUSED) == "true"
        ):
            if kind.synced_condition:
                await turn.write_status(
                    None, None, self._synced("Paused", f"the parent is annotated {names.PAUSED}", alone=True)
                )
            return
        await self._keep_finalizer()
        parent = turn.seen = family.parent
        if turn.gone:
            return
        if parent.terminating and kind.outside_finalizer in parent.finalizers:
            # A selector that is no longer valid must not keep the parent from going.
            with suppress(SyncError):
                observe.read_claim(turn)
            if await outside.wind_up(turn):
                return
        selected = self._binding.triggers.selects(turn.ref.resource, parent)
        finalizing = "finalize" in hooks and (parent.terminating or not selected)
        hook = hooks.get("finalize" if finalizing else "sync")
        if hook and (selected or kind.finalizer in parent.finalizers):
            if not finalizing:
                turn.state.dismissed = frozenset()
            await self._converse(hook, finalizing)

    async def _keep_finalizer(self) -> None:
        turn, finalizer = self._turn, self._kind.finalizer
        parent = turn.family.parent
        if "finalize" not in self._binding.hooks:
            if finalizer in parent.finalizers:
                await turn.edit_parent(
                    MetadataEdit("there is no finalize hook", remove_finalizers=(finalizer,))
                )
        elif finalizer not in parent.finalizers and self._binding.triggers.selects(turn.ref.resource, parent):
            await turn.edit_parent(MetadataEdit("there is a finalize hook", add_finalizer=finalizer))

    async def _converse(self, hook: HookClient, finalizing: bool) -> None:
        turn, binding, state, report = self._turn, self._binding, self._turn.state, self._report
        epoch = state.epoch
        observe.read_claim(turn)
        others = await related.gather(turn, hook.version)
        children = await observe.observe(turn)
        parent = turn.seen = turn.family.parent
        managing = manages_children(parent, self._kind.finalizer)
        history = await rollout.history(turn, binding.revisions) if binding.revisions and managing else None

        async def call(version: Entry, revision: str = "") -> bytes:
            request = requests.sync_request(
                self._kind.WORDS, hook.version, binding.body, version, children, others, finalizing
            )
            return await calls.call(turn, hook, request, revision)

        began = time.monotonic()
        if history and history.parents:
            async with background() as tasks:
                older = [
                    tasks.start(call(*each))
                    for each in zip(history.parents, (r.name for r in history.revisions[1:]), strict=True)
                ]
                bodies = [await call(parent), *[await task for task in older]]
        else:
            bodies = [await call(parent)]
        if logs.wants(logs.DIFFS):
            about = {"controller": binding.label, "parent": str(turn.ref), "hook": hook.name}
            log.debug(
                "hook called",
                **about,
                trigger=", ".join(self._triggers),
                seconds=round(time.monotonic() - began, 4),
            )

        versions = [entry.version for entry in chain(*children.values(), *others.values())]
        fingerprint = hash((epoch, parent.version, history and history.fingerprint, *versions, *bodies))
        if state.idle and state.idle.fingerprint == fingerprint:
            report.resync_after = state.idle.resync_after
            return
        turn.check_parent()
        replies = [calls.decode(self._kind.REPLY, hook, body) for body in bodies]
        for reply in replies:
            report.guard_values(reply.desired)
        await self._apply(replies, Planner(turn, children), history, finalizing, managing)
        binding.triggers.awaited.replace(turn.ref, turn.awaited)
        busy = report.writes or report.failures or report.stale or report.held or report.waiting
        state.idle = None if busy else Idle(fingerprint, report.resync_after)

    async def _apply(
        self,
        replies: Sequence[Reply],
        planner: Planner,
        history: History | None,
        finalizing: bool,
        managing: bool,
    ) -> None:
        turn, kind, report, latest = self._turn, self._kind, self._report, replies[0]
        # With the finalizer off, the garbage collector has the children of a terminating parent.
        last_word = finalizing and turn.seen.terminating and all(reply.finalized for reply in replies)
        application, updated = None, None
        if managing and (kind.PARENT_FIRST or not last_word):
            application, updated, remaining = await self._plan(replies, planner, history, finalizing)
            replies = [replies[position] for position in remaining]
        report.hook_events = latest.events or ()
        report.resync_after = min(
            (after for each in replies if (after := each.resync_after_seconds or 0) > 0), default=None
        )

        edit = kind.edit(latest)
        if finalizing and all(reply.finalized for reply in replies) and not report.held:
            edit = edit._replace(reason="the finalize hook is done", remove_finalizers=(kind.finalizer,))
        if kind.PARENT_FIRST:
            await turn.write_status(latest.status, updated, None)
        await turn.edit_parent(edit)
        try:
            if application:
                await application.run()
        except Stale as stale:
            report.stale = str(stale)
        except Error as error:
            # The status is written all the same: it may hold something that the hook cannot make again.
            report.problems.append(Problem.of(error))
        if not kind.PARENT_FIRST:
            await turn.write_status(
                latest.status, updated, self._outcome() if kind.synced_condition else None
            )

    async def _plan(
        self, replies: Sequence[Reply], planner: Planner, history: History | None, finalizing: bool
    ) -> tuple[Application, Object | None, set[int]]:
        turn, state = self._turn, self._turn.state
        present = {entry.uid for _, entry in planner.observed.values()}
        state.rests = {uid: rest for uid, rest in state.rests.items() if uid in present}
        each_wants = [await planner.read(reply.desired) for reply in replies]
        wanted = each_wants[0]
        planned: list[Planned] = []
        for count, each in enumerate(chain(wanted.named.values(), wanted.nameless)):
            await breathe(count)
            if not (history and each.rule and each.rule.method.rolling and each.key[1]):
                planned += await planner.plan(each)
        updated, remaining = None, {0}
        if history:
            more, updated, remaining = await rollout.advance(turn, planner, history.revisions, each_wants)
            planned += more
        unwanted = planner.unwanted(wanted)
        if finalizing and (kept := {each.entry.uid for each in unwanted if each.rule and each.rule.retained}):
            # Or a hook that waits for its children to go would wait for ever.
            state.dismissed |= kept
            unwanted = [each for each in unwanted if each.entry.uid not in kept]
            self._binding.triggers.wake([turn.ref], "retained children dismissed")
        return Application(turn, planner, planned, unwanted), updated, remaining

    def _outcome(self) -> Synced:
        report = self._report
        if failures := report.failures:
            conflicts = all(each.reason == "ChildConflict" for each in failures)
            return self._synced(
                "ChildConflict" if conflicts else "ApplyFailed", "; ".join(each.message for each in failures)
            )
        if report.held:
            return self._synced("DeletionsHeld", f"deletionLimit holds {', '.join(map(str, report.held))}")
        # A child that was deleted to be recreated, or was only adopted, is not yet as the hook wants it.
        unfinished = any(write.action in ("recreate", "adopt") for write in report.writes)
        if report.stale or report.waiting or unfinished:
            return self._synced("", "")
        return self._synced("Synced", "every write succeeded")

    def _synced(self, reason: str, message: str, alone: bool = False) -> Synced:
        return Synced(reason, self._report.message(message), clock.timestamp(), alone)

    async def _say_failed(self, error: Error) -> None:
        turn = self._turn
        reason = "HookFailed" if isinstance(error, HookFailed) else "ApplyFailed"
        before = self._binding.cached(turn.ref)
        # The error that matters is reported either way.
        with suppress(Error):
            await turn.write_status(None, None, self._synced(reason, str(error), alone=True))
            after = self._binding.cached(turn.ref)
            if (
                before
                and after
                and (before.version, after.version) == (turn.seen.version, turn.family.parent.version)
            ):
                # Saying that a sync failed is no reason to try it again early.
                self._report.only_own_change = (
                    after.generation == before.generation or not turn.ref.resource.has_status
                )
