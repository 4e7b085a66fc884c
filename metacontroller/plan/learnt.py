"""What one sync finds out about a parent's children, for the plans of later syncs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from metacontroller.model.objects import CachedObject
from metacontroller.plan.apply.comparison import InSync
from metacontroller.plan.apply.desired import NO_KNOWN_CHILDREN, KnownChildren
from metacontroller.plan.wakes import NOTHING_AWAITED, AwaitedStatus


class Learnt(NamedTuple):
    """A plan reads the last of these from its snapshot, and returns the next."""

    # What saves work
    children: KnownChildren = NO_KNOWN_CHILDREN
    in_sync: Mapping[str, InSync] = {}
    """The children that need nothing, by UID."""
    outdated: frozenset[tuple[str, int]] = frozenset()
    """In a rollout: each child's version and a desired digest that it has been found to differ from."""
    patches: Mapping[tuple[str, str], int] = {}
    """How the server stores the patches."""

    # What has been decided
    hidden: frozenset[str] = frozenset()
    """The UIDs of retained children that a finalize reply has left out. The hook sees them no more."""
    deferred: frozenset[str] = frozenset()
    """The UIDs of unwanted children whose deletion has had to wait for their dependents."""
    awaited: AwaitedStatus = NOTHING_AWAITED
    replaced_secrets: Sequence[CachedObject] = ()
    """Secrets that are deleted to be recreated. The hook is shown each until its replacement exists."""

    def without_answers(self) -> "Learnt":
        """The same without what rests on the server's answers."""
        return self._replace(in_sync={}, patches={})

    def compact(self) -> "Learnt":
        """The same with shared values for all that is empty, which saves a kilobyte for most parents."""
        fields = zip(self, NOTHING_LEARNT, strict=True)
        return Learnt._make(default if value == default else value for value, default in fields)


NOTHING_LEARNT = Learnt()
