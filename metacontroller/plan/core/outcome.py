"""The outcome of a sync, from which its status, Events, log lines, preview and next timer are all derived."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import msgspec

from metacontroller.model.errors import ApiError
from metacontroller.model.objects import CachedObject
from metacontroller.plan.core.baseline import Standing
from metacontroller.plan.core.parent_edits import KnownStatus
from metacontroller.plan.core.pending import POLL, Pending, Reasons, is_repeatable
from metacontroller.plan.core.plan import NOTHING_TO_DO, Plan, Step
from metacontroller.plan.core.problems import Abort, Problem
from metacontroller.plan.core.writes import Write


class State(Enum):
    """How one step ended."""

    DONE = auto()
    """The step's write succeeded, or the step turned out to need none."""
    SKIPPED = auto()
    """The step was not tried, because of an earlier step or the deletion limit."""
    CONFLICT = auto()
    FAILED = auto()


class Result(msgspec.Struct, frozen=True):
    """The result of one step."""

    step: Step
    state: State
    write: Write | None = None
    """The write that the server accepted for the step."""
    stored: CachedObject | None = None
    """The server's response to that write."""


class Refusal(NamedTuple):
    """A child's write that the server refused, and that may be worth another try."""

    write: Write
    error: ApiError


class Outcome(NamedTuple):
    """Everything that a sync has done and found so far."""

    plan: Plan = NOTHING_TO_DO
    """The sum of the executed plans, with the problems, holds and conflicts that execution added."""
    parent: CachedObject | None = None
    """The parent after our own writes."""
    parent_gone: bool = False
    """Whether we removed the parent's last finalizer."""
    parent_edited: bool = False
    """Whether one of our writes found that someone else had changed more than the parent's status."""
    results: Sequence[Result] = ()
    refusals: Sequence[Refusal] = ()
    abort: Abort | None = None
    known_status: KnownStatus | None = None
    only_own_change: bool = False
    """Whether the parent's only change during a failed sync was our writing that failure into its status.

    The watch event of that write must not retry the sync. The server may word its refusal differently each
    time, and each retry would then write again and defeat the backoff.
    """

    def adding(self, plan: Plan) -> "Outcome":
        """A copy with one more plan added, for its problems and the like. Its stages are not executed."""
        return self if plan is NOTHING_TO_DO else self._replace(plan=self.plan + plan)

    @property
    def written(self) -> list[Write]:
        """The writes that were made, in order."""
        return [result.write for result in self.results if result.write]

    @property
    def failures(self) -> list[Problem]:
        """Why the sync failed, beginning with the error that aborted it. Empty if the sync did not fail."""
        # Concurrent writes may have failed with identical messages, so duplicates are removed.
        failing = list(dict.fromkeys(problem for problem in self.plan.problems if problem.failing))
        return [self.abort.problem, *failing] if self.abort else failing

    @property
    def pending(self) -> Reasons:
        """Every reason why the parent is not done. `pending.py` says how each reason is used."""
        plan = self.plan
        if not (plan.waits or plan.held or plan.conflict or plan.problems or self.abort):
            return plan.pending
        implied = {
            Pending.DEPENDENCY: plan.waits,
            Pending.APPROVAL: plan.held,
            Pending.CONFLICT: plan.conflict,
            Pending.FAILURE: self.abort or any(problem.failing for problem in plan.problems),
        }
        return plan.pending.union(reason for reason, evidence in implied.items() if evidence)

    def settled_parent(self, shown: CachedObject) -> CachedObject | None:
        """The version of the parent for which the same children and reply would need nothing, if any.

        That is the version that the hook was shown, if the sync wrote nothing. If it only replaced the status
        of that very version, then it is the result. Our own write brings another sync, which most hooks
        answer as before.
        """
        if not is_repeatable(self.pending) or self.plan.resync == POLL:
            return None
        match [result for result in self.results if result.write]:
            case []:
                return shown
            case [
                Result(write=Write(action="status", partial=False, before=CachedObject() as before)) as result
            ]:
                return result.stored if before.content_version == shown.content_version else None
        return None

    @property
    def is_unexplained(self) -> bool:
        """Whether deletions are held because nothing explains them, and not by deletionLimit."""
        return self.plan.baseline is not None and self.plan.baseline.standing is Standing.HELD

    @property
    def why_held(self) -> str:
        """A sentence that names the held deletions, and what holds them."""
        children = ", ".join(map(str, self.plan.held))
        if self.is_unexplained:
            return f"the hook no longer returns {children}, though nothing has changed that would explain it"
        return f"deletionLimit holds the deletion of {children}"
