"""One sync of one parent: observe and claim, call the hook, plan, write."""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from metacontroller.hooks.client import HookClient
from metacontroller.model.errors import Conflict, Error, SyncError
from metacontroller.model.objects import CachedObject
from metacontroller.plan.parent import MetadataEdit, manages_children
from metacontroller.protocol import requests
from metacontroller.protocol.requests import Groups
from metacontroller.reconcile import calls, enacting, observe, outside, related, rollout, synced
from metacontroller.reconcile.parent import edit_parent
from metacontroller.reconcile.state import History, LastNoOp
from metacontroller.reconcile.turn import Turn
from metacontroller.runtime import logs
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
        except Conflict as stale:
            report.stale = str(stale)
        except RecursionError:
            report.error = SyncError("the parent or one of its children nests too deeply to be processed")
        except Error as error:
            report.error = error
            await synced.say_failed(turn, error)

    async def _sync(self) -> None:
        turn, kind, hooks = self._turn, self._kind, self._binding.hooks
        owner = turn.owner
        if kind.pauses(owner.parent):
            self._report.paused = True
            await synced.say_paused(turn)
            return
        await self._keep_finalizer()
        parent = turn.seen = owner.parent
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
        parent = turn.owner.parent
        if "finalize" not in self._binding.hooks:
            if finalizer in parent.finalizers:
                await edit_parent(
                    turn, MetadataEdit("there is no finalize hook", remove_finalizers=(finalizer,))
                )
        elif finalizer not in parent.finalizers and self._binding.triggers.selects(turn.ref.resource, parent):
            await edit_parent(turn, MetadataEdit("there is a finalize hook", add_finalizer=finalizer))

    async def _converse(self, hook: HookClient, finalizing: bool) -> None:
        turn, binding, state, report = self._turn, self._binding, self._turn.state, self._report
        epoch = state.epoch
        observe.read_claim(turn)
        children = await observe.observe(turn)
        others = await related.gather(turn, hook.version)
        parent = turn.seen = turn.owner.parent
        history = None
        if binding.revisions and manages_children(parent, self._kind.finalizer):
            history = await rollout.history(turn, binding.revisions)
        bodies = await self._call(hook, history, children, others, finalizing)

        versions = [obj.version for obj in chain(*children.values(), *others.values())]
        fingerprint = hash((epoch, parent.version, history and history.fingerprint, *versions, *bodies))
        if state.idle and state.idle.fingerprint == fingerprint:
            report.resync_after = state.idle.resync_after
            return
        turn.check_parent()
        replies = [calls.decode(turn, self._kind.REPLY, hook, body) for body in bodies]
        for reply in replies:
            report.guard_values(reply.desired)
        await enacting.enact(turn, replies, children, history, finalizing)
        binding.triggers.awaited.replace(turn.ref, turn.awaited.queries)
        busy = report.writes or report.failures or report.stale or report.held or report.waiting
        state.idle = None if busy else LastNoOp(fingerprint, report.resync_after)

    async def _call(
        self, hook: HookClient, history: History | None, children: Groups, others: Groups, finalizing: bool
    ) -> list[bytes]:
        """The reply for the parent as it is, and one for each older revision."""
        turn, binding, began = self._turn, self._binding, time.monotonic()

        async def call(parent: CachedObject, revision: str = "") -> bytes:
            request = requests.sync_request(
                self._kind.WORDS, hook.version, binding.body, parent, children, others, finalizing
            )
            return await calls.call(turn, hook, request, revision)

        if history and history.parents:
            async with background() as tasks:
                older = [tasks.start(call(parent, name)) for name, parent in history.parents.items()]
                bodies = [await call(turn.seen), *[await task for task in older]]
        else:
            bodies = [await call(turn.seen)]
        if logs.wants(logs.DIFFS):
            about = {"controller": binding.label, "parent": str(turn.ref), "hook": hook.name}
            seconds = round(time.monotonic() - began, 4)
            log.debug("hook called", **about, trigger=", ".join(self._triggers), seconds=seconds)
        return bodies
