"""What came of a sync. Its status, Events, log lines, preview and next timer are all made from this."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from metacontroller.model.errors import ApiError
from metacontroller.model.objects import CachedObject
from metacontroller.plan.baseline import Standing
from metacontroller.plan.findings import NO_CONCLUSION, NO_FOLLOWUP, Conclusion, Followup
from metacontroller.plan.learnt import Learnt
from metacontroller.plan.ownership.deletion import Deletion
from metacontroller.plan.parent import KnownStatus
from metacontroller.plan.problems import Abort, Problem
from metacontroller.plan.stages import Step
from metacontroller.plan.writes import Write


class State(Enum):
    """How one step ended."""

    DONE = auto()
    """It was written, or turned out to need no write."""
    SKIPPED = auto()
    """It was not tried, because of an earlier step or the deletion limit."""
    CONFLICT = auto()
    FAILED = auto()


class Result(NamedTuple):
    """What became of one step."""

    step: Step
    state: State
    write: Write | None = None
    """The write that the server accepted for it."""
    stored: CachedObject | None = None
    """The server's answer to that write."""


class Refusal(NamedTuple):
    """A child's write that the server refused, and that may be worth another try."""

    write: Write
    error: ApiError


class Outcome(NamedTuple):
    """Everything that a sync has done and found so far."""

    parent: CachedObject | None = None
    """The parent after our own writes."""
    parent_gone: bool = False
    """We took the last finalizer off."""
    parent_edited: bool = False
    """One of our writes found that someone else had changed more than its status."""
    results: Sequence[Result] = ()
    problems: Sequence[Problem] = ()
    refusals: Sequence[Refusal] = ()
    held: Sequence[Deletion] = ()
    """The deletions that wait for an approval."""
    conflict: str | None = None
    """What changed under the sync, which must therefore be repeated."""
    abort: Abort | None = None
    conclusion: Conclusion = NO_CONCLUSION
    followup: Followup = NO_FOLLOWUP
    learnt: Learnt | None = None
    """None if the children were not looked at."""
    known_status: KnownStatus | None = None
    only_own_change: bool = False
    """The parent changed during the sync only by our saying that the sync failed."""

    @property
    def written(self) -> list[Write]:
        """The writes that were made, in order."""
        return [result.write for result in self.results if result.write]

    @property
    def failures(self) -> list[Problem]:
        """Why the sync failed, beginning with what ended it. Empty if it did not fail."""
        # Writes that were under way together may have failed in the very same words.
        failing = list(dict.fromkeys(problem for problem in self.problems if problem.failing))
        return [self.abort.problem, *failing] if self.abort else failing

    @property
    def is_unexplained(self) -> bool:
        """Whether `held` is held because nothing explains it, and not by deletionLimit."""
        baseline = self.followup.baseline
        return baseline is not None and baseline.standing is Standing.HELD

    @property
    def why_held(self) -> str:
        """A sentence that names the held deletions, and what holds them."""
        children = ", ".join(map(str, self.held))
        if self.is_unexplained:
            return f"the hook no longer returns {children}, though nothing has changed that would explain it"
        return f"deletionLimit holds the deletion of {children}"

    @property
    def is_complete(self) -> bool:
        """Whether nothing that was planned has failed, been held or been put off."""
        return not (self.conflict or self.failures or self.held or self.followup.waiting)

    @property
    def is_no_op(self) -> bool:
        """Whether the same objects and the same reply would again need nothing."""
        if self.followup.polling or self.followup.unwatched:
            return False
        return not (self.written or self.failures or self.conflict or self.held)
