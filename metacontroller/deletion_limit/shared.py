"""One deletionLimit for all replicas, kept in the controller's status.

Each replica has its own count in `deletionsByReplica`, and adds to it by compare-and-swap before it deletes.
The hold is the DeletionsHeld condition. It ends only when the holders of all buckets say that they have no
use for it, so that it outlasts a handover.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

from metacontroller.deletion_limit.limiter import OtherReplicas
from metacontroller.model.buckets import ALL
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig
from metacontroller.model.status import MAX_STORED_UIDS, ShardStatus, holds_deletions

_BEFORE_SHARDING = ""
"""Stands for the replica in the count that a process without --sharding, or the last replica, has left."""


class Hold(NamedTuple):
    """Whether deletions are held, and the last value of the approve-deletions annotation before that."""

    engaged: bool
    approval: str

    @classmethod
    def stored(cls, status: Object, annotation: str) -> "Hold":
        """The hold in a controller's status."""
        approval = dig(status, "deletions", "approval")
        return cls(holds_deletions(status), annotation if approval is None else approval)

    def is_approved(self, annotation: str) -> bool:
        """Whether the annotation lets through what is held."""
        return self.engaged and annotation not in ("", self.approval)

    def stands(self, annotation: str) -> bool:
        """Whether further deletions are held too."""
        return self.engaged and not self.is_approved(annotation)


def next_hold(stored: Hold, annotation: str, shards: Sequence[ShardStatus], *, complete: bool) -> Hold:
    """The controller's hold. `complete` says whether the entries of `status.shards` cover every bucket."""
    holds = [Hold(bool(each.holding), each.approval or "") for each in shards]
    if any(each.stands(annotation) for each in holds):
        return Hold(True, annotation)
    all_have_answered = complete and all(each.approval == annotation for each in holds)
    if stored.engaged and not all_have_answered:
        return stored
    return Hold(False, annotation)


class _Sighting(NamedTuple):
    stored: Object
    since: float


class OthersCounts:
    """Picks from a status the counts of other replicas that still weigh on the limit.

    Their wall clocks may be wrong, so a replica that is gone counts for a window from when we noticed.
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
                seen = self._gone.get(replica)
                gone[replica] = seen if seen and seen.stored == count else _Sighting(count, now)
                if now - gone[replica].since >= window:
                    continue
            if not is_empty(count):
                kept.append(count)
        self._gone = gone
        return kept


def is_empty(count: Object) -> bool:
    """Whether a replica's count need not be stored."""
    return not (count.get("recent") or count.get("approved") or count.get("held"))


def elsewhere(counts: Sequence[Object], hold: Hold, annotation: str) -> OtherReplicas:
    """What our limiter must know of the other replicas' counts."""
    recent = sum(each.get("recent", 0) for each in counts)
    # A replica that is gone, or has handed the parent over, may never answer the approval itself.
    unanswered = [each for each in counts if Hold(True, each.get("approval", "")).is_approved(annotation)]
    approved = _uids(counts, "approved") | _uids(unanswered, "held")
    return OtherReplicas(recent, _uids(counts, "pending"), approved, hold.stands(annotation))


def divided(known: OtherReplicas, limit: int, buckets: int) -> OtherReplicas:
    """The same where no count is stored: the others may have used up whatever goes with their buckets."""
    return known._replace(recent=max(known.recent, limit - limit * buckets // len(ALL)))


def total(counts: Sequence[Object], approval: str) -> Object:
    """`status.deletions`, from which `plan` and a process without --sharding go on."""
    found: Object = {
        "recent": sum(each.get("recent", 0) for each in counts),
        "latest": max((each.get("latest", 0) for each in counts), default=0),
        "approval": approval,
    }
    for field in ("pending", "approved"):
        if uids := _uids(counts, field):
            found[field] = sorted(uids)[:MAX_STORED_UIDS]
    return found


def counts_in(status: Object) -> list[Object]:
    """The replicas' counts in a status. One that no replica has an entry in has only their total."""
    if "shards" in status or "deletions" not in status:
        return status.get("deletionsByReplica") or []
    count = {field: value for field, value in status["deletions"].items() if field != "approval"}
    return [{"replica": _BEFORE_SHARDING, **count}]


def _uids(counts: Sequence[Object], field: str) -> frozenset[str]:
    return frozenset(uid for each in counts for uid in each.get(field, ()))
