"""Holds a child back until each child that it depends on is as the reply wants it, and ready."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from metacontroller.model import names
from metacontroller.model.objects import format_key
from metacontroller.model.reports import Reason, Wait, WaitReason
from metacontroller.plan.children.planner import ChildPlan, ChildPlanner
from metacontroller.plan.children.returned import Returned
from metacontroller.plan.core.desired import Desired, Identity
from metacontroller.plan.core.pending import IN_PROGRESS, Pending
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import CHECKPOINT, NeedsServer
from metacontroller.plan.core.readiness import (
    OUTDATED,
    READY,
    UNREADY_BY_HOOK,
    Health,
    Readiness,
    not_ready,
    readiness_of,
)
from metacontroller.plan.core.revisions import LATEST
from metacontroller.plan.order.dependencies import Graph

_WAIT_REASONS = {OUTDATED: WaitReason.OUTDATED, UNREADY_BY_HOOK: WaitReason.HOOK_VERDICT}


class Blocker(NamedTuple):
    """The dependency that a child is waiting for."""

    identity: Identity
    readiness: Readiness
    needs_write: bool
    """Whether it waits for a write of ours, and not for the cluster."""

    @property
    def name(self) -> str:
        """The dependency, as messages name it."""
        group_kind, key = self.identity
        return f"{group_kind.partition('.')[0]} {format_key(key)}"

    def __str__(self) -> str:
        return f"{self.name}, which {self.readiness.why}"


def graphs_of(returned: Sequence[Returned], parent_namespace: str) -> list[Graph]:
    """The dependencies in each revision's reply; none at all if no child has any. Raises HookFailed."""
    if not any(each.has_dependencies for each in returned):
        return []
    return [Graph(each.named, each.nameless, each.unserved, parent_namespace) for each in returned]


class Gate:
    """Says which children must wait, given the plans that they would have if none did."""

    def __init__(self, planner: ChildPlanner, graphs: Sequence[Graph], latest: Iterable[ChildPlan]) -> None:
        """`latest` are the plans that follow the latest reply. A child without one is still to be rolled."""
        self._planner = planner
        self._graphs = graphs
        self._latest = {plan.desired.identity: plan for plan in latest} if graphs else {}
        self._judged: dict[tuple[Identity, bool], Blocker | None] = {}

    def blocker(self, child: Desired, position: int = LATEST) -> Blocker | None:
        """What a child of the reply at this position must wait for, if anything. A failure comes first."""
        if not child.depends_on:
            return None
        dependencies = self._graphs[position].of(child)
        blockers = [found for each in dependencies if (found := self._judge(each, position == LATEST))]
        return min(blockers, key=_rank, default=None)

    def apply_all(self, plans: list[ChildPlan]) -> NeedsServer[list[ChildPlan]]:
        """`apply` for children that follow the latest reply."""
        if not self._graphs:
            return plans
        gated = []
        for plan in plans:
            yield CHECKPOINT
            gated.append(self.apply(plan))
        return gated

    def apply(self, plan: ChildPlan, position: int = LATEST) -> ChildPlan:
        """The plan as it is if it does nothing or may go ahead, and otherwise one that waits."""
        if plan.is_at_rest or plan.misplaced or not (blocker := self.blocker(plan.desired, position)):
            return plan
        # Whatever else was wrong with the plan may be for want of the dependency.
        idle = ChildPlan(plan.desired, pending=IN_PROGRESS | (plan.pending & {Pending.UNWATCHED}))
        return self._waiting(idle, self._action(plan), blocker)

    def explain(self, plan: ChildPlan, newest: Desired) -> ChildPlan:
        """The plan of a child on an older revision, with what keeps it from the latest, if anything does."""
        blocker = self.blocker(newest)
        if blocker is None or not plan.is_at_rest:
            return plan
        return self._waiting(
            plan, "update" if newest.rule and newest.rule.method.in_place else "recreate", blocker
        )

    def waiting_for_rollout(self) -> set[Identity]:
        """The children that wait, directly or through others, for one that has yet to move to the latest."""
        dependents: dict[Identity, list[Identity]] = {}
        for identity, plan in self._latest.items():
            if not plan.is_at_rest:
                for dependency in self._graphs[LATEST].of(plan.desired):
                    dependents.setdefault(dependency, []).append(identity)
        found: set[Identity] = set()
        stack = [each for each in dependents if each not in self._latest]
        while stack:
            following = set(dependents.get(stack.pop(), ())) - found
            found |= following
            stack += following
        return found

    def _waiting(self, plan: ChildPlan, action: str, blocker: Blocker) -> ChildPlan:
        dependency = self._latest.get(blocker.identity)
        is_next = not (blocker.needs_write and dependency and self.blocker(dependency.desired))
        waiting = Wait(
            child=str(plan.desired),
            action=action,
            dependency=blocker.name,
            reason=_WAIT_REASONS.get(blocker.readiness, WaitReason.NOT_READY),
            why=blocker.readiness.why,
            is_next=is_next,
        )
        if blocker.readiness.health is not Health.FAILED:
            return replace(plan, waiting=waiting)
        message = f"{waiting}; mend or delete that child, or have the hook return another"
        return replace(plan, waiting=waiting, problem=Problem(Reason.DEPENDENCY_FAILED, message))

    def _action(self, plan: ChildPlan) -> str:
        if plan.deletion:
            return "recreate"
        if plan.writes:
            return plan.writes[-1].action
        return "update" if self._planner.live(plan.desired) else "create"

    def _judge(self, identity: Identity, must_be_current: bool) -> Blocker | None:
        if (identity, must_be_current) not in self._judged:
            readiness, needs_write = self._readiness(identity, must_be_current)
            blocker = None if readiness.is_ready else Blocker(identity, readiness, needs_write)
            self._judged[identity, must_be_current] = blocker
        return self._judged[identity, must_be_current]

    def _readiness(self, identity: Identity, must_be_current: bool) -> tuple[Readiness, bool]:
        """A child on an older revision makes do with a ready dependency, which may have moved on."""
        plan = self._latest.get(identity)
        observed = self._planner.observed.get(identity)
        if plan and plan.is_unwatched and plan.is_at_rest:
            return _unwatched_readiness(plan.desired), False
        if observed is None:
            if self._graphs[LATEST].is_unserved(identity):
                return not_ready("is of a kind that the cluster lacks"), False
            return not_ready("does not exist yet"), True
        resource, obj = observed
        if must_be_current and not obj.terminating and not (plan and plan.is_at_rest):
            # Its status, good or bad, is that of the spec or the object which is about to be replaced.
            return OUTDATED, True
        return readiness_of(resource, obj, plan.desired.verdict if plan else None), False


def _rank(blocker: Blocker) -> tuple[bool, bool]:
    return blocker.readiness.health is not Health.FAILED, not blocker.needs_write


def _unwatched_readiness(child: Desired) -> Readiness:
    """All that we know of such a child is that it exists."""
    if child.verdict is not None:
        return READY if child.verdict else UNREADY_BY_HOOK
    if child.resource.built_in and not child.resource.has_status:
        return READY
    return not_ready(f"we do not watch; declare its kind in the controller, or annotate it {names.READY}")
