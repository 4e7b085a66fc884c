"""What a plan decides besides its writes, for the end of its sync and for the worker."""

from collections.abc import Sequence
from typing import NamedTuple

from metacontroller.model.jsontext import Object
from metacontroller.plan.baseline import Baseline
from metacontroller.plan.order.parent_readiness import ChildState
from metacontroller.plan.order.waiting import Waiting
from metacontroller.protocol.replies import HookEvent


class Conclusion(NamedTuple):
    """What the parent's status and our finalizer depend on. `plan_conclusion` adds how the writes went."""

    status: Object | None = None
    """As the hook returned it."""
    updated: Object | None = None
    """The Updated condition of a rolling update."""
    children: Sequence[ChildState] = ()
    """For the Ready condition, if the controller keeps one."""
    unfinished: bool = False
    """A child needs another sync to become as the hook wants it, though nothing has failed."""
    finalized: bool = False
    """Whether the finalize hook is done."""


class Followup(NamedTuple):
    """For the worker: what to report, and when to sync again."""

    events: Sequence[HookEvent] | None = None
    """Those of the reply. None if no reply was read."""
    paused: bool = False
    skipped: bool = False
    """The reply has skipChildren."""
    waiting: Sequence[Waiting] = ()
    polling: bool = False
    """Something is under way that no watch will tell us about."""
    unwatched: bool = False
    """The plan rests on something that the cache does not hold, so the next sync must plan again."""
    resync_after: float | None = None
    resync_now: str | None = None
    """Why another sync must follow at once, although no object changes."""
    baseline: Baseline | None = None
    """What later replies are compared with, if that changes."""
    would_finalize: bool = False
    """Only in a preview: the parent is no longer selected, and its finalize hook was not called."""

    def repeated(self) -> "Followup":
        """The same for a later sync of the same objects and replies: without what is done only once."""
        lasting = self._replace(events=None, resync_now=None)
        # Most parents have nothing to follow up, and can share one value.
        return NO_FOLLOWUP if lasting == NO_FOLLOWUP else lasting


NO_CONCLUSION = Conclusion()
NO_FOLLOWUP = Followup()
