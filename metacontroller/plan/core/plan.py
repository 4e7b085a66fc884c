"""A plan: the steps of a sync as data, in the order in which `sync/execute.py` carries them out.

A `Plan` is a sequence of stages, together with everything else that planning has decided, such as problems
and the next resync. A `Stage` begins when the previous one has ended. It says whether its steps may run
concurrently, and what is skipped if one of them fails. Every planner returns a plan, and plans are combined
by adding them.

`deletion_stages`, `write_stages` and `side_by_side` group steps into stages, and so decide which writes wait
for which. Writes to different objects of one kind never need to wait for each other.
"""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from itertools import groupby, zip_longest
from typing import NamedTuple

import msgspec

from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject
from metacontroller.model.reports import Wait
from metacontroller.plan.core.baseline import Baseline
from metacontroller.plan.core.child_cache import ChildCache, Decisions
from metacontroller.plan.core.deletion import CheckedDeletion, Deletion, DeletionReservation
from metacontroller.plan.core.desired import Desired
from metacontroller.plan.core.parent_edits import MetadataEdit, StatusEdit
from metacontroller.plan.core.pending import DONE, Reasons, Resync
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.writes import Write
from metacontroller.protocol.replies import HookEvent

_NEEDED_BY_OTHERS = ("Namespace", "CustomResourceDefinition", "ServiceAccount")
"""The kinds that are written first, because other objects cannot be created without them."""


class ChildState(NamedTuple):
    """A returned child, and its state before this sync's writes."""

    desired: Desired
    live: CachedObject | None
    is_current: bool
    """Whether the live child matches the latest reply."""


class OptionalCreate(NamedTuple):
    """A step that creates an object for our own use, unless it exists or we lack the permission."""

    write: Write
    consequence: str
    """The consequence of not having the object. It is logged once."""


Step = Write | OptionalCreate | DeletionReservation | CheckedDeletion | MetadataEdit | StatusEdit


class Stops(Enum):
    """What is skipped when a step fails."""

    NOTHING = auto()
    STAGE = auto()
    """The rest of its stage."""
    PLAN = auto()
    """The rest of its plan. The parent's status is still written."""
    SYNC = auto()
    """The rest of the sync."""


class Stage(msgspec.Struct, frozen=True):
    """Steps whose failures are handled alike. A stage begins when the one before it has ended."""

    steps: Sequence[Step]
    on_failure: Stops = Stops.SYNC
    purpose: str | None = None
    """Completes "cannot …" in the message of a failure."""
    may_retry: bool = False
    """Whether a write that the server refuses is passed to `plan_retries`, instead of failing at once."""
    at_once: bool = False
    """Whether the steps are independent and may run concurrently. Otherwise they run one by one."""


class StatusInputs(msgspec.Struct, frozen=True):
    """What a reply contributes to the parent's status. `plan_conclusion` adds how the writes went."""

    status: Object | None = None
    """The status as the hook returned it."""
    updated: Object | None = None
    """The Updated condition of a rolling update."""
    children: Sequence[ChildState] = ()
    """The input of the Ready condition, if the controller keeps one."""
    finalized: bool = False
    """Whether the finalize hook is done."""


class Plan(msgspec.Struct, frozen=True):
    """Stages of writes, and everything else that planning has decided.

    Every planner returns a plan, and plans can be added. The sum runs the stages of each in order, has all of
    their problems, waits, held deletions and pending reasons, merges their caches, and asks for the earliest
    resync. For each remaining field it takes the first value that is set.
    """

    stages: Sequence[Stage] = ()
    problems: Sequence[Problem] = ()
    pending: Reasons = DONE
    """The pending reasons that no other field implies. `Outcome.pending` has all of them."""
    waits: Sequence[Wait] = ()
    held: Sequence[Deletion] = ()
    """The deletions that wait for an approval."""
    conflict: str | None = None
    """What changed during the sync, so that it must be repeated."""
    resync: Resync | None = None
    status: StatusInputs | None = None
    events: Sequence[HookEvent] | None = None
    """The Events that the hook asked us to record. None if this sync did not decode a reply."""
    baseline: Baseline | None = None
    """The baseline that later replies are compared with. None keeps the current baseline."""
    cache: ChildCache | None = None
    decisions: Decisions | None = None
    """Like `cache`, this is None if the sync did not examine the children. The earlier values are kept."""

    @classmethod
    def sum(cls, plans: Iterable["Plan"]) -> "Plan":
        """The sum of any number of plans, in linear time."""
        parts = [plan for plan in plans if plan is not NOTHING_TO_DO]
        if len(parts) < 2:
            return parts[0] if parts else NOTHING_TO_DO
        stages: list[Stage] = []
        problems: list[Problem] = []
        waits: list[Wait] = []
        held: list[Deletion] = []
        caches = []
        pending = DONE
        conflict = resync = status = events = baseline = decisions = None
        for plan in parts:
            stages += plan.stages
            problems += plan.problems
            waits += plan.waits
            held += plan.held
            pending = pending | plan.pending if plan.pending else pending
            conflict = conflict or plan.conflict
            resync = min(resync, plan.resync) if resync and plan.resync else resync or plan.resync
            status = status or plan.status
            events = plan.events if events is None else events
            baseline = baseline or plan.baseline
            decisions = decisions or plan.decisions
            if plan.cache:
                caches.append(plan.cache)
        return cls(
            stages=stages,
            problems=problems,
            pending=pending,
            waits=waits,
            held=held,
            conflict=conflict,
            resync=resync,
            status=status,
            events=events,
            baseline=baseline,
            cache=ChildCache.merged(caches) if caches else None,
            decisions=decisions,
        )

    def __add__(self, other: "Plan") -> "Plan":
        return Plan.sum((self, other))

    @property
    def steps(self) -> list[Step]:
        """Every step, in order."""
        return [step for stage in self.stages for step in stage.steps]

    @property
    def writes(self) -> list[Write]:
        """The steps that are plain writes, in order."""
        return [step for step in self.steps if isinstance(step, Write)]

    def repeated(self) -> "Plan":
        """The part of the plan that also applies to a later sync with the same objects and the same reply."""
        if not (self.pending or self.waits or self.resync or self.baseline):
            # Most parents are simply done, and can share one value.
            return NOTHING_TO_DO
        return Plan(pending=self.pending, waits=self.waits, resync=self.resync, baseline=self.baseline)


NOTHING_TO_DO = Plan()


def deletion_stages(deletions: Sequence[CheckedDeletion], on_failure: Stops = Stops.NOTHING) -> list[Stage]:
    """Group deletions into stages: one for each run of deletions of the same kind, in the given order."""
    by_kind = groupby(deletions, key=lambda step: step.deletion.resource)
    return [Stage(list(steps), on_failure, at_once=True) for _, steps in by_kind]


def write_stages(writes: Sequence[Write], *, may_retry: bool) -> list[Stage]:
    """Group writes to different objects into a stage for each kind.

    The kinds that other objects need come first. The rest are sorted by API group.
    """
    by_kind = groupby(sorted(writes, key=_rank), key=_rank)
    return [Stage(list(steps), Stops.NOTHING, may_retry=may_retry, at_once=True) for _, steps in by_kind]


def side_by_side(by_object: Sequence[Sequence[Write]]) -> list[Stage]:
    """Group writes into stages that keep each object's order: all first writes, then all second, etc."""
    rounds = ([write for write in writes if write] for writes in zip_longest(*by_object))
    return [Stage(writes, Stops.NOTHING, at_once=True) for writes in rounds]


def _rank(write: Write) -> tuple[bool, str, str, str]:
    resource = write.resource
    return resource.kind not in _NEEDED_BY_OTHERS, resource.group, resource.api_version, resource.kind
