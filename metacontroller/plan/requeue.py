"""Decides when a parent is synced next, if nothing changes before then."""

import math
from typing import NamedTuple

from metacontroller.model.backoff import Backoff
from metacontroller.model.errors import Origin
from metacontroller.model.reports import Reason
from metacontroller.model.specs import ControllerSpec
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.pending import Pending, Resync, Trigger
from metacontroller.plan.core.problems import Abort, Problem

_AFTER_CONFLICT = Backoff(0.005, 1)
_QUIET_CONFLICTS = 12
_DENIED_SECONDS = 10.0


class Policy(NamedTuple):
    """A controller's two schedules: resyncs while all is well, and retries after a failure."""

    period: float
    flush_interval: float
    """How long we trust what the server has told us of how it stores things."""
    backoff: Backoff
    backoff_is_binding: bool
    """Whether a resync that falls due must wait for the retry."""

    @classmethod
    def of(
        cls, spec: ControllerSpec, backoff: Backoff, resync_period: float | None, flush_interval: float
    ) -> "Policy":
        """The spec's settings, with the flags' where it has none."""
        if spec.resync_period_seconds is not None:
            resync_period = max(1, spec.resync_period_seconds)
        flush_interval = flush_interval or math.inf
        period = min(resync_period or math.inf, flush_interval)
        if spec.error_backoff is None:
            return cls(period, flush_interval, backoff, backoff_is_binding=False)
        initial = spec.error_backoff.initial_seconds or backoff.initial
        maximum = spec.error_backoff.max_seconds or max(initial, backoff.maximum)
        return cls(period, flush_interval, Backoff(initial, maximum), backoff_is_binding=True)


class Timers(NamedTuple):
    """What one parent's schedule carries from sync to sync."""

    failures: int = 0
    """Failed syncs in a row."""
    conflicts: int = 0
    """Syncs in a row that met a conflict."""
    resync_at: float = math.inf
    extra_at: float = math.inf
    """When the soonest sync that a plan has asked for is due."""
    extra_reason: Trigger = Trigger.RESYNC_AFTER
    flush_at: float = math.inf
    """The first sync from then on forgets what the server has told us."""


class Requeue(NamedTuple):
    """A parent's timers after a sync, and its next sync. That is infinitely far off if there is none."""

    timers: Timers
    resync: Resync

    @property
    def is_repeat(self) -> bool:
        """Whether the last sync has neither failed nor succeeded, and is simply to be made again."""
        return self.resync.reason in (Trigger.CONFLICT, Trigger.RETRY_AFTER)


def escalate_conflicts(outcome: Outcome, timers: Timers) -> Outcome:
    """The outcome, as a failure if conflicts have gone on for too long to be repeated quietly."""
    if outcome.abort or not outcome.plan.conflict or timers.conflicts < _QUIET_CONFLICTS:
        return outcome
    problem = Problem(Reason.SYNC_ERROR, f"every attempt meets a conflict: {outcome.plan.conflict}")
    return outcome._replace(abort=Abort(problem))


def requeue(
    outcome: Outcome, policy: Policy, timers: Timers, began: float, now: float, chance: float
) -> Requeue:
    """The next sync after one that ran from `began` to `now`. `chance` is a random number from 0 to 1."""
    # The first period is cut short at random, which spreads the parents' resyncs from then on.
    share = 1 - chance / 2 if timers.resync_at == math.inf else 1
    flushed = timers.flush_at <= began or timers.flush_at == math.inf
    pending = outcome.pending
    extra_at, extra_reason = _extra(outcome.plan.resync, timers, began, now)
    timers = timers._replace(
        conflicts=timers.conflicts + 1 if Pending.CONFLICT in pending else 0,
        resync_at=began + policy.period * share,
        extra_at=extra_at,
        extra_reason=extra_reason,
        flush_at=began + policy.flush_interval * share if flushed else timers.flush_at,
    )
    due = min(timers.resync_at, timers.extra_at, timers.flush_at)

    if outcome.abort and outcome.abort.retry_after:
        return Requeue(timers, Resync(outcome.abort.retry_after, Trigger.RETRY_AFTER))
    if Pending.FAILURE in pending:
        timers = timers._replace(failures=timers.failures + 1)
        delay = policy.backoff.delay(timers.failures, chance)
        if not policy.backoff_is_binding:
            denied = any(problem.origin is Origin.MISSING_RIGHT for problem in outcome.failures)
            delay = min(delay, due - now, _DENIED_SECONDS if denied else math.inf)
        return Requeue(timers, Resync(max(delay, 0), Trigger.RETRY))
    if Pending.CONFLICT in pending:
        return Requeue(timers, Resync(_AFTER_CONFLICT.delay(timers.conflicts, chance), Trigger.CONFLICT))
    if timers.failures:
        timers = timers._replace(failures=0)
    if Pending.NEXT_STEP in pending:
        return Requeue(timers, Resync(0, Trigger.NEXT_STEP))
    return Requeue(timers, Resync(max(due - now, 0), extra_reason if due == extra_at else Trigger.RESYNC))


def _extra(asked: Resync | None, timers: Timers, began: float, now: float) -> tuple[float, Trigger]:
    """The soonest sync that a plan has asked for. A later plan can bring it forward, but not postpone it."""
    outstanding = timers.extra_at if timers.extra_at > began else math.inf
    if asked and now + asked.after < outstanding:
        return now + asked.after, asked.reason
    return outstanding, timers.extra_reason
