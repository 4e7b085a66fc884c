"""Decides when a parent is synced next, if nothing changes before then."""

import math
from typing import NamedTuple

from metacontroller.model.backoff import Backoff
from metacontroller.model.specs import ControllerSpec
from metacontroller.plan.outcome import Outcome
from metacontroller.plan.problems import Abort, Problem

_AFTER_CONFLICT = Backoff(0.005, 1)
_QUIET_CONFLICTS = 12
_POLL_SECONDS = 0.5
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
    """When the hook's resyncAfterSeconds, or our next poll, is due."""
    flush_at: float = math.inf
    """The first sync from then on forgets what the server has told us."""


class Requeue(NamedTuple):
    """A parent's next sync."""

    timers: Timers
    delay: float
    """Infinite if there is none."""
    trigger: str
    is_retry: bool = False
    """Whether the last sync counts as failed."""
    is_repeat: bool = False
    """Whether it has neither failed nor succeeded."""

    @property
    def urgent(self) -> bool:
        """Whether it goes ahead of resyncs. Many failing parents must not crowd out those that work."""
        return self.is_repeat


def escalate_conflicts(outcome: Outcome, timers: Timers) -> Outcome:
    """The outcome, as a failure if conflicts have gone on for too long to be repeated quietly."""
    if outcome.abort or not outcome.conflict or timers.conflicts < _QUIET_CONFLICTS:
        return outcome
    problem = Problem("SyncError", f"every attempt meets a conflict: {outcome.conflict}")
    return outcome._replace(abort=Abort(problem))


def requeue(
    outcome: Outcome, policy: Policy, timers: Timers, began: float, now: float, chance: float
) -> Requeue:
    """The next sync after one that ran from `began` to `now`. `chance` is a random number from 0 to 1."""
    # The first period is cut short at random, which spreads the parents' resyncs from then on.
    share = 1 - chance / 2 if timers.resync_at == math.inf else 1
    flushed = timers.flush_at <= began or timers.flush_at == math.inf
    timers = timers._replace(
        conflicts=timers.conflicts + 1 if outcome.conflict else 0,
        resync_at=began + policy.period * share,
        extra_at=_extra_at(outcome, timers, began, now),
        flush_at=began + policy.flush_interval * share if flushed else timers.flush_at,
    )
    due = min(timers.resync_at, timers.extra_at, timers.flush_at)

    if outcome.abort and outcome.abort.retry_after:
        return Requeue(timers, outcome.abort.retry_after, "Retry-After", is_repeat=True)
    if failures := outcome.failures:
        timers = timers._replace(failures=timers.failures + 1)
        delay = policy.backoff.delay(timers.failures, chance)
        if not policy.backoff_is_binding:
            denied = any(each.denied for each in failures)
            delay = min(delay, due - now, _DENIED_SECONDS if denied else math.inf)
        return Requeue(timers, max(delay, 0), "retry", is_retry=True)
    if outcome.conflict:
        return Requeue(timers, _AFTER_CONFLICT.delay(timers.conflicts, chance), "conflict", is_repeat=True)
    if timers.failures:
        timers = timers._replace(failures=0)
    trigger = "resyncAfterSeconds" if due == timers.extra_at else "resync"
    return Requeue(timers, max(due - now, 0), trigger)


def _extra_at(outcome: Outcome, timers: Timers, began: float, now: float) -> float:
    """A later reply can bring this sync forward, but not put it off."""
    pending = timers.extra_at if timers.extra_at > began else math.inf
    delay = _POLL_SECONDS if outcome.followup.polling else outcome.followup.resync_after
    return min(pending, now + delay) if delay else pending
