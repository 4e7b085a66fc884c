"""With --sharding, one controller's status and deletionLimit as this replica shares them with the others."""

import math
from collections.abc import Iterable, Mapping

from metacontroller.controller.status import counted, held_children
from metacontroller.controller.status_writer import StatusWriter
from metacontroller.controller.workers import Workers
from metacontroller.model import names
from metacontroller.model.buckets import bucket_of, format_buckets
from metacontroller.model.errors import InvalidSpec
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, dig
from metacontroller.model.schema import validate
from metacontroller.model.status import MOST_HELD_NAMED, Deletions, condition_of, stamped
from metacontroller.plan.ownership.limiter import DeletionLimiter
from metacontroller.plan.parent import status_of
from metacontroller.plan.spec import ParentRef
from metacontroller.runtime.clock import Clock
from metacontroller.sharding import deletions, totals
from metacontroller.sharding.deletions import Hold, OthersCounts
from metacontroller.sharding.share import Share

_DELETION_FIELDS = ("deletions", "deletionsByReplica")


def restore_own_limiter(obj: CachedObject, identity: str) -> DeletionLimiter:
    """A limiter with this replica's stored count. It has one if it has run the controller before."""
    counts = deletions.counts_in(status_of(obj.decode()))
    own = next((each for each in counts if each.get("replica") == identity), {})
    fields = {field: own[field] for field in Deletions.model_fields if field in own}
    return DeletionLimiter(validate(Deletions, fields, InvalidSpec))


class ShardedStatus:
    """Tells the limiter what the other replicas have stored, and makes one status of theirs and ours."""

    def __init__(self, share: Share, limiter: DeletionLimiter, clock: Clock, writer: StatusWriter) -> None:
        self._share = share
        self._limiter = limiter
        self._clock = clock
        self._writer = writer
        self._others = OthersCounts(share.identity)
        self._taken_over: dict[int, float] = {}
        """The buckets that `take_over` has dealt with, in this run of the controller or an earlier one."""

    def inform_limiter(self, obj: CachedObject) -> None:
        """Tell the limiter how much of the limit is left to us by this version of the controller."""
        limit = self._limiter.limit
        if limit is None:
            return
        stored = status_of(obj.decode())
        hold = Hold.stored(stored, _annotation(obj))
        elsewhere = deletions.elsewhere(self._others_counts(stored), hold, _annotation(obj))
        if self._writer.cannot_store:
            elsewhere = deletions.divided(elsewhere, limit.count, len(self._share.taken_at))
        self._limiter.share_with(elsewhere)

    def take_over(self, obj: CachedObject, loaded: Mapping[int, float], parents: Iterable[ParentRef]) -> None:
        """Have a hold pass to us together with the parents of newly loaded buckets."""
        new = {bucket for bucket, _ in loaded.items() - self._taken_over.items()}
        self._taken_over = dict(loaded)
        hold = Hold.stored(status_of(obj.decode()), _annotation(obj))
        if hold.stands(_annotation(obj)):
            self._limiter.take_over(ref for ref in parents if bucket_of(ref.key) in new)

    def is_counting(self, obj: CachedObject) -> bool:
        """Whether a count is stored, which must go once it expires, or it would hold others' deletions."""
        return self._limiter.limit is not None and "deletionsByReplica" in status_of(obj.decode())

    def own_entry(self, stored: Object) -> Object:
        """Our entry in a stored status; empty if there is none."""
        shards = stored.get("shards") or ()
        return next((each for each in shards if each.get("replica") == self._share.identity), {})

    def merged(self, own: Object, workers: Workers | None, obj: CachedObject, stored: Object) -> Object:
        """The whole controller's status, given what ours would be if we were alone."""
        identity = self._share.identity
        has_stopped = dig(condition_of(own, "Ready"), "reason") == "Stopped"
        entry = None if has_stopped else self._entry(own, workers)
        shards = totals.entries(stored, self._share.replicas, identity, entry)
        summed = shards or [self._entry(own, workers)]

        status = totals.totals(summed)
        conditions = totals.conditions(summed)
        if self._limiter.limit:
            hold = deletions.next_hold(
                Hold.stored(stored, _annotation(obj)),
                _annotation(obj),
                summed,
                complete=totals.is_complete(shards) or self._writer.has_old_crds,
            )
            status |= self._deletions(stored, hold)
            conditions.append(totals.held(summed, engaged=hold.engaged))
        elif workers is None or own["observedGeneration"] < obj.generation:
            # We do not know whether there is a limit.
            status |= {field: stored[field] for field in _DELETION_FIELDS if field in stored}
            conditions += filter(None, [condition_of(stored, "DeletionsHeld")])
        elif condition_of(stored, "DeletionsHeld") or any(each.get("unexplained") for each in summed):
            conditions.append(totals.held(summed, engaged=False))
        observed = {"observedGeneration": status["observedGeneration"]}
        status["conditions"] = [
            stamped(each | observed, stored, self._clock.timestamp()) for each in conditions
        ]

        if not shards:
            status.pop("deletionsByReplica", None)
            return status
        if "deletions" in status and "shards" not in stored and not self._limiter.limit:
            status["deletionsByReplica"] = deletions.counts_in(stored)
        if shards[0]["replica"] != identity and "lastSeen" in stored:
            # Only one replica keeps the heartbeat, or two whose wall clocks differ would correct each other.
            status["lastSeen"] = stored["lastSeen"]
        return status | {"shards": shards}

    def _entry(self, own: Object, workers: Workers | None) -> Object:
        entry = {field: value for field, value in own.items() if field != "deletions"}
        entry["replica"] = self._share.identity
        entry["conditions"] = [
            {field: each[field] for field in ("type", "status", "reason", "message")}
            for each in own["conditions"]
            if each["type"] != "DeletionsHeld"
        ]
        if workers is None:
            return entry
        assert workers.shard
        entry["buckets"] = format_buckets(workers.shard.loaded)
        if oldest := workers.handlers.states.oldest_finalizing():
            entry["finalizingSince"] = math.floor(oldest.since)
        if self._limiter.limit:
            entry["approval"] = self._limiter.approval
        held = held_children(workers)
        if held or self._limiter.engaged:
            entry |= {"held": len(held), "heldChildren": held[:MOST_HELD_NAMED]}
        if self._limiter.engaged:
            entry["holding"] = True
        if unexplained := sum(map(len, workers.env.baselines.held.values())):
            entry["unexplained"] = unexplained
        return entry

    def _deletions(self, stored: Object, hold: Hold) -> Object:
        counts = self._others_counts(stored)
        own = counted(self._limiter, self._clock)
        assert own
        if held := self._limiter.held_uids():
            own["held"] = held
        else:
            del own["approval"]
        if not deletions.is_empty(own):
            counts.append({"replica": self._share.identity, **own})
        counts.sort(key=lambda each: each["replica"])
        found: Object = {"deletions": deletions.total(counts, hold.approval)}
        return found | {"deletionsByReplica": counts} if counts else found

    def _others_counts(self, stored: Object) -> list[Object]:
        assert self._limiter.limit
        if self._writer.has_old_crds:
            # They keep only the total, which has our own count in it.
            return []
        window = self._limiter.limit.window_seconds
        return self._others.current(stored, self._share.replicas, window, self._clock.now())


def _annotation(obj: CachedObject) -> str:
    return obj.our_annotations.get(names.APPROVE_DELETIONS, "")
