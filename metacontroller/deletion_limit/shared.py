"""Shares one deletionLimit among all replicas, through the controller's status.

Each replica has its own count in `status.deletionsByReplica`, and adds to it by compare-and-swap before it
deletes. The hold is stored as the DeletionsHeld condition. Any replica can engage it. The condition is
cleared only when the holders of all buckets report that they hold no deletion, so that a hold is not lost
while its parent moves between replicas.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

from metacontroller.deletion_limit.limiter import OtherReplicas
from metacontroller.model.buckets import ALL
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig
from metacontroller.model.status import MAX_STORED_UIDS, ShardStatus, holds_deletions

_MAX_AGE_STEP_SECONDS = 15
_BEFORE_SHARDING = ""
"""The replica name for a count that was left by a process without --sharding, or by the last replica."""


class Hold(NamedTuple):
    """Whether deletions are held, and the last value of the approve-deletions annotation before that."""

    engaged: bool
    approval: str

    @classmethod
    def stored(cls, status: Object, annotation: str) -> "Hold":
        """Read the hold from a controller's status."""
        approval = dig(status, "deletions", "approval")
        return cls(holds_deletions(status), annotation if approval is None else approval)

    def is_approved(self, annotation: str) -> bool:
        """Whether the annotation has a new value, which approves the held deletions."""
        return self.engaged and annotation not in ("", self.approval)

    def stands(self, annotation: str) -> bool:
        """Whether the hold is engaged and not approved, so that further deletions are held too."""
        return self.engaged and not self.is_approved(annotation)


def next_hold(stored: Hold, annotation: str, shards: Sequence[ShardStatus], *, complete: bool) -> Hold:
    """Combine the replicas' holds into one. `complete` says whether `shards` covers every bucket."""
    holds = [Hold(bool(shard.holding), shard.approval or "") for shard in shards]
    if any(hold.stands(annotation) for hold in holds):
        return Hold(True, annotation)
    all_have_answered = complete and all(hold.approval == annotation for hold in holds)
    if stored.engaged and not all_have_answered:
        return stored
    return Hold(False, annotation)


class _Sighting(NamedTuple):
    """The count of a replica that is gone, and when any replica first saw it with this value."""

    stored: Object
    since: float


class OthersCounts:
    """Selects from a status the counts of other replicas that still apply to the limit.

    A replica that is gone cannot expire its own count, and the time in that count may come from a wrong
    clock. So the count applies for one window from when the replica was noticed to be gone. The replicas that
    notice may be replaced too, so they record in the count's `age` how much of that window they have seen
    pass.
    """

    def __init__(self, identity: str) -> None:
        self._identity = identity
        self._gone: dict[str, _Sighting] = {}

    def current(self, status: Object, replicas: Container[str], window: float, now: float) -> list[Object]:
        """The items of `deletionsByReplica` to keep, apart from our own."""
        kept = []
        gone = {}
        for count in counts_in(status):
            replica = count.get("replica", _BEFORE_SHARDING)
            if replica == self._identity:
                continue
            if replica not in replicas:
                gone[replica] = self._sighting(replica, count, now)
                age = now - gone[replica].since
                if age >= window:
                    continue
                # In steps, so that the status is not written every second.
                step = max(1, min(int(window) // 20, _MAX_AGE_STEP_SECONDS))
                if (whole_steps := int(age) // step * step) > count.get("age", 0):
                    count = count | {"age": whole_steps}
            if not is_empty(count):
                kept.append(count)
        self._gone = gone
        return kept

    def _sighting(self, replica: str, count: Object, now: float) -> _Sighting:
        stored = {field: value for field, value in count.items() if field != "age"}
        since = now - count.get("age", 0)
        earlier = self._gone.get(replica)
        return _Sighting(stored, min(since, earlier.since) if earlier and earlier.stored == stored else since)


def is_empty(count: Object) -> bool:
    """Whether a replica's count need not be stored."""
    return not (count.get("recent") or count.get("approved") or count.get("held"))


def elsewhere(counts: Sequence[Object], hold: Hold, annotation: str) -> OtherReplicas:
    """Sum up the other replicas' counts and the hold for our own limiter."""
    recent = sum(count.get("recent", 0) for count in counts)
    # A replica that is gone, or that has handed the parent over, may never act on an approval. So treat the
    # UIDs that it holds as approved if the annotation is newer than its count.
    unanswered = [count for count in counts if Hold(True, count.get("approval", "")).is_approved(annotation)]
    approved = _uids(counts, "approved") | _uids(unanswered, "held")
    return OtherReplicas(recent, _uids(counts, "pending"), approved, hold.stands(annotation))


def divided(known: OtherReplicas, limit: int, buckets: int) -> OtherReplicas:
    """Restrict this replica to its part of the limit, for when counts cannot be stored in the status.

    `buckets` is how many buckets we hold. The other replicas are assumed to have used up the part of the
    limit that corresponds to all other buckets.
    """
    return known._replace(recent=max(known.recent, limit - limit * buckets // len(ALL)))


def total(counts: Sequence[Object], approval: str) -> Object:
    """Add the counts up to `status.deletions`, which `plan` and a process without --sharding read."""
    deletions: Object = {
        "recent": sum(count.get("recent", 0) for count in counts),
        "latest": max((count.get("latest", 0) for count in counts), default=0),
        "approval": approval,
    }
    if age := min((count.get("age", 0) for count in counts), default=0):
        deletions["age"] = age
    for field in ("pending", "approved"):
        if uids := _uids(counts, field):
            deletions[field] = sorted(uids)[:MAX_STORED_UIDS]
    return deletions


def counts_in(status: Object) -> list[Object]:
    """Read the replicas' counts from a status.

    A status without `shards` has only the total, which is returned as the count of one unnamed replica.
    """
    if "shards" in status or "deletions" not in status:
        return status.get("deletionsByReplica") or []
    count = {field: value for field, value in status["deletions"].items() if field != "approval"}
    return [{"replica": _BEFORE_SHARDING, **count}]


def _uids(counts: Sequence[Object], field: str) -> frozenset[str]:
    return frozenset(uid for count in counts for uid in count.get(field, ()))
