"""How a process shares its controllers with other processes: not at all, or by --sharding.

The process chooses once between `SingleReplica` and `ShardedReplicas`. Each gives a controller its
`Assignment` of parents, and a `Ledger`, which keeps the deletionLimit count and the replicas' reports in the
controller's status.
"""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import NamedTuple, Protocol

from metacontroller.controller.assignment import AllParents, Assignment, Buckets
from metacontroller.deletion_limit import shared
from metacontroller.deletion_limit.limiter import DeletionLimiter
from metacontroller.deletion_limit.shared import Hold, OthersCounts
from metacontroller.model import names, totals
from metacontroller.model.buckets import bucket_of
from metacontroller.model.errors import InvalidSpec
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject
from metacontroller.model.schema import validate
from metacontroller.model.status import Deletions, ShardStatus, holds_deletions, status_of
from metacontroller.plan.core.controller import ParentRef
from metacontroller.runtime.clock import Clock
from metacontroller.sharding.share import Share
from metacontroller.sync.caches import Caches

_UID_LISTS = ("pending", "approved")


class Count(NamedTuple):
    """The status fields that hold the deletionLimit count, and whether the limit is reached."""

    fields: Object
    engaged: bool


class Ledger(Protocol):
    """Keeps a controller's deletionLimit count and this process's report in the controller's status."""

    limiter: DeletionLimiter
    """The limiter, which starts with the count that the status holds for this process."""

    def inform_limiter(self, obj: CachedObject, *, can_store: bool) -> None:
        """Tell the limiter how much of the limit other processes have used, according to `obj`."""

    def take_over(self, obj: CachedObject, loaded: Mapping[int, float], parents: Iterable[ParentRef]) -> None:
        """If deletionLimit is reached, keep holding deletions for parents from another replica."""

    def must_expire(self, obj: CachedObject) -> bool:
        """Whether a stored count must be removed as soon as it expires, because it blocks other replicas."""

    def last_report(self, stored: Object) -> Object:
        """The part of a stored status that this process reported last."""

    def reports(self, own: ShardStatus, stored: Object) -> list[ShardStatus]:
        """The reports to sum up: this process's, and the stored ones of the other replicas."""

    def count(self, reports: Sequence[ShardStatus], stored: Object, obj: CachedObject) -> Count:
        """The count to store, for a controller that has a deletionLimit."""

    def with_reports(self, status: Object, reports: Sequence[ShardStatus], stored: Object) -> Object:
        """The summed status, with whatever the other replicas need to read from it."""


class Replicas(Protocol):
    """What differs between a lone process and one of several replicas."""

    @property
    def identity(self) -> str:
        """The name of this process in `status.shards`."""

    def assignment(self, caches: Caches) -> Assignment:
        """The parents for one run of a controller to work on."""

    def ledger(self, obj: CachedObject, clock: Clock) -> Ledger:
        """The ledger of a controller that this process has just found."""

    def alone_with(self, controller_uid: str) -> AbstractAsyncContextManager[None]:
        """Enter a block once no other process runs this deleted controller. Only one process enters it."""


class SingleReplica:
    """A process without --sharding."""

    identity = ""

    def assignment(self, caches: Caches) -> Assignment:
        return AllParents(caches)

    def ledger(self, obj: CachedObject, clock: Clock) -> Ledger:
        return _OwnLedger(obj, clock)

    def alone_with(self, controller_uid: str) -> AbstractAsyncContextManager[None]:
        return nullcontext()


class ShardedReplicas:
    """A process with --sharding, among the others that hold a share of the buckets."""

    def __init__(self, share: Share) -> None:
        self.identity = share.identity
        self._share = share

    def assignment(self, caches: Caches) -> Assignment:
        return Buckets(self._share, caches)

    def ledger(self, obj: CachedObject, clock: Clock) -> Ledger:
        return _SharedLedger(self._share, obj, clock)

    @asynccontextmanager
    async def alone_with(self, controller_uid: str) -> AsyncIterator[None]:
        with self._share.having_stopped(controller_uid):
            await self._share.turn_to_clean_up(controller_uid)
            yield


class _OwnLedger:
    """The ledger of a lone process. The whole status is its report, and `status.deletions` its count."""

    def __init__(self, obj: CachedObject, clock: Clock) -> None:
        status = status_of(obj.decode())
        stored = validate(Deletions, status["deletions"], InvalidSpec) if status.get("deletions") else None
        self.limiter = DeletionLimiter(stored, engaged=holds_deletions(status), approval=approval_of(obj))
        self._clock = clock

    def inform_limiter(self, obj: CachedObject, *, can_store: bool) -> None:
        """No other process deletes."""

    def take_over(self, obj: CachedObject, loaded: Mapping[int, float], parents: Iterable[ParentRef]) -> None:
        """The limiter began with the stored hold, which covers every parent."""

    def must_expire(self, obj: CachedObject) -> bool:
        return False

    def last_report(self, stored: Object) -> Object:
        return stored

    def reports(self, own: ShardStatus, stored: Object) -> list[ShardStatus]:
        return [own]

    def count(self, reports: Sequence[ShardStatus], stored: Object, obj: CachedObject) -> Count:
        return Count({"deletions": _own_count(self.limiter, self._clock)}, self.limiter.engaged)

    def with_reports(self, status: Object, reports: Sequence[ShardStatus], stored: Object) -> Object:
        status.pop("deletionsByReplica", None)
        return status


class _SharedLedger:
    """The ledger of one replica, with its entries in `status.shards` and `status.deletionsByReplica`."""

    def __init__(self, share: Share, obj: CachedObject, clock: Clock) -> None:
        # A replica has a stored count of its own if it has run this controller before.
        counts = shared.counts_in(status_of(obj.decode()))
        own = next((count for count in counts if count.get("replica") == share.identity), {})
        self.limiter = DeletionLimiter(validate(Deletions, own, InvalidSpec))
        self._share = share
        self._clock = clock
        self._others = OthersCounts(share.identity)
        self._taken_over: dict[int, float] = {}
        """The buckets that `take_over` has dealt with, in this run of the controller or an earlier one."""

    def inform_limiter(self, obj: CachedObject, *, can_store: bool) -> None:
        limit = self.limiter.limit
        if limit is None:
            return
        stored = status_of(obj.decode())
        hold = Hold.stored(stored, approval_of(obj))
        others = shared.elsewhere(self._others_counts(stored), hold, approval_of(obj))
        self.limiter.share_with(
            others if can_store else shared.divided(others, limit.count, len(self._share.taken_at))
        )

    def take_over(self, obj: CachedObject, loaded: Mapping[int, float], parents: Iterable[ParentRef]) -> None:
        new = {bucket for bucket, _ in loaded.items() - self._taken_over.items()}
        self._taken_over = dict(loaded)
        if Hold.stored(status_of(obj.decode()), approval_of(obj)).stands(approval_of(obj)):
            self.limiter.take_over(ref for ref in parents if bucket_of(ref.key) in new)

    def must_expire(self, obj: CachedObject) -> bool:
        return self.limiter.limit is not None and "deletionsByReplica" in status_of(obj.decode())

    def last_report(self, stored: Object) -> Object:
        return next(
            (entry for entry in stored.get("shards") or () if entry.get("replica") == self._share.identity),
            {},
        )

    def reports(self, own: ShardStatus, stored: Object) -> list[ShardStatus]:
        """The reports of the present replicas.

        Ours is left out once we have stopped, unless it is the last.
        """
        present = set(self._share.replicas) - {own.replica}
        others = [report for report in totals.stored_reports(stored) if report.replica in present]
        return sorted(
            others if others and totals.has_stopped(own) else [*others, own],
            key=lambda report: report.replica,
        )

    def count(self, reports: Sequence[ShardStatus], stored: Object, obj: CachedObject) -> Count:
        complete = totals.is_complete(_running(reports))
        hold = shared.next_hold(
            Hold.stored(stored, approval_of(obj)), approval_of(obj), reports, complete=complete
        )
        counts = self._others_counts(stored)
        own = _own_count(self.limiter, self._clock)
        if held := self.limiter.held_uids():
            own["held"] = held
        else:
            del own["approval"]
        if not shared.is_empty(own):
            counts.append({"replica": self._share.identity, **own})
        counts.sort(key=lambda count: count["replica"])
        fields: Object = {"deletions": shared.total(counts, hold.approval)}
        return Count(fields | {"deletionsByReplica": counts} if counts else fields, hold.engaged)

    def with_reports(self, status: Object, reports: Sequence[ShardStatus], stored: Object) -> Object:
        running = _running(reports)
        if not running:
            # The last replica has stopped, and leaves only the total, as a lone process would.
            status.pop("deletionsByReplica", None)
            return status
        if "deletions" in status and "shards" not in stored and not self.limiter.limit:
            status["deletionsByReplica"] = shared.counts_in(stored)
        if running[0].replica != self._share.identity and "lastSeen" in stored:
            # Only one replica keeps the heartbeat. Two whose wall clocks differ would keep correcting each
            # other.
            status["lastSeen"] = stored["lastSeen"]
        return status | {"shards": [report.as_object() for report in running]}

    def _others_counts(self, stored: Object) -> list[Object]:
        assert self.limiter.limit
        return self._others.current(
            stored, self._share.replicas, self.limiter.limit.window_seconds, self._clock.now()
        )


def approval_of(controller: CachedObject) -> str:
    """The value of a controller's approve-deletions annotation; empty if it has none."""
    return controller.our_annotations.get(names.APPROVE_DELETIONS, "")


def _running(reports: Sequence[ShardStatus]) -> list[ShardStatus]:
    return [report for report in reports if not totals.has_stopped(report)]


def _own_count(limiter: DeletionLimiter, clock: Clock) -> Object:
    count = limiter.stored(clock.unix_time())
    assert count
    return count.model_dump(
        exclude_none=True, exclude={field for field in _UID_LISTS if not getattr(count, field)}
    )
