"""Applies order and readiness to all the planned children of one sync."""

from collections.abc import Sequence
from itertools import chain

from metacontroller.model import names
from metacontroller.plan.apply.children import ChildPlan, ChildPlanner
from metacontroller.plan.order import teardown
from metacontroller.plan.order.parent_readiness import ChildState
from metacontroller.plan.order.teardown import Dependent, Teardown
from metacontroller.plan.ownership.deletion import Deletion
from metacontroller.plan.rollout.rolling import Rollout
from metacontroller.plan.snapshot import Snapshot


def is_used(seen: Snapshot) -> bool:
    """Whether any of the parent's children depends on another, or has just ceased to."""
    objects = chain.from_iterable(seen.children.values())
    return bool(seen.decisions.deferred) or any(names.DEPENDS_ON in obj.our_annotations for obj in objects)


def plan_teardown(
    planner: ChildPlanner, plans: Sequence[ChildPlan], unwanted: Sequence[Deletion], hidden: frozenset[str]
) -> Teardown:
    """The unwanted children in reverse order."""
    if not unwanted:
        return Teardown(())
    seen = planner.seen
    observed = [(resource, obj) for resource, obj in planner.observed.values() if obj.uid not in hidden]
    if seen.parent.terminating:
        # We never delete a kind that another controller shares, so waiting for it would never end.
        observed = [(resource, obj) for resource, obj in observed if not seen.owner.sharing(resource)]
    dependents = teardown.stored_dependents(observed)
    # A child that is made anew on an older revision needs what that revision gave it.
    dependents += [
        Dependent(str(plan.desired), plan.desired.namespace, plan.desired.depends_on)
        for plan in plans
        if plan.desired.depends_on and (plan.writes or plan.waiting)
    ]
    return teardown.in_reverse_order(unwanted, dependents, seen)


def deferred_uids(seen: Snapshot, removal: Teardown) -> frozenset[str]:
    """The unwanted children that have had to wait for a dependent, now or earlier, and are not gone yet."""
    earlier = seen.decisions.deferred.intersection(deletion.obj.uid for deletion in removal.due)
    return earlier.union(deletion.obj.uid for deletion in removal.later)


def child_states(planner: ChildPlanner, rollout: Rollout) -> list[ChildState]:
    """The state of each watched child, for Ready. One with only a generateName is never the same twice."""
    behind = {each.identity: each for each in rollout.behind}
    states = [ChildState(each, planner.live(each), is_current=False) for each in behind.values()]
    for plan in rollout.plans:
        child = plan.desired
        if child.name and not plan.is_unwatched and child.identity not in behind:
            states.append(ChildState(child, planner.live(child), plan.is_at_rest))
    return states


def judged_by_hook(planner: ChildPlanner, plans: Sequence[ChildPlan]) -> frozenset[str]:
    """The UIDs of the children whose readiness the hook has stated itself."""
    judged = (planner.live(plan.desired) for plan in plans if plan.desired.verdict is not None)
    return frozenset(obj.uid for obj in judged if obj)


def awaits_unwatched(plans: Sequence[ChildPlan]) -> bool:
    """Whether a child may be waiting for one that is being created, of which no watch will tell."""
    return any(each.is_unwatched and each.writes for each in plans) and any(each.waiting for each in plans)
