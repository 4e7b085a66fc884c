"""Decides which changes to a child's status sync its parent in spite of ignoreStatusChanges."""

from typing import NamedTuple

from metacontroller.model.objects import CachedObject, Resource
from metacontroller.plan.order.readiness import readiness_of


class AwaitedStatus(NamedTuple):
    """What a parent's last plan depends on in its children's status."""

    rollout: bool = False
    """A rolling update is under way, whose status checks may read any part of it."""
    readiness: bool = False
    """A dependency or the Ready condition needs to know which children are ready."""
    judged_by_hook: frozenset[str] = frozenset()
    """The UIDs of the children whose readiness the hook states itself, from we know not which fields."""

    def wakes(self, resource: Resource, old: CachedObject, new: CachedObject) -> bool:
        """Whether this change to nothing but a child's status calls for a sync."""
        if self.rollout or new.uid in self.judged_by_hook:
            return True
        if not self.readiness:
            return False
        return readiness_of(resource, old).health is not readiness_of(resource, new).health

    def exceeds(self, earlier: "AwaitedStatus") -> bool:
        """Whether a change that `earlier` let pass may matter to this one."""
        return (
            (self.rollout and not earlier.rollout)
            or (self.readiness and not earlier.readiness)
            or not self.judged_by_hook <= earlier.judged_by_hook
        )


NOTHING_AWAITED = AwaitedStatus()
