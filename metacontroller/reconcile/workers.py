"""A controller's workers: the one place that turns the outcome of a sync into Events and the next sync."""

import asyncio
import math
import random
import time
from typing import NamedTuple

from metacontroller.kube.events import Recorder
from metacontroller.model.backoff import Backoff
from metacontroller.model.errors import Error, HookThrottled, SyncError
from metacontroller.model.objects import CachedObject
from metacontroller.plan import loops
from metacontroller.plan.writes import Problem
from metacontroller.reconcile import announcing
from metacontroller.reconcile.binding import Binding
from metacontroller.reconcile.contract import ParentRef
from metacontroller.reconcile.report import Report
from metacontroller.reconcile.state import ParentState
from metacontroller.reconcile.sync import Sync
from metacontroller.reconcile.triggers import PARENT_CHANGED, RELATED_CHANGED
from metacontroller.reconcile.turn import Turn
from metacontroller.reconcile.writer import Writer
from metacontroller.runtime import metrics
from metacontroller.runtime.logs import log

_REPEAT = Backoff(0.005, 1)
_QUIET_REPEATS = 12
_POLL_SECONDS = 0.5
_LOOP_SECONDS = 1.0
_DENIED_SECONDS = 10.0


class Failure(NamedTuple):
    message: str
    denied: bool


class Workers:
    def __init__(self, binding: Binding, events: Recorder) -> None:
        spec, defaults, series = binding.kind.spec, binding.defaults, binding.series
        self.binding, self._events = binding, events
        self.count = spec.workers or defaults.workers
        self.failing: dict[ParentRef, Failure] = {}
        """The most recent failure comes last."""
        self.unsynced = set(binding.triggers.states)
        self._queue, self._states = binding.triggers.queue, binding.triggers.states
        tuned = spec.error_backoff
        initial = (tuned and tuned.initial_seconds) or defaults.backoff.initial
        self._backoff = Backoff(
            initial, (tuned and tuned.max_seconds) or max(initial, defaults.backoff.maximum)
        )
        period = (
            defaults.resync_period
            if spec.resync_period_seconds is None
            else max(1, spec.resync_period_seconds)
        )
        self._period = min(period or math.inf, defaults.flush_interval or math.inf)
        self._waited = series.of(metrics.QUEUE_SECONDS, *series.queue)
        self._worked = series.of(metrics.WORK_SECONDS, *series.queue)
        self._retries = series.of(metrics.RETRIES, *series.queue)
        self._errors = series.of(metrics.SYNC_ERRORS, *series.controller)

    async def run(self) -> None:
        """Until the queue is closed and the running syncs have ended."""
        async with asyncio.TaskGroup() as tasks:
            for _ in range(self.count):
                tasks.create_task(self._work())

    def resync_all(self) -> None:
        for state in self._states.values():
            state.customized = None
            self._forget_replies(state)
        self.binding.triggers.wake(list(self._states), "resync-at", afresh=True)

    async def _work(self) -> None:
        while taken := await self._queue.take():
            began, pause = time.monotonic(), 0.0
            self._waited.observe(taken.waited)
            try:
                pause = await self._sync(taken.key, taken.triggers, began)
            finally:
                self._queue.release(taken.key, pause)
                self._worked.observe(time.monotonic() - began)

    async def _sync(self, ref: ParentRef, triggers: tuple[str, ...], began: float) -> float:
        """Returns how long the parent must then be left alone."""
        writer = Writer(self.binding, ref)
        report, parent = writer.report, self.binding.cached(ref)
        try:
            parent = await self.binding.parent(ref)
            state = self._state(ref, parent)
            if parent is None or state is None:
                return 0
            turn = Turn(self.binding, ref, parent, state, writer)
            await Sync(turn, triggers).run()
            # A child may be a related object too, and then our own writes raise both triggers.
            external = parent.generation != state.generation or triggers == (RELATED_CHANGED,)
            state.generation = turn.owner.parent.generation
            self._watch_for_loop(state, report, external)
        except Error as error:
            report.error = error
        except Exception as error:
            log.exception("sync crashed", controller=self.binding.label, parent=str(ref))
            report.error = SyncError(f"internal error ({type(error).__name__}); the log has the details")
        finally:
            # Even when cancelled, a deletion must leave its Event.
            if parent and report.writes:
                announcing.writes(self._events, ref.resource, parent, report)
        if state := self._states.get(ref):
            self._conclude(ref, parent, state, report, began)
        # Its traceback leads back to the report, and that cycle would keep a huge reply in memory.
        report.error = None
        return _LOOP_SECONDS if state and state.streak and state.streak.loop else 0

    def _state(self, ref: ParentRef, parent: CachedObject | None) -> ParentState | None:
        state = self._states.get(ref)
        if state and (parent is None or parent.uid != state.uid):
            self._forget_replies(state)
            self.binding.triggers.forget(ref)
            self.binding.limiter.forget(ref)
            self.failing.pop(ref, None)
            self.unsynced.discard(ref)
            state = None
        if parent and state is None:
            state = self._states[ref] = ParentState(parent.uid)
        return state

    def _forget_replies(self, state: ParentState) -> None:
        for hook in self.binding.hooks.values():
            if hook.replies:
                hook.replies.forget(state.uid)

    def _watch_for_loop(self, state: ParentState, report: Report, external: bool) -> None:
        now = time.monotonic()
        if state.streak and (
            external or (now - state.streak.at > loops.FORGET_SECONDS and state.streak.interrupted)
        ):
            state.streak = None
        if report.writes:
            streak = state.streak = state.streak or loops.Streak(now)
            known = streak.loop
            streak.record(report.writes, now)
            if streak.loop and not known:
                remedy = (
                    "make the hook's reply the same for the same input, or stop whatever else writes there"
                )
                message = f"{streak.loop}, so this parent is slowed to one sync a second; {remedy}"
                report.problems.append(Problem("SyncLoop", message, failing=False))
        elif state.streak:
            state.streak.interrupted = True

    def _conclude(
        self, ref: ParentRef, parent: CachedObject | None, state: ParentState, report: Report, began: float
    ) -> None:
        error = report.error
        state.repeats = state.repeats + 1 if report.stale else 0
        if state.repeats > _QUIET_REPEATS and not error:
            error = SyncError(f"every attempt meets a conflict: {report.stale}")
        if error and not isinstance(error, HookThrottled):
            report.problems.insert(0, Problem.of(error))
        if parent and (report.problems or report.held or report.hook_events is not None):
            announcing.findings(self._events, self.binding.label, ref, parent, state, report)
        if report.only_own_change:
            self._queue.withdraw(ref, PARENT_CHANGED)

        if error or report.paused or report.failures:
            self.binding.limiter.distrust(ref)

        now = time.monotonic()
        if state.extra_at <= began:
            state.extra_at = math.inf
        if report.resync_after or report.waiting:
            state.extra_at = min(
                state.extra_at, now + (_POLL_SECONDS if report.waiting else report.resync_after or 0)
            )
        # The first period is cut short at random, which spreads the parents' resyncs from then on.
        state.resync_at = began + self._period * (
            random.uniform(0.5, 1) if state.resync_at == math.inf else 1
        )

        if isinstance(error, HookThrottled) and error.retry_after:
            self._queue.schedule(ref, error.retry_after, "Retry-After", urgent=True)
        elif error or (report.problems and report.failures):
            self._fail(ref, state, report, now)
        elif report.stale:
            self._queue.schedule(ref, _REPEAT.delay(state.repeats, random.random()), "conflict", urgent=True)
        else:
            self._succeed(ref, state, report, now)

    def _fail(self, ref: ParentRef, state: ParentState, report: Report, now: float) -> None:
        failures = report.failures
        message = report.message("; ".join(each.message for each in failures) or str(report.error))
        denied = any(each.denied for each in failures)
        self.failing.pop(ref, None)
        self.failing[ref] = Failure(message, denied)
        self._errors.inc()
        self._retries.inc()
        state.failures += 1
        delay = self._backoff.delay(state.failures, random.random())
        if self.binding.kind.spec.error_backoff is None:
            delay = min(
                delay, state.resync_at - now, state.extra_at - now, _DENIED_SECONDS if denied else math.inf
            )
        log.error(
            "sync failed",
            controller=self.binding.label,
            parent=str(ref),
            error=message,
            retry=round(max(delay, 0), 3),
        )
        # Many parents that fail at once must not crowd out the changes of those that work.
        self._queue.schedule(ref, max(delay, 0), "retry", urgent=False)

    def _succeed(self, ref: ParentRef, state: ParentState, report: Report, now: float) -> None:
        state.failures = 0
        self.failing.pop(ref, None)
        self.unsynced.discard(ref)
        if not (report.held or report.paused):
            self.binding.limiter.forget(ref)
        due = min(state.extra_at, state.resync_at)
        if due < math.inf:
            trigger = "resyncAfterSeconds" if due == state.extra_at else "resync"
            self._queue.schedule(ref, max(due - now, 0), trigger, urgent=False)
