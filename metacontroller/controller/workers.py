"""A controller's workers: each takes a parent from the queue, syncs it, records the outcome and requeues."""

import asyncio
import math
import random
from collections.abc import Iterable
from typing import NamedTuple

from metacontroller.controller.controller import Controller
from metacontroller.controller.handlers import PARENT_CHANGED, READINESS_CHANGED, RELATED_CHANGED
from metacontroller.controller.services import Defaults
from metacontroller.controller.shard import in_batches
from metacontroller.kube.events import Recorder, publishable
from metacontroller.model.errors import Error, SyncError
from metacontroller.model.objects import CachedObject
from metacontroller.model.status import CanaryStatus
from metacontroller.plan import loops
from metacontroller.plan.outcome import Outcome
from metacontroller.plan.ownership.overlap import Scope
from metacontroller.plan.problems import Abort, joined
from metacontroller.plan.requeue import Policy, escalate_conflicts, requeue
from metacontroller.plan.spec import ParentRef
from metacontroller.runtime import metrics, redaction
from metacontroller.runtime.logs import log
from metacontroller.sync import record
from metacontroller.sync.memo import Memo
from metacontroller.sync.sync import sync
from metacontroller.sync.writer import Writer


class Failure(NamedTuple):
    """Why a parent's last sync failed, fit for the controller's status."""

    message: str
    denied: bool


class Workers:
    """Syncs one controller's parents, several at once, and knows which of them are failing."""

    def __init__(
        self, controller: Controller, defaults: Defaults, events: Recorder, on_work: asyncio.Event
    ) -> None:
        """`on_work` is set whenever a sync begins."""
        self.env = controller.env
        self.handlers = controller.handlers
        self.shard = controller.shard
        self.syncing: set[ParentRef] = set()
        """The parents that a worker has in hand."""
        self.failing: dict[ParentRef, Failure] = {}
        """The most recent failure comes last."""
        self.unsynced = set(self.handlers.memos)
        """The parents found at the start or at a handover that have not had a successful sync since."""
        spec = self.env.spec.type.spec
        self._count = spec.workers or defaults.workers
        self._policy = Policy.of(spec, defaults.backoff, defaults.resync_period, defaults.flush_interval)
        self._events = events
        self._on_work = on_work
        self._queue = self.handlers.queue
        # A canary that hangs must leave workers for the other parents.
        self._queue.limit(self.handlers.states.on_canary, max(1, self._count // 2))
        self._clock = self.env.clock
        series = self.env.series
        self._waited = series.of(metrics.QUEUE_SECONDS, *series.queue)
        self._worked = series.of(metrics.WORK_SECONDS, *series.queue)
        self._retries = series.of(metrics.RETRIES, *series.queue)
        self._errors = series.of(metrics.SYNC_ERRORS, *series.controller)

    async def run(self) -> None:
        """Work until the queue is closed and the running syncs have ended."""
        async with asyncio.TaskGroup() as tasks:
            for _ in range(self._count):
                tasks.create_task(self._work())

    def is_busy(self) -> bool:
        """Whether what is known of the parents may change before another sync begins."""
        queue = self._queue.statistics()
        is_looping = self.handlers.states.counts().looping
        return bool(queue.ready or queue.running_for or is_looping or self.env.baselines.has_news)

    def resync_all(self) -> None:
        """Sync every parent now, with fresh answers from the hooks and the server."""
        for memo in self.handlers.memos.values():
            memo.customize_answer = None
            memo.flush_requested = True
            self._forget_replies(memo)
        self.handlers.wake(list(self.handlers.memos), "resync-at")

    def resync_selected(self, scope: Scope) -> None:
        """Sync the parents that another controller has begun or ceased to select."""
        for ref in self.handlers.memos:
            parent = self.env.caches.parent(ref)
            if parent and scope.selects(ref.resource, parent):
                self.handlers.wake([ref], "another controller changed", plan_anew=True)

    def hand_over(self, parents: Iterable[ParentRef]) -> None:
        """Forget parents that go to another replica. None of them may be in a sync."""
        for ref in parents:
            self.env.limiter.hand_over(ref)
            self._forget(ref)

    def canary_status(self) -> CanaryStatus | None:
        """How the parents on the canary are doing, if there is a canary."""
        if self.env.spec.type.spec.canary is None:
            return None
        on_canary = self.handlers.states.on_canary
        return CanaryStatus(parents=len(on_canary), failing=len(self.failing.keys() & on_canary))

    async def _work(self) -> None:
        while taken := await self._queue.take():
            if self.shard and not self.shard.may_sync(taken.key.key):
                self._queue.release(taken.key)
                continue
            self.syncing.add(taken.key)
            self._on_work.set()
            began = self._clock.now()
            self._waited.observe(taken.waited)
            pause = 0.0
            try:
                with redaction.scope():
                    pause = await self._process(taken.key, taken.triggers, began)
            except asyncio.CancelledError:
                if self.shard:
                    self.shard.note_cut_short(taken.key.key, self._clock.now())
                raise
            finally:
                self.syncing.remove(taken.key)
                self._queue.release(taken.key, pause)
                self._worked.observe(self._clock.now() - began)

    async def _process(self, ref: ParentRef, triggers: tuple[str, ...], began: float) -> float:
        """Sync a parent, record the outcome and requeue. Returns how long it must then be left alone."""
        began_at = self._clock.unix_time()
        outcome = await self._sync(ref, triggers, began)
        memo = self.handlers.memos.get(ref)
        if memo is None:
            return 0
        outcome = escalate_conflicts(outcome, memo.timers)
        memo.expire_reports(began)
        if parent := outcome.parent or self.env.caches.parent(ref):
            record.record_events(self._events, self.env.spec.label, ref, parent, outcome, memo)
        record.log_waiting(self.env.spec.label, ref, outcome, memo)
        self.handlers.states.note_sync(ref, outcome, memo.streak)
        self.env.baselines.note_sync(ref, outcome, began_at)
        self._requeue(ref, memo, outcome, began)
        return loops.PAUSE_SECONDS if memo.streak and memo.streak.loop else 0

    async def _sync(self, ref: ParentRef, triggers: tuple[str, ...], began: float) -> Outcome:
        """One parent's failure, even a bug of ours, never stops the others."""
        writer = Writer(self.env, ref)
        parent = None
        try:
            parent = await self._parent_to_sync(ref)
            memo = self._memo_of(ref, parent)
            if parent is None or memo is None:
                return Outcome()
            return await self._sync_parent(writer, parent, memo, triggers, began)
        except Error as error:
            return Outcome(abort=Abort.of(error))
        except Exception as error:
            log.exception("sync crashed", controller=self.env.spec.label, parent=str(ref))
            crash = SyncError(f"internal error ({type(error).__name__}); the log has the details")
            return Outcome(abort=Abort.of(crash))
        finally:
            # Even when cancelled, a deletion must leave its Event.
            if parent and writer.written:
                record.record_writes(self._events, ref, parent, writer.written)

    async def _sync_parent(
        self, writer: Writer, parent: CachedObject, memo: Memo, triggers: tuple[str, ...], began: float
    ) -> Outcome:
        """Drop what the memo may no longer trust, sync, and queue what the event handlers could not."""
        ref = writer.ref
        self._follow_move(ref, memo)
        if memo.flush_requested or memo.timers.flush_at <= began:
            memo.forget_answers()
        awaited = memo.learnt.awaited
        memo.ignored_status = False

        outcome = await sync(self.env, writer, parent, memo, triggers)

        if memo.ignored_status and memo.learnt.awaited.exceeds(awaited):
            # The event handlers did not know yet that this change might matter.
            self._queue.add(ref, READINESS_CHANGED)
        if parent is memo.escaped and outcome.is_complete:
            memo.escaped = None
            self._queue.add(ref, "parent gone")
        return self._watch_for_loop(parent, memo, outcome, triggers)

    async def _parent_to_sync(self, ref: ParentRef) -> CachedObject | None:
        """One that is gone but has left something to clean up comes before a later one of its name."""
        current = await self.env.caches.current_parent(ref)
        memo = self.handlers.memos.get(ref)
        return memo.escaped if memo and memo.escaped else current

    def _memo_of(self, ref: ParentRef, parent: CachedObject | None) -> Memo | None:
        """The memo of this very parent. That of one which is gone, or has been replaced, is dropped."""
        memo = self.handlers.memos.get(ref)
        if memo and (parent is None or parent.uid != memo.uid):
            self._forget(ref)
            memo = None
        if parent and memo is None:
            memo = self.handlers.memos[ref] = Memo(parent.uid)
            self.handlers.states.note_parent(ref, parent)
        return memo

    def _forget(self, ref: ParentRef) -> None:
        self._forget_replies(self.handlers.memos[ref])
        self.handlers.forget(ref)
        self.env.limiter.forget(ref)
        self.env.baselines.forget(ref)
        self.failing.pop(ref, None)
        self.unsynced.discard(ref)

    def _follow_move(self, ref: ParentRef, memo: Memo) -> None:
        """What one set of hooks has answered must not stand in for the other."""
        on_canary = ref in self.handlers.states.on_canary
        if on_canary != memo.on_canary:
            memo.on_canary = on_canary
            memo.customize_answer = None
            self._forget_replies(memo)

    def _forget_replies(self, memo: Memo) -> None:
        for hook in (*self.env.hooks.values(), *self.env.canary_hooks.values()):
            if hook.replies:
                hook.replies.forget(memo.uid)

    def _watch_for_loop(
        self, parent: CachedObject, memo: Memo, outcome: Outcome, triggers: tuple[str, ...]
    ) -> Outcome:
        # A child may be a related object too, and then our own writes raise both triggers. A patch's target
        # is only that, so there the trigger may be our own patch, or the other side of a fight.
        by_related = triggers == (RELATED_CHANGED,) and not (memo.streak and memo.streak.has_patches)
        from_outside = parent.generation != memo.generation or by_related
        # Without a status subresource our own write raises the generation. An edit is for the next sync.
        synced = parent if outcome.parent_edited else outcome.parent or parent
        memo.generation = synced.generation
        memo.streak, problem = loops.follow(memo.streak, outcome.written, from_outside, self._clock.now())
        return outcome._replace(problems=(*outcome.problems, problem)) if problem else outcome

    def _requeue(self, ref: ParentRef, memo: Memo, outcome: Outcome, began: float) -> None:
        following = requeue(outcome, self._policy, memo.timers, began, self._clock.now(), random.random())
        memo.timers = following.timers
        memo.repeating = following.is_repeat or outcome.followup.polling
        if outcome.only_own_change:
            self._queue.withdraw(ref, PARENT_CHANGED)
        # After a failure the retry comes soon enough, and the same would only fail again.
        if outcome.followup.resync_now and not (outcome.failures or outcome.conflict):
            self._queue.add(ref, outcome.followup.resync_now)
        if following.delay < math.inf:
            delay = following.delay
            if self.shard and following.trigger == "resync":
                delay = in_batches(delay, self._clock.now())
            self._queue.schedule(ref, delay, following.trigger, following.urgent)

        if outcome.followup.paused or outcome.followup.skipped or outcome.failures:
            self.env.limiter.distrust(ref)
        if following.is_retry:
            self._note_failure(ref, outcome, following.delay)
        elif not following.is_repeat:
            self._note_success(ref, outcome)

    def _note_failure(self, ref: ParentRef, outcome: Outcome, delay: float) -> None:
        failures = outcome.failures
        message = publishable(joined(failures))
        self.failing.pop(ref, None)
        self.failing[ref] = Failure(message, any(each.denied for each in failures))
        self._errors.inc()
        self._retries.inc()
        log.error(
            "sync failed",
            controller=self.env.spec.label,
            parent=str(ref),
            reasons=sorted({each.reason for each in failures}),
            error=message,
            retry=round(delay, 3),
        )

    def _note_success(self, ref: ParentRef, outcome: Outcome) -> None:
        self.failing.pop(ref, None)
        followup = outcome.followup
        if not (followup.waiting or followup.skipped):
            self.unsynced.discard(ref)
        if outcome.is_unexplained or not (outcome.held or followup.paused or followup.skipped):
            self.env.limiter.forget(ref)
