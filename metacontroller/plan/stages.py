"""A plan: the steps of a sync, in order, as data. `sync/execute.py` carries one out."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from metacontroller.plan.findings import Conclusion, Followup
from metacontroller.plan.learnt import Learnt
from metacontroller.plan.ownership.deletion import Admission, CheckedDeletion, Deletion
from metacontroller.plan.parent import MetadataEdit, StatusEdit
from metacontroller.plan.problems import Problem
from metacontroller.plan.writes import Write


class OptionalCreate(NamedTuple):
    """Creates an object of our own, unless it exists or we have no right to."""

    write: Write
    consequence: str
    """What it means to do without it. It is logged once."""


Step = Write | OptionalCreate | Admission | CheckedDeletion | MetadataEdit | StatusEdit


class Stops(Enum):
    """What is left undone when a step fails."""

    NOTHING = auto()
    STAGE = auto()
    """The rest of its stage."""
    PLAN = auto()
    """The rest of its plan. The parent's status is still written."""
    SYNC = auto()
    """Everything."""


class Stage(NamedTuple):
    """Steps that fail in the same way. A stage begins when the one before it has ended."""

    steps: Sequence[Step]
    on_failure: Stops = Stops.SYNC
    purpose: str | None = None
    """Completes "cannot …" in the message of a failure."""
    may_retry: bool = False
    """Whether the server's refusals are left for `plan_retries` to judge."""
    at_once: bool = False
    """Whether its steps are independent, so that several may be under way. Else they go one by one."""


class Plan(NamedTuple):
    """Stages of writes, and what planning found on the way."""

    stages: Sequence[Stage] = ()
    problems: Sequence[Problem] = ()
    conflict: str | None = None
    """What changed during planning, so that the sync must be repeated."""
    conclusion: Conclusion | None = None
    followup: Followup | None = None
    learnt: Learnt | None = None
    held: Sequence[Deletion] = ()
    """The deletions that are held because nothing explains them."""

    @property
    def steps(self) -> list[Step]:
        """Every step, in order."""
        return [step for stage in self.stages for step in stage.steps]


NOTHING_TO_DO = Plan()
