"""What a sync remembers about a parent's children for the plans of later syncs.

A plan reads the previous values from its snapshot and returns the next ones. There are two, which differ in
whether they may be lost:

- `ChildCache` only saves work, such as the dry runs that showed a child to need no write. It can be dropped
  at any time.
- `Decisions` affects what later syncs do, such as which children they may delete, and is kept when the cache
  is dropped. It includes `AwaitedStatus`, which says which changes to a child's status must sync the parent
  in spite of ignoreStatusChanges.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from metacontroller.model.objects import CachedObject, Resource
from metacontroller.plan.core.desired import NO_KNOWN_CHILDREN, KnownChildren
from metacontroller.plan.core.readiness import readiness_of
from metacontroller.plan.fields.paths import Path


class AwaitedStatus(NamedTuple):
    """The parts of the children's status that the parent's last plan depends on."""

    rollout: bool = False
    """A rolling update is in progress, and its status checks may read any part of a child's status."""
    readiness: bool = False
    """A dependency or the Ready condition needs to know which children are ready."""
    judged_by_hook: frozenset[str] = frozenset()
    """The UIDs of the children whose readiness the hook reports. It may read any field to decide that."""

    def wakes(self, resource: Resource, old: CachedObject, new: CachedObject) -> bool:
        """Whether a change that affects only a child's status must sync the parent."""
        if self.rollout or new.uid in self.judged_by_hook:
            return True
        if not self.readiness:
            return False
        return readiness_of(resource, old).health is not readiness_of(resource, new).health

    def exceeds(self, earlier: "AwaitedStatus") -> bool:
        """Whether this value depends on a status change that `earlier` would have ignored."""
        return (
            (self.rollout and not earlier.rollout)
            or (self.readiness and not earlier.readiness)
            or not self.judged_by_hook <= earlier.judged_by_hook
        )


NOTHING_AWAITED = AwaitedStatus()


class InSync(msgspec.Struct, frozen=True, gc=False):
    """What is remembered of a child that needs no write."""

    version: str
    desired: int
    """The digest of the desired child."""
    normalized: int | CachedObject
    """A digest of the differences that need no write, such as a `1000m` that the server stores as `1`.

    After our own write, this is the server's response instead, and the digest is computed from it on demand.
    """
    outdated: tuple[Path, ...] = ()
    """The fields that really differ, but are not updated because the child's rule names no update method."""

    @property
    def had_differences(self) -> bool:
        """Whether the child may have held other values than the hook returned."""
        return not self.version or (isinstance(self.normalized, int) and self.normalized != 0)


class ChildCache(NamedTuple):
    """Results that only save work. Losing them costs requests and CPU, and changes no decision."""

    children: KnownChildren = NO_KNOWN_CHILDREN
    in_sync: Mapping[str, InSync] = {}
    """The children that need no write, by UID."""
    outdated: frozenset[tuple[str, int]] = frozenset()
    """For rolling updates: pairs of a child's version and a desired digest that it is known not to match."""
    patches: Mapping[tuple[str, str], int] = {}
    """By a target's UID and subresource: the digest of a patch and of how the server stores that patch."""

    @classmethod
    def merged(cls, caches: Iterable["ChildCache"]) -> "ChildCache":
        """Combine the children's cache, which must come first, with the cache of each patched object."""
        first, *others = caches
        if not others:
            return first
        return first._replace(
            patches={slot: digest for cache in (first, *others) for slot, digest in cache.patches.items()}
        )

    def without_answers(self) -> "ChildCache":
        """A copy without the results that depend on the API server's responses."""
        return self._replace(in_sync={}, patches={})

    def compact(self) -> "ChildCache":
        """A copy that shares its empty fields with `EMPTY_CACHE`. This saves a kilobyte for most parents."""
        fields = zip(self, EMPTY_CACHE, strict=True)
        return ChildCache._make(default if value == default else value for value, default in fields)


class Decisions(NamedTuple):
    """Results that later syncs must respect. They protect data, so they are kept when caches are flushed."""

    returned: frozenset[str] = frozenset()
    """The UIDs of the PersistentVolumeClaims and Secrets that the hook has returned.

    A claim or Secret that the hook is not known to have returned is not deleted as unwanted.
    """
    hidden: frozenset[str] = frozenset()
    """The UIDs of retained children that a finalize reply has omitted. The hook is no longer sent them."""
    deferred: frozenset[str] = frozenset()
    """The UIDs of unwanted children whose deletion has had to wait for their dependents."""
    replaced_secrets: Sequence[CachedObject] = ()
    """Secrets that were deleted to be recreated. Each is sent to the hook until its replacement exists."""
    awaited: AwaitedStatus = NOTHING_AWAITED


EMPTY_CACHE = ChildCache()
NO_DECISIONS = Decisions()
