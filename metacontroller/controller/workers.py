"""A controller's workers. Each takes a parent from the queue, syncs it, reports and requeues it."""

import asyncio
import math
import random
from collections.abc import Callable
from typing import Protocol, cast

from metacontroller.controller.assignment import Assignment
from metacontroller.controller.parents import Failure, Parents
from metacontroller.kube.events import Recorder, publishable
from metacontroller.model.errors import Error, SyncError
from metacontroller.model.objects import CachedObject
from metacontroller.plan import loops
from metacontroller.plan.canary import is_on_canary
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.pending import Trigger
from metacontroller.plan.core.problems import Abort, joined, origin_of
from metacontroller.plan.requeue import Policy, escalate
from metacontroller.runtime import metrics, redaction, tracing
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.logs import log
from metacontroller.runtime.pacing import Pacer
from metacontroller.runtime.queue import Taken
from metacontroller.sync.context import SyncContext
from metacontroller.sync.events import Subject, record_writes
from metacontroller.sync.identities import Identities
from metacontroller.sync.parent_state import ParentState
from metacontroller.sync.sync import store_unsaved, sync
from metacontroller.sync.writer import Writer

_SLOW_SECONDS = 2


class Syncer(Protocol):
    """Everything that a worker needs of the cluster and the hooks."""

    @property
    def label(self) -> str:
        """The controller, as the log names it."""

    async def current_parent(self, ref: ParentRef) -> CachedObject | None:
        """The parent as it is now, if it exists and is still this controller's."""

    async def sync(
        self, ref: ParentRef, parent: CachedObject, state: ParentState, triggers: tuple[Trigger, ...]
    ) -> Outcome:
        """Sync a parent once."""

    async def store_unsaved(self, ref: ParentRef, state: ParentState) -> None:
        """Store the status and annotations that a parent's last sync has left. A failure is only logged."""

    def report(self, ref: ParentRef, state: ParentState, outcome: Outcome, seconds_ago: float) -> None:
        """Pass the outcome of a sync on to the deletion guards, the Events and the log."""


class ClusterSyncer:
    """The `Syncer` of a running controller."""

    def __init__(self, context: SyncContext, events: Recorder, others_wait: Callable[[], bool]) -> None:
        """`others_wait` tells whether any parent is waiting for a worker."""
        self._others_wait = others_wait
        self.label = context.controller.label
        self.current_parent = context.caches.current_parent
        self._context = context
        self._events = events

    async def sync(
        self, ref: ParentRef, parent: CachedObject, state: ParentState, triggers: tuple[Trigger, ...]
    ) -> Outcome:
        context = self._context
        if state.use_hooks(on_canary=is_on_canary(context.controller.spec, parent)):
            # The parent has moved to or from the canary. A cached reply of its previous hooks must not be
            # reused for the new ones.
            context.forget_replies(state.uid)
        writer = self._writer(ref)
        try:
            return await sync(context, writer, parent, state, triggers, others_wait=self._others_wait)
        finally:
            # A deletion must leave its Event even if the sync is cancelled.
            if writer.written:
                record_writes(self._events, ref, parent, writer.written)

    async def store_unsaved(self, ref: ParentRef, state: ParentState) -> None:
        with redaction.Scope():
            try:
                parent = await self.current_parent(ref)
                if parent and parent.uid == state.uid:
                    await store_unsaved(self._context, self._writer(ref), parent, state)
            except Error as error:
                log.error(
                    "cannot store the status or annotations of the hook's last reply",
                    controller=self.label,
                    parent=str(ref),
                    error=publishable(str(error)),
                )

    def _writer(self, ref: ParentRef) -> Writer:
        context = self._context
        return Writer(context, ref, Identities(context.cluster.client, context.controller.account_of(ref)))

    def report(self, ref: ParentRef, state: ParentState, outcome: Outcome, seconds_ago: float) -> None:
        clock = self._context.clock
        self._context.guards.note_sync(ref, outcome, clock.unix_time() - seconds_ago)
        if parent := outcome.parent or self._context.caches.parent(ref):
            state.reporter.report(self._events, Subject(self.label, ref, parent), outcome, clock.now())
            if replaced := state.replaced_children(outcome):
                why = "someone else had deleted it, so it was created again"
                self._events.record_updates(ref.resource, parent, "Replaced", sorted(replaced), why)


class Workers:
    """Syncs one controller's parents, several at once."""

    def __init__(
        self,
        *,
        parents: Parents,
        assignment: Assignment,
        syncer: Syncer,
        policy: Policy,
        series: metrics.Series,
        clock: Clock,
        on_work: asyncio.Event,
        pacer: Pacer,
    ) -> None:
        """`on_work` is set whenever a sync begins."""
        self.syncing: set[ParentRef] = set()
        """The parents that are being synced."""
        self._parents = parents
        self._queue = parents.queue
        self._assignment = assignment
        self._syncer = syncer
        self._policy = policy
        self._clock = clock
        self._on_work = on_work
        self._pacer = pacer
        self._waited = series.of(metrics.QUEUE_SECONDS, *series.queue)
        self._worked = series.of(metrics.WORK_SECONDS, *series.queue)
        self._retries = series.of(metrics.RETRIES, *series.queue)
        self._errors = series.of(metrics.SYNC_ERRORS, *series.controller)

    async def run(self, count: int) -> None:
        """Run `count` workers until the queue is closed and the running syncs have ended."""
        # Give the canary's parents at most half of the workers, so that a hanging canary hook cannot block
        # the other parents.
        self._queue.limit(self._parents.on_canary, max(1, count // 2))
        async with asyncio.TaskGroup() as tasks:
            for _ in range(count):
                tasks.create_task(self._work())

    async def store_unsaved(self) -> None:
        """Store what the syncs have left of their replies. Call this once the workers have ended."""
        async with asyncio.TaskGroup() as tasks:
            for ref in self._parents.refs:
                if (state := self._parents.get(ref)) and state.unsaved:
                    tasks.create_task(self._syncer.store_unsaved(ref, state))

    def busy_parents(self) -> set[ParentRef]:
        """The parents that may not go to another replica yet.

        That includes a parent with an unsaved reply. If it is due to go, this queues it for a last try.
        """
        unsaved = {
            ref for ref in self._parents.failing if (state := self._parents.get(ref)) and state.unsaved
        }
        leaving = [ref for ref in unsaved - self.syncing if not self._assignment.may_sync(ref.key)]
        self._parents.wake(leaving, Trigger.RETRY)
        return self.syncing | unsaved

    async def _give_up(self, ref: ParentRef) -> None:
        """Try once more to store the last reply of a parent that is about to go to another replica."""
        state = self._parents.get(ref)
        if state and state.unsaved and self._assignment.has_loaded(ref.key):
            self.syncing.add(ref)
            try:
                await self._syncer.store_unsaved(ref, state)
            finally:
                self.syncing.remove(ref)
            state.keep_unsaved(None)

    async def _work(self) -> None:
        while taken := await self._queue.take():
            ref = taken.key
            await self._pacer.begin_sync(is_one_of_many=taken.is_one_of_many)
            if not self._assignment.may_sync(ref.key):
                await self._give_up(ref)
                self._queue.release(ref)
                continue
            self.syncing.add(ref)
            self._on_work.set()
            began = self._clock.now()
            self._waited.observe(taken.waited)
            pause = 0.0
            try:
                with redaction.Scope(), tracing.Trace(self._clock, self._syncer.label, ref) as trace:
                    pause = await self._process(taken, began)
                    self._conclude(trace, taken)
            except asyncio.CancelledError:
                self._assignment.note_cut_short(ref.key, self._clock.now())
                raise
            finally:
                self.syncing.remove(ref)
                self._queue.release(ref, pause)
                self._worked.observe(self._clock.now() - began)

    def _conclude(self, trace: tracing.Trace, taken: Taken[ParentRef]) -> None:
        """Add how a sync ended to its trace, and say where its time went if it was slow."""
        failure = self._parents.failing.get(taken.key)
        trace.conclude(taken.triggers, failure.message if failure else None)
        if trace.seconds >= _SLOW_SECONDS:
            log.info(
                "slow sync",
                controller=self._syncer.label,
                parent=str(taken.key),
                secondsQueued=round(taken.waited, 3),
                **trace.breakdown(),
            )

    async def _process(self, taken: Taken[ParentRef], began: float) -> float:
        """Sync a parent, report the outcome and requeue it.

        Returns the minimum pause before its next sync.
        """
        ref = taken.key
        try:
            outcome = await self._sync(ref, cast(tuple[Trigger, ...], taken.triggers), began)
        except Error as error:
            outcome = Outcome(abort=Abort.of(error))
        except Exception as error:
            # One parent's failure never stops the others, even if it is a bug of ours.
            log.exception("sync crashed", controller=self._syncer.label, parent=str(ref))
            crash = SyncError(f"internal error ({type(error).__name__}); the log has the details")
            outcome = Outcome(abort=Abort.of(crash))
        state = self._parents.get(ref)
        if state is None:
            return 0
        outcome = escalate(outcome, state.timers, self._clock.now())
        self._syncer.report(ref, state, outcome, self._clock.now() - began)
        self._parents.note_sync(ref, outcome)
        self._requeue(ref, state, outcome, began)
        return loops.PAUSE_SECONDS if state.is_looping else 0

    async def _sync(self, ref: ParentRef, triggers: tuple[Trigger, ...], began: float) -> Outcome:
        parent = await self._syncer.current_parent(ref)
        known = self._parents.get(ref)
        if known and known.escaped:
            # Clean up after a deleted parent before syncing a new parent of the same name.
            parent = known.escaped
        state = self._parents.state_for(ref, parent)
        if parent is None or state is None:
            return Outcome()
        awaited = state.begin_sync(began)
        outcome = await self._syncer.sync(ref, parent, state, triggers)
        if state.has_missed_status(awaited):
            self._queue.add(ref, Trigger.READINESS_CHANGED)
        if state.finish_escape(parent, outcome):
            self._queue.add(ref, Trigger.PARENT_GONE)
        return state.watch_for_loop(parent, outcome, triggers, self._clock.now())

    def _requeue(self, ref: ParentRef, state: ParentState, outcome: Outcome, began: float) -> None:
        now = self._clock.now()
        next_sync = state.schedule(outcome, self._policy, began=began, now=now, chance=random.random())
        delay, reason = next_sync.resync
        if outcome.only_own_change:
            self._queue.withdraw(ref, Trigger.PARENT_CHANGED)
        if reason in (Trigger.NEXT_STEP, Trigger.NEXT_TURN):
            self._queue.add(ref, reason)
        elif delay < math.inf:
            delay = self._assignment.resync_delay(delay, now) if reason is Trigger.RESYNC else delay
            # Only the repeat of a conflict counts as a change. Retries must not crowd out the parents that
            # work.
            self._queue.schedule(ref, delay, reason, urgent=reason is Trigger.CONFLICT)
        if reason is Trigger.RETRY:
            self._note_failure(ref, outcome, delay)
        elif not next_sync.is_repeat:
            self._parents.note_failure(ref, None)
        elif next_sync.failing_at < now + delay:

            def count_as_failing() -> None:
                if state.timers is next_sync.timers and self._parents.get(ref) is state:
                    self._parents.note_failure(ref, failure)
                    self._on_work.set()

            # The hook has asked for a long delay, and no sync will come to count the parent in time.
            failure = Failure(publishable(joined(outcome.failures)), origin_of(outcome.failures))
            asyncio.get_running_loop().call_later(next_sync.failing_at - now, count_as_failing)

    def _note_failure(self, ref: ParentRef, outcome: Outcome, delay: float) -> None:
        failures = outcome.failures
        message = publishable(joined(failures))
        self._parents.note_failure(ref, Failure(message, origin_of(failures)))
        self._errors.inc()
        self._retries.inc()
        log.error(
            "sync failed",
            controller=self._syncer.label,
            parent=str(ref),
            reasons=sorted({problem.reason.value for problem in failures}),
            error=message,
            retry=round(delay, 3),
        )
