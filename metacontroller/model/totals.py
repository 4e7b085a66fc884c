"""Sums the replicas' reports into a controller's status. Without --sharding there is only one report.

With --sharding, each replica writes the totals whenever it writes its own report into `status.shards`. The
totals depend only on the reports, so no two replicas disagree about them.
"""

from collections.abc import Sequence

from metacontroller.model.buckets import ALL, NONE, Buckets, bucket_of, parse_buckets
from metacontroller.model.errors import InvalidSpec
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import Key
from metacontroller.model.schema import validate
from metacontroller.model.status import (
    MAX_FAILING_PARENTS,
    CanaryStatus,
    Condition,
    ControllerStatus,
    ShardStatus,
    adoption_idle,
    deletions_held,
)


def stored_reports(status: Object) -> list[ShardStatus]:
    """The reports in a controller's `status.shards`."""
    return [
        validate(ShardStatus, entry, InvalidSpec, at="status.shards") for entry in status.get("shards") or ()
    ]


def has_stopped(report: ShardStatus) -> bool:
    """Whether a report is the last one of a replica that no longer runs the controller."""
    ready = report.condition("Ready")
    return ready is not None and ready.reason == "Stopped"


def unserved(reports: Sequence[ShardStatus]) -> Buckets:
    """The buckets that no replica works on, for example during a handover."""
    return ALL.difference(*map(_buckets, reports))


def is_complete(reports: Sequence[ShardStatus]) -> bool:
    """Whether the reports account for every parent."""
    return not unserved(reports)


def entry_for(status: Object, parent: Key) -> Object | None:
    """The entry in `status.shards` of the replica that works on a parent, if any does."""
    reports = stored_reports(status)
    return next((report.as_object() for report in reports if bucket_of(parent) in _buckets(report)), None)


def summed(reports: Sequence[ShardStatus]) -> ControllerStatus:
    """Sum the reports into the counts of parents, and the conditions Ready and AdoptionIdle."""
    failing = sorted(
        (parent for report in reports for parent in report.failing_parents),
        key=lambda parent: (parent.namespace, parent.name),
    )
    finalizing = [report for report in reports if report.oldest_finalizing]
    oldest = min(finalizing, key=lambda report: report.finalizing_since or 0, default=None)
    canaries = [report.canary for report in reports if report.canary]
    canary = CanaryStatus(
        parents=sum(status.parents for status in canaries), failing=sum(status.failing for status in canaries)
    )
    return ControllerStatus(
        observed_generation=min(report.observed_generation or 0 for report in reports),
        conditions=[_ready(reports), *_adoption(reports)],
        parents=sum(report.parents or 0 for report in reports),
        failing=sum(report.failing or 0 for report in reports),
        waiting=sum(report.waiting or 0 for report in reports),
        paused=sum(report.paused or 0 for report in reports),
        looping=sum(report.looping or 0 for report in reports),
        finalizing=sum(report.finalizing or 0 for report in reports),
        oldest_finalizing=oldest.oldest_finalizing if oldest else None,
        canary=canary if canaries else None,
        last_error=next((report.last_error for report in reports if report.last_error), None),
        failing_parents=failing[:MAX_FAILING_PARENTS],
    )


def held(reports: Sequence[ShardStatus], *, engaged: bool) -> Condition:
    """The DeletionsHeld condition, for all replicas together. `engaged` says if deletionLimit is reached."""
    counts = [(report.held if engaged else report.unexplained) or 0 for report in reports]
    holders = (report for report, count in zip(reports, counts, strict=True) if count)
    return deletions_held(
        engaged, sorted(child for report in holders for child in report.held_children), sum(counts)
    )


def _buckets(report: ShardStatus) -> Buckets:
    try:
        return parse_buckets(report.buckets or "")
    except ValueError:
        return NONE


def _ready(reports: Sequence[ShardStatus]) -> Condition:
    """The combined Ready condition, which is true only if the controller is ready on every replica."""
    by_replica = {report.replica: ready for report in reports if (ready := report.condition("Ready"))}
    unready = [replica for replica, ready in by_replica.items() if ready.status != "True"]
    if not unready:
        return next(iter(by_replica.values()))
    first = by_replica[unready[0]]
    if len(unready) == len(by_replica):
        return first
    return first.model_copy(update={"message": f"on replica {unready[0]}: {first.message or ''}"})


def _adoption(reports: Sequence[ShardStatus]) -> list[Condition]:
    conditions = [report.condition("AdoptionIdle") for report in reports]
    if not any(conditions):
        return []
    return [
        adoption_idle(
            all(condition and condition.status == "True" for condition in conditions) and is_complete(reports)
        )
    ]
