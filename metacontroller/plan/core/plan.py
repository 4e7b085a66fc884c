"""A plan: the steps of a sync, in order, as data. `sync/execute.py` carries one out.

Which writes must wait for which. Those to different objects of one kind need not.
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


class ChildState(NamedTuple):
    """A returned child, and how it stood before this sync's writes."""

    desired: Desired
    live: CachedObject | None
    is_current: bool
    """Whether it is as the latest reply wants it."""


class OptionalCreate(NamedTuple):
    """Creates an object of our own, unless it exists or we have no right to."""

    write: Write
    consequence: str
    """What it means to do without it. It is logged once."""


Step = Write | OptionalCreate | DeletionReservation | CheckedDeletion | MetadataEdit | StatusEdit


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


class StatusInputs(NamedTuple):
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

    Every planner returns one, and plans add up: the sum runs the stages of each in order, has all of their
    problems, waits and pending reasons, and asks for the soonest resync. Of the remaining fields it takes the
    first that is set.
    """

    stages: Sequence[Stage] = ()
    problems: Sequence[Problem] = ()
    pending: Reasons = DONE
    """The reasons that no other field shows. `Outcome.pending` has them all."""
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
    """What later replies are compared with. None if the present baseline stands."""
    cache: ChildCache | None = None
    decisions: Decisions | None = None
    """This and `cache` are None if the children were not looked at, and then the earlier ones stand."""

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
        """What still holds in a later sync that finds the same objects and gets the same reply."""
        if not (self.pending or self.waits or self.resync or self.baseline):
            # Most parents are simply done, and can share one value.
            return NOTHING_TO_DO
        return Plan(pending=self.pending, waits=self.waits, resync=self.resync, baseline=self.baseline)


NOTHING_TO_DO = Plan()


_NEEDED_BY_OTHERS = ("Namespace", "CustomResourceDefinition", "ServiceAccount")


def deletion_stages(deletions: Sequence[CheckedDeletion], on_failure: Stops = Stops.NOTHING) -> list[Stage]:
    """The stages for these deletions, one kind after another as they come."""
    by_kind = groupby(deletions, key=lambda each: each.deletion.resource)
    return [Stage(list(steps), on_failure, at_once=True) for _, steps in by_kind]


def write_stages(writes: Sequence[Write], *, may_retry: bool) -> list[Stage]:
    """The stages for writes to different objects: first the kinds that others need, then by API group."""
    by_kind = groupby(sorted(writes, key=_rank), key=_rank)
    return [Stage(list(steps), Stops.NOTHING, may_retry=may_retry, at_once=True) for _, steps in by_kind]


def side_by_side(by_object: Sequence[Sequence[Write]]) -> list[Stage]:
    """The stages that keep each object's writes in order: every first write, then every second, and so on."""
    rounds = ([write for write in writes if write] for writes in zip_longest(*by_object))
    return [Stage(writes, Stops.NOTHING, at_once=True) for writes in rounds]


def _rank(write: Write) -> tuple[bool, str, str, str]:
    resource = write.resource
    return resource.kind not in _NEEDED_BY_OTHERS, resource.group, resource.api_version, resource.kind
