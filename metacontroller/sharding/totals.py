"""A controller's status, from the entry that each replica keeps in `status.shards`.

Whoever writes its entry writes the totals too. They depend on the entries alone, so no two replicas disagree.
"""

from collections.abc import Container, Sequence

from metacontroller.model.buckets import ALL, NONE, Buckets, bucket_of, parse_buckets
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import Key
from metacontroller.model.status import (
    MOST_FAILING_PARENTS,
    adoption_idle,
    condition_of,
    deletions_held,
)

_COUNTS = ("parents", "failing", "waiting", "paused", "looping", "finalizing")


def entries(status: Object, replicas: Container[str], identity: str, own: Object | None) -> list[Object]:
    """`status.shards` with our entry replaced or removed, and without those of replicas that are gone."""
    stored = status.get("shards") or ()
    others = [each for each in stored if each.get("replica") in replicas and each["replica"] != identity]
    return sorted([*others, own] if own else others, key=lambda each: each["replica"])


def unserved(shards: Sequence[Object]) -> Buckets:
    """The buckets that no replica works on, as while they are between two."""
    return ALL.difference(*map(_buckets, shards))


def is_complete(shards: Sequence[Object]) -> bool:
    """Whether the entries account for every parent."""
    return not unserved(shards)


def entry_for(status: Object, parent: Key) -> Object | None:
    """The entry of the replica that works on a parent, if any does."""
    return next((each for each in status.get("shards") or () if bucket_of(parent) in _buckets(each)), None)


def totals(shards: Sequence[Object]) -> Object:
    """The fields of the status that tell of the parents. There must be an entry."""
    status: Object = {field: sum(each.get(field, 0) for each in shards) for field in _COUNTS}
    status["observedGeneration"] = min(each.get("observedGeneration", 0) for each in shards)
    if failing := [parent for each in shards for parent in each.get("failingParents", ())]:
        failing.sort(key=lambda parent: (parent.get("namespace", ""), parent.get("name", "")))
        status["failingParents"] = failing[:MOST_FAILING_PARENTS]
    if errors := [each["lastError"] for each in shards if "lastError" in each]:
        status["lastError"] = errors[0]
    if finalizing := [each for each in shards if "oldestFinalizing" in each]:
        oldest = min(finalizing, key=lambda each: each.get("finalizingSince", 0))
        status["oldestFinalizing"] = oldest["oldestFinalizing"]
    if canaries := [each["canary"] for each in shards if "canary" in each]:
        status["canary"] = {
            field: sum(each.get(field, 0) for each in canaries) for field in ("parents", "failing")
        }
    return status


def conditions(shards: Sequence[Object]) -> list[Object]:
    """Ready and AdoptionIdle, which hold for the controller only if they hold on every replica."""
    found = [_ready(shards)]
    adoption = [condition_of(each, "AdoptionIdle") for each in shards]
    if any(adoption):
        idle = all(each and each.get("status") == "True" for each in adoption)
        found.append(adoption_idle(idle and is_complete(shards)))
    return found


def held(shards: Sequence[Object], *, engaged: bool) -> Object:
    """The DeletionsHeld condition, which names what any replica holds."""
    count = "held" if engaged else "unexplained"
    children = sorted(child for each in shards if each.get(count) for child in each.get("heldChildren", ()))
    return deletions_held(engaged, children, sum(each.get(count, 0) for each in shards))


def _buckets(shard: Object) -> Buckets:
    try:
        return parse_buckets(shard.get("buckets", ""))
    except ValueError:
        return NONE


def _ready(shards: Sequence[Object]) -> Object:
    by_replica = {each["replica"]: ready for each in shards if (ready := condition_of(each, "Ready"))}
    unready = [replica for replica, ready in by_replica.items() if ready.get("status") != "True"]
    if not unready:
        return next(iter(by_replica.values()))
    first = by_replica[unready[0]]
    if len(unready) == len(by_replica):
        return first
    return first | {"message": f"on replica {unready[0]}: {first.get('message', '')}"}
