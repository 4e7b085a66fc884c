"""Decides which changes to a child's status sync its parent in spite of ignoreStatusChanges.

What one sync finds out about a parent's children, for the plans of later syncs.

A plan reads the last of these values from its snapshot, and returns the next.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from metacontroller.model.objects import CachedObject, Resource
from metacontroller.plan.core.desired import NO_KNOWN_CHILDREN, KnownChildren
from metacontroller.plan.core.readiness import readiness_of
from metacontroller.plan.fields.paths import Path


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


class InSync(NamedTuple):
    """What is remembered of a child that needs no write."""

    version: str
    desired: int
    """The digest of the desired child."""
    normalized: int | CachedObject
    """A digest of the differences that need no write, such as a `1000m` that the server stores as `1`.

    After our own write it is the server's answer, in which they are found if they are ever needed.
    """
    outdated: tuple[Path, ...] = ()
    """The fields that really differ and stay so, because the child's rule names no update method."""


class ChildCache(NamedTuple):
    """Results that only save work. Losing them costs requests and CPU, and changes no decision."""

    children: KnownChildren = NO_KNOWN_CHILDREN
    in_sync: Mapping[str, InSync] = {}
    """The children that need no write, by UID."""
    outdated: frozenset[tuple[str, int]] = frozenset()
    """In a rollout: each child's version, with a desired digest that it is known to differ from."""
    patches: Mapping[tuple[str, str], int] = {}
    """By a target's UID and subresource: a digest of a patch together with how the server stores it."""

    @classmethod
    def merged(cls, caches: Iterable["ChildCache"]) -> "ChildCache":
        """One cache from the one about the children, which comes first, and one for each patched object."""
        first, *others = caches
        if not others:
            return first
        return first._replace(
            patches={slot: digest for cache in (first, *others) for slot, digest in cache.patches.items()}
        )

    def without_answers(self) -> "ChildCache":
        """A copy without the results that rest on the API server's answers."""
        return self._replace(in_sync={}, patches={})

    def compact(self) -> "ChildCache":
        """A copy that shares every empty value with other parents, which saves a kilobyte for most."""
        fields = zip(self, EMPTY_CACHE, strict=True)
        return ChildCache._make(default if value == default else value for value, default in fields)


class Decisions(NamedTuple):
    """Results that later syncs must stand by. They guard data, so no flush drops them."""

    returned: frozenset[str] = frozenset()
    """The UIDs of the claims and Secrets that the hook has returned. No other is deleted as unwanted."""
    hidden: frozenset[str] = frozenset()
    """The UIDs of retained children that a finalize reply has left out. The hook is no longer shown them."""
    deferred: frozenset[str] = frozenset()
    """The UIDs of unwanted children whose deletion has had to wait for their dependents."""
    replaced_secrets: Sequence[CachedObject] = ()
    """Secrets that are deleted to be recreated. The hook is shown each until its replacement exists."""
    awaited: AwaitedStatus = NOTHING_AWAITED


EMPTY_CACHE = ChildCache()
NO_DECISIONS = Decisions()
