"""A plan: the steps of a sync, in order, as data. `sync/execute.py` carries one out."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from metacontroller.model.jsontext import Object
from metacontroller.plan.apply.comparison import InSync
from metacontroller.plan.order.parent_readiness import ChildState
from metacontroller.plan.order.waiting import Waiting
from metacontroller.plan.ownership.deletion import Admission, CheckedDeletion
from metacontroller.plan.parent import MetadataEdit, StatusEdit
from metacontroller.plan.problems import Problem
from metacontroller.plan.writes import Write
from metacontroller.protocol.replies import HookEvent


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
    """Steps that are taken one after another, and fail in the same way."""

    steps: Sequence[Step]
    on_failure: Stops = Stops.SYNC
    purpose: str | None = None
    """Completes "cannot …" in the message of a failure."""
    may_retry: bool = False
    """Whether the server's refusals are left for `plan_retries` to judge."""


class Followup(NamedTuple):
    """What a plan has decided for after its writes: the status, Events, the next sync, and what to keep."""

    status: Object | None = None
    """As the hook returned it."""
    updated: Object | None = None
    """The Updated condition of a rolling update."""
    finalized: bool = False
    """Whether the finalize hook is done."""
    events: Sequence[HookEvent] | None = None
    """Those of the reply. None if no reply was read."""
    paused: bool = False
    skipped: bool = False
    """The reply has skipChildren."""
    waiting: Sequence[Waiting] = ()
    children: Sequence[ChildState] | None = None
    """For the Ready condition. None if there is none, or the children were not looked at."""
    judged_by_hook: frozenset[str] | None = None
    """None unless the children's readiness matters. Else the UIDs of those that have the hook's verdict."""
    unfinished: bool = False
    """A child needs another sync to become as the hook wants it, though nothing has failed."""
    polling: bool = False
    """Something is under way that no watch will tell us about."""
    unwatched: bool = False
    """The plan rests on something that the cache does not hold, so the next sync must plan again."""
    resync_after: float | None = None
    resync_now: str | None = None
    """Why another sync must follow at once, although no object changes."""
    in_sync: Mapping[str, InSync] | None = None
    """What is now known of the children, by UID. None if they were not looked at."""
    known_patches: Mapping[tuple[str, str], int] | None = None
    """The next `Snapshot.known_patches`."""
    hidden: frozenset[str] | None = None
    """The next `Snapshot.hidden`."""
    deferred: frozenset[str] = frozenset()
    """The next `Snapshot.deferred`."""


class Plan(NamedTuple):
    """Stages of writes, and what planning found on the way."""

    stages: Sequence[Stage] = ()
    problems: Sequence[Problem] = ()
    conflict: str | None = None
    """What changed during planning, so that the sync must be repeated."""
    followup: Followup | None = None

    @property
    def steps(self) -> list[Step]:
        """Every step, in order."""
        return [step for stage in self.stages for step in stage.steps]


NOTHING_TO_DO = Plan()
NO_FOLLOWUP = Followup()
