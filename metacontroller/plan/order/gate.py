"""Holds back a child's writes until each of its dependencies matches the reply and is ready.

The gate works on finished `ChildPlan`s, because a dependency's plan is what shows whether it matches the
reply. If the dependency still needs a write, its status describes the old spec, so it does not count as
ready.

During a rolling update, each revision's reply has its own graph. A child on an older revision needs its
dependencies to be ready but not to match that reply, because they may already be on the latest revision.
"""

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
    """Whether the dependency still needs a write from us, as opposed to only having to become ready."""

    @property
    def name(self) -> str:
        """The dependency, as messages name it."""
        group_kind, key = self.identity
        return f"{group_kind.partition('.')[0]} {format_key(key)}"

    def __str__(self) -> str:
        return f"{self.name}, which {self.readiness.why}"


def graphs_of(returned: Sequence[Returned], parent_namespace: str) -> NeedsServer[list[Graph]]:
    """Build the dependency graph of each revision's reply. Empty if no child has a dependency.

    Raises HookFailed if a reply's depends-on annotations are invalid.
    """
    graphs = []
    if any(children.has_dependencies for children in returned):
        for children in returned:
            graphs.append((yield from Graph.read(children, parent_namespace)))
    return graphs


class Gate:
    """Decides which children must wait, given the plans that they would have without dependencies."""

    def __init__(self, planner: ChildPlanner, graphs: Sequence[Graph], latest: Iterable[ChildPlan]) -> None:
        """Build a gate. `latest` has the plans of all children except those on an older revision."""
        self._planner = planner
        self._graphs = graphs
        self._latest = {plan.desired.identity: plan for plan in latest} if graphs else {}
        self._judged: dict[tuple[Identity, bool], Blocker | None] = {}
        self._blockers: dict[tuple[int, str, str], Blocker | None] = {}

    def blocker(self, child: Desired, position: int = LATEST) -> Blocker | None:
        """Find the dependency that a child must wait for, if any. A failed one is preferred.

        `position` is that of the revision whose reply the child is from.
        """
        if not child.depends_on:
            return None
        # Every dependent of a barrier asks for the barrier's own blocker, so remember the answers.
        question = position, child.namespace, child.depends_on
        if question not in self._blockers:
            judged = (
                self._judge(identity, position == LATEST) for identity in self._graphs[position].of(child)
            )
            self._blockers[question] = min(filter(None, judged), key=_rank, default=None)
        return self._blockers[question]

    def apply_all(self, plans: list[ChildPlan]) -> NeedsServer[list[ChildPlan]]:
        """Call `apply` on the plan of each child that follows the latest reply."""
        if not self._graphs:
            return plans
        gated = []
        for plan in plans:
            yield CHECKPOINT
            gated.append(self.apply(plan))
        return gated

    def apply(self, plan: ChildPlan, position: int = LATEST) -> ChildPlan:
        """Replace a child's plan with a wait if it has work to do and a dependency is not ready."""
        if plan.is_at_rest or plan.misplaced or not (blocker := self.blocker(plan.desired, position)):
            return plan
        # Drop the plan's problem along with its writes, because the missing dependency may be its cause.
        idle = ChildPlan(plan.desired, pending=IN_PROGRESS | (plan.pending & {Pending.UNWATCHED}))
        return self._waiting(idle, self._action(plan), blocker)

    def explain(self, plan: ChildPlan, newest: Desired) -> ChildPlan:
        """Add to a child's plan the dependency that keeps it from moving to the latest revision, if any."""
        blocker = self.blocker(newest)
        if blocker is None or not plan.is_at_rest:
            return plan
        return self._waiting(
            plan, "update" if newest.rule and newest.rule.method.in_place else "recreate", blocker
        )

    def waiting_for_rollout(self) -> set[Identity]:
        """Find the children that wait, directly or indirectly, for one that is on an older revision."""
        dependents: dict[Identity, list[Identity]] = {}
        for identity, plan in self._latest.items():
            if not plan.is_at_rest:
                for dependency in self._graphs[LATEST].of(plan.desired):
                    dependents.setdefault(dependency, []).append(identity)
        waiting: set[Identity] = set()
        stack = [identity for identity in dependents if identity not in self._latest]
        while stack:
            following = set(dependents.get(stack.pop(), ())) - waiting
            waiting |= following
            stack += following
        return waiting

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
        message = f"{waiting}; fix or delete that child, or have the hook return another"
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
        """Return a dependency's readiness, and whether it still needs a write from us.

        `must_be_current` is false for the dependencies of a child on an older revision. They only have to be
        ready, because they may have moved to the latest revision already.
        """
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
            # The dependency is about to be updated or replaced. Its status describes the old version, so
            # neither success nor failure counts.
            return OUTDATED, True
        return readiness_of(resource, obj, plan.desired.verdict if plan else None), False


def _rank(blocker: Blocker) -> tuple[bool, bool]:
    """The sort key that puts failed dependencies first, and then those that need a write from us."""
    return blocker.readiness.health is not Health.FAILED, not blocker.needs_write


def _unwatched_readiness(child: Desired) -> Readiness:
    """Judge the readiness of an unwatched child, of which we know only that it exists."""
    if child.verdict is not None:
        return READY if child.verdict else UNREADY_BY_HOOK
    if child.resource.built_in and not child.resource.has_status:
        return READY
    return not_ready(f"we do not watch; declare its kind in the controller, or annotate it {names.READY}")
