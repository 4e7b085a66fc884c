"""Decides when a parent is synced next, if nothing changes before then."""

import math
from typing import NamedTuple

import msgspec

from metacontroller.model.backoff import Backoff
from metacontroller.model.errors import Origin
from metacontroller.model.reports import Reason
from metacontroller.model.specs import ControllerSpec
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.pending import Pending, Resync, Trigger
from metacontroller.plan.core.problems import Abort, Problem

_AFTER_CONFLICT = Backoff(0.005, 1)
_MAX_QUIET_SECONDS = 60
_MAX_QUIET_REPEATS = 12
_DENIED_SECONDS = 10
"""The maximum delay after a denial. Nothing tells us when a right is granted, so we must keep trying."""
_ACCOUNT_DENIED_SECONDS = 8
"""The maximum delay after an account's denial, whatever errorBackoff says. A grant must work within 10 s."""


class Policy(NamedTuple):
    """A controller's two schedules: resyncs while all is well, and retries after a failure."""

    period: float
    flush_interval: float
    """How many seconds we cache what the server's answers have shown about how it stores objects."""
    backoff: Backoff
    backoff_is_binding: bool
    """Whether a resync that falls due must wait for the retry."""

    @classmethod
    def of(
        cls, spec: ControllerSpec, backoff: Backoff, resync_period: float | None, flush_interval: float
    ) -> "Policy":
        """Build a controller's policy from its spec. The other arguments are the values of the flags."""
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
    """The state of one parent's schedule, carried from each sync to the next."""

    failures: int = 0
    """Failed syncs in a row."""
    conflicts: int = 0
    """Syncs in a row that hit a conflict."""
    unfinished: int = 0
    """Syncs in a row that left writes for a later turn."""
    refusals: int = 0
    """Syncs in a row whose hook answered 429 with a Retry-After."""
    refused_since: float = math.inf
    """When the first of those ended."""
    resync_at: float = math.inf
    extra_at: float = math.inf
    """When the soonest sync that a plan has asked for is due."""
    extra_reason: Trigger = Trigger.RESYNC_AFTER
    flush_at: float = math.inf
    """When the cached answers of the server expire. The first sync after that drops them."""


class Requeue(msgspec.Struct, frozen=True):
    """A parent's timers after a sync, and its next sync. The delay is infinite if no sync is scheduled."""

    timers: Timers
    resync: Resync

    @property
    def failing_at(self) -> float:
        """When a parent that is only waiting out a Retry-After comes to count as failing."""
        return self.timers.refused_since + _MAX_QUIET_SECONDS

    @property
    def is_repeat(self) -> bool:
        """Whether the last sync neither failed nor succeeded, and only has to be repeated."""
        return self.resync.reason in (Trigger.CONFLICT, Trigger.RETRY_AFTER, Trigger.NEXT_TURN)


def escalate(outcome: Outcome, timers: Timers, now: float) -> Outcome:
    """Turn a conflict, or a hook's Retry-After, into a failure once it has gone on for too long."""
    abort = outcome.abort
    if abort and abort.retry_after:
        if timers.refusals < _MAX_QUIET_REPEATS and now - timers.refused_since < _MAX_QUIET_SECONDS:
            return outcome
        return outcome._replace(abort=abort._replace(throttled=False))
    if abort or not outcome.plan.conflict or timers.conflicts < _MAX_QUIET_REPEATS:
        return outcome
    problem = Problem(Reason.SYNC_ERROR, f"every attempt hits a conflict: {outcome.plan.conflict}")
    return outcome._replace(abort=Abort(problem))


def requeue(
    outcome: Outcome, policy: Policy, timers: Timers, began: float, now: float, chance: float
) -> Requeue:
    """Schedule the sync after one that ran from `began` to `now`. `chance` is random, from 0 to 1."""
    # Shorten the first period by a random amount. Otherwise parents that were first synced together, as after
    # a restart, would all resync together in every period.
    fraction = 1 - chance / 2 if timers.resync_at == math.inf else 1
    flushed = timers.flush_at <= began or timers.flush_at == math.inf
    pending = outcome.pending
    extra_at, extra_reason = _soonest_requested(outcome.plan.resync, timers, began=began, now=now)
    retry_after = outcome.abort.retry_after if outcome.abort else None
    timers = timers._replace(
        unfinished=timers.unfinished + 1 if Pending.YIELDED in pending else 0,
        refusals=timers.refusals + 1 if retry_after else 0,
        refused_since=min(timers.refused_since, now) if retry_after else math.inf,
        conflicts=timers.conflicts + 1 if Pending.CONFLICT in pending else 0,
        resync_at=began + policy.period * fraction,
        extra_at=extra_at,
        extra_reason=extra_reason,
        flush_at=began + policy.flush_interval * fraction if flushed else timers.flush_at,
    )
    due = min(timers.resync_at, timers.extra_at, timers.flush_at)

    if outcome.abort and retry_after:
        # The hook's own delay holds even once its refusals count as a failure.
        return Requeue(
            timers, Resync(retry_after, Trigger.RETRY_AFTER if outcome.abort.throttled else Trigger.RETRY)
        )
    if Pending.FAILURE in pending:
        timers = timers._replace(failures=timers.failures + 1)
        delay = policy.backoff.delay(timers.failures, chance)
        origins = {problem.origin for problem in outcome.failures}
        if not policy.backoff_is_binding:
            delay = min(delay, due - now, _DENIED_SECONDS if Origin.MISSING_RIGHT in origins else math.inf)
        if Origin.ACCOUNT_RIGHT in origins:
            delay = min(delay, _ACCOUNT_DENIED_SECONDS)
        return Requeue(timers, Resync(max(delay, 0), Trigger.RETRY))
    if Pending.CONFLICT in pending:
        return Requeue(timers, Resync(_AFTER_CONFLICT.delay(timers.conflicts, chance), Trigger.CONFLICT))
    if Pending.YIELDED in pending:
        return Requeue(timers, Resync(0, Trigger.NEXT_TURN))
    if timers.failures:
        timers = timers._replace(failures=0)
    if Pending.NEXT_STEP in pending:
        return Requeue(timers, Resync(0, Trigger.NEXT_STEP))
    return Requeue(timers, Resync(max(due - now, 0), extra_reason if due == extra_at else Trigger.RESYNC))


def _soonest_requested(
    asked: Resync | None, timers: Timers, began: float, now: float
) -> tuple[float, Trigger]:
    """The time and reason of the soonest sync that a plan has requested.

    A later plan can bring that sync forward, but cannot postpone it.
    """
    outstanding = timers.extra_at if timers.extra_at > began else math.inf
    if asked and now + asked.after < outstanding:
        return now + asked.after, asked.reason
    return outstanding, timers.extra_reason
