"""The deletion guards that cover all parents of a controller, and survive an edit of the controller."""

from collections.abc import Collection
from itertools import chain

from metacontroller.deletion_limit.limiter import DeletionLimiter
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.pending import knows_its_deletions, wants_no_deletion
from metacontroller.sync.baselines import Baselines


class DeletionGuards:
    """deletionLimit and the hold on unexplained deletions. They share one approval and one condition."""

    def __init__(self, limiter: DeletionLimiter, baselines: Baselines) -> None:
        self.limiter = limiter
        self.baselines = baselines

    def note_sync(self, ref: ParentRef, outcome: Outcome, began: float) -> None:
        """Update both guards with a sync's outcome. `began` is the sync's start, as Unix time."""
        self.baselines.note_sync(ref, outcome, began)
        pending = outcome.pending
        if wants_no_deletion(pending):
            self.limiter.forget(ref)
        elif not knows_its_deletions(pending):
            self.limiter.distrust(ref)

    def forget(self, ref: ParentRef) -> None:
        """Drop a parent that is gone, or is no longer ours."""
        self.limiter.forget(ref)
        self.baselines.forget(ref)

    def approve(self, approval: str) -> Collection[ParentRef]:
        """Act on the value of the approve-deletions annotation. Returns the parents to sync again."""
        limited = [ref for ref in self.limiter.approve(approval) if isinstance(ref, ParentRef)]
        return [*limited, *self.baselines.approve(approval)]

    def held_children(self) -> list[str]:
        """The sorted names of the children whose deletion either guard holds."""
        limited = (held.values() for held in self.limiter.waiting.values()) if self.limiter.engaged else ()
        return sorted(chain(*limited, *self.baselines.held.values()))

    def count_unexplained(self) -> int:
        """How many deletions are held because nothing explains them."""
        return sum(map(len, self.baselines.held.values()))
