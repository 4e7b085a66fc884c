"""Which of a controller's parents are paused, waiting and so on, kept so that counting scans no parents."""

from typing import NamedTuple

from metacontroller.model.objects import CachedObject, dig
from metacontroller.model.status import seconds_since
from metacontroller.plan import canary, lifecycle
from metacontroller.plan.loops import Streak
from metacontroller.plan.outcome import Outcome
from metacontroller.plan.spec import ParentRef, Spec
from metacontroller.runtime.clock import Clock


class Counts(NamedTuple):
    """How many parents are in each state. The names are those of the status fields."""

    waiting: int = 0
    paused: int = 0
    looping: int = 0
    finalizing: int = 0


class Finalizing(NamedTuple):
    """A parent that is finalizing, for how many seconds it has been, and since when."""

    ref: ParentRef
    seconds: float
    since: float


class ParentStates:
    """Is told of each version of a parent and of each sync, and answers for the status and the gauges."""

    def __init__(self, spec: Spec, clock: Clock) -> None:
        self.on_canary: set[ParentRef] = set()
        self._spec = spec
        self._clock = clock
        self._paused: set[ParentRef] = set()
        self._waiting: set[ParentRef] = set()
        self._loops: dict[ParentRef, Streak] = {}
        self._finalizing: dict[ParentRef, float] = {}
        """Since when, in seconds since 1970."""

    def note_parent(self, ref: ParentRef, parent: CachedObject) -> None:
        """Take in what a version of the parent says, which holds even if no worker gets round to it."""
        _include(self.on_canary, ref, canary.is_on_canary(self._spec.type.spec, parent))
        _include(self._paused, ref, self._spec.type.pauses(parent))
        if not lifecycle.is_finalizing(self._spec, ref.resource, parent):
            self._finalizing.pop(ref, None)
        elif ref not in self._finalizing:
            self._finalizing[ref] = self._finalizing_since(parent)

    def note_sync(self, ref: ParentRef, outcome: Outcome, streak: Streak | None) -> None:
        """Take in what a sync has found. One that ended early knows nothing of who waits."""
        if not (outcome.abort or outcome.conflict):
            _include(self._waiting, ref, bool(outcome.followup.waiting) or outcome.followup.skipped)
        if streak and streak.loop:
            self._loops[ref] = streak
        else:
            self._loops.pop(ref, None)

    def forget(self, ref: ParentRef) -> None:
        """Drop a parent that is gone, or no longer ours."""
        for refs in (self.on_canary, self._paused, self._waiting):
            refs.discard(ref)
        self._loops.pop(ref, None)
        self._finalizing.pop(ref, None)

    def counts(self) -> Counts:
        """How many parents are in each state now."""
        now = self._clock.now()
        looping = [streak for streak in self._loops.values() if streak.goes_on(now)]
        return Counts(len(self._waiting), len(self._paused), len(looping), len(self._finalizing))

    def oldest_finalizing(self) -> Finalizing | None:
        """The parent that has been finalizing for longest, if any is."""
        if not self._finalizing:
            return None
        ref = min(self._finalizing, key=self._finalizing.__getitem__)
        since = self._finalizing[ref]
        # The deletionTimestamp of an object with a grace period lies in the future.
        return Finalizing(ref, max(0, self._clock.unix_time() - since), since)

    def _finalizing_since(self, parent: CachedObject) -> float:
        """A deletion is dated in the object. That it is no longer selected is dated from our noticing."""
        now = self._clock.unix_time()
        deleted_at = dig(parent.decode(), "metadata", "deletionTimestamp") if parent.body else None
        return now - (seconds_since(deleted_at, now) or 0)


def _include(refs: set[ParentRef], ref: ParentRef, included: bool) -> None:
    if included:
        refs.add(ref)
    else:
        refs.discard(ref)
