"""The writes to a parent itself: finalizers, labels, annotations and status."""

from collections.abc import Mapping
from typing import NamedTuple

from metacontroller.model import jsontext
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource, with_metadata, with_strings
from metacontroller.model.status import condition_of, stamped, with_condition
from metacontroller.plan import paths
from metacontroller.plan.writes import Verb, Write

_SUPPRESSING = {"foregroundDeletion", "orphan"}


class MetadataEdit(NamedTuple):
    reason: str
    labels: Mapping[str, str | None] = {}
    annotations: Mapping[str, str | None] = {}
    add_finalizer: str | None = None
    remove_finalizers: tuple[str, ...] = ()


class Synced(NamedTuple):
    """How a sync went, for the Synced condition."""

    reason: str
    """Empty if the sync is about to be repeated, so that the stored condition stands."""
    message: str
    now: str
    alone: bool = False
    """There is no reply, so the rest of the stored status stands."""


def manages_children(parent: CachedObject, finalizer: str) -> bool:
    """A terminating parent's children are the garbage collector's, unless our finalizer holds it up."""
    return not parent.terminating or (
        finalizer in parent.finalizers and _SUPPRESSING.isdisjoint(parent.finalizers)
    )


def edit_metadata(resource: Resource, obj: CachedObject, edit: MetadataEdit) -> Write | None:
    finalizers = [each for each in obj.finalizers if each not in edit.remove_finalizers]
    if edit.add_finalizer and edit.add_finalizer not in finalizers and not obj.terminating:
        finalizers.append(edit.add_finalizer)
    refinalized = tuple(finalizers) != obj.finalizers
    if not (refinalized or edit.labels or edit.annotations):
        return None
    live = obj.decode()
    body = with_strings(with_strings(live, "labels", edit.labels), "annotations", edit.annotations)
    if refinalized:
        body = with_metadata(body, finalizers=finalizers)
    empty: Object = {"labels": {}, "annotations": {}}
    changed = paths.between(empty | live["metadata"], empty | body["metadata"], ("metadata",))
    return Write("update", "update", resource, obj.key, body, edit.reason, obj, changed) if changed else None


def compose_status(
    stored: Object,
    returned: Object | None,
    generation: int | None,
    updated: Object | None = None,
    synced: Synced | None = None,
) -> Object:
    """The status to store.

    `generation` is the one that was synced, if the whole status is this controller's. Otherwise the
    status is shared, or writing it would raise the generation, and only what the hook returns replaces it.
    """
    if returned is None:
        keeps = generation is None or (synced and synced.alone)
        returned = stored if keeps else {}
    status = dict(returned)
    if updated:
        status = with_condition(status, updated)
    observed = {} if generation is None else {"observedGeneration": generation}
    if synced:
        succeeded = synced.reason == "Synced"
        told = {"status": str(succeeded), "reason": synced.reason, "message": synced.message}
        fresh = stamped({"type": "Synced", **told, **observed}, stored, synced.now)
        if condition := fresh if synced.reason else condition_of(stored, "Synced"):
            status = with_condition(status, condition)
        if observed and not succeeded:
            status.pop("observedGeneration", None)
            observed = {key: stored[key] for key in stored.keys() & observed}
    return status | observed


def status_of(body: Object) -> Object:
    return body["status"] if isinstance(body.get("status"), dict) else {}


def write_status(
    resource: Resource, obj: CachedObject, live: Object, status: Object, reason: str
) -> Write | None:
    stored = status_of(live)
    if jsontext.same(stored, status):
        return None
    changed = paths.between(stored, status, ("status",))
    verb: Verb = "status" if resource.has_status else "update"
    return Write("status", verb, resource, obj.key, {**live, "status": status}, reason, obj, changed)
