"""The steps that write to a parent itself.

Other writers change a parent too. So these steps only say what to change, and become a write once we know
which version of the parent they apply to. After a conflict, they are applied again to the newer version.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from metacontroller.model import jsontext
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import (
    CachedObject,
    Resource,
    with_annotations,
    with_labels,
    with_metadata,
)
from metacontroller.model.status import condition_of, conditions_of, stamped, status_of, with_condition
from metacontroller.plan.core.writes import ApplyOptions, Verb, Write
from metacontroller.plan.fields import paths


class MetadataEdit(NamedTuple):
    """A change to an object's labels, annotations or finalizers. A label that is None is removed."""

    reason: str
    labels: Mapping[str, str | None] = {}
    annotations: Mapping[str, str | None] = {}
    add_finalizer: str | None = None
    remove_finalizers: tuple[str, ...] = ()
    annotate: Callable[[CachedObject], Mapping[str, str | None]] | None = None
    """A function that returns further annotations, for those that depend on the version being edited."""
    replace_finalizers: Mapping[str, tuple[str, ...]] = {}
    """The finalizers that take the place of each of these. A terminating object keeps what it has."""


_PROGRESS_TYPES = ("Reconciling", "Stalled")
READY_TYPES = ("Ready", *_PROGRESS_TYPES)
"""The types of the conditions that readyCondition keeps."""
READY_REASONS = ("ChildrenReady", "NotSynced", "ChildrenNotReady", "ChildFailed")
"""The reasons that our Ready condition uses. A Ready condition with any other reason is the hook's."""


class Condition(NamedTuple):
    """The content of our Synced or Ready condition."""

    reason: str
    """Empty if the sync is about to be repeated, in which case the stored condition is kept."""
    message: str
    now: str
    alone: bool = False
    """Whether there is no reply, in which case the rest of the stored status is kept."""

    @property
    def is_true(self) -> bool:
        """Whether the condition's status is True."""
        return self.reason in ("Synced", "ChildrenReady")

    def as_object(self, type_: str, stored_status: Object, generation: int | None) -> Object:
        """The condition as it is stored."""
        condition: Object = {
            "type": type_,
            "status": str(self.is_true),
            "reason": self.reason,
            "message": self.message,
        }
        if generation is not None:
            condition["observedGeneration"] = generation
        return stamped(condition, stored_status, self.now)


KEEP_STORED = Condition("", "", "")
"""Leaves a condition as it is stored. For Synced, it keeps observedGeneration from advancing too."""


class StatusEdit(NamedTuple):
    """A change to a parent's status."""

    seen: CachedObject
    """The parent that the hook was shown."""
    owned: bool
    """Whether the whole status is this controller's."""
    returned: Object | None = None
    updated: Object | None = None
    synced: Condition | None = None
    ready: Condition | None = None
    field_manager: str = ""
    """The field manager of the write. Empty means the daemon's own."""

    def is_overtaken_in(self, parent: CachedObject) -> bool:
        """Whether others write this status too, and have changed it since the hook saw it."""
        return not self.owned and parent is not self.seen and parent.status() != self.seen.status()

    def outdated(self) -> "StatusEdit":
        """A copy for a reply that is not about the parent as it is now, and must not look as if it were."""
        is_done = self.synced.is_true if self.synced else self.owned
        return self._replace(
            synced=KEEP_STORED if is_done else self.synced,
            ready=KEEP_STORED if self.ready and self.ready.is_true else self.ready,
        )

    def with_messages(self, rewrite: Callable[[str], str]) -> "StatusEdit":
        """A copy in which the messages of our own conditions have passed through `rewrite`."""
        edit = self
        if self.updated:
            edit = edit._replace(
                updated={**self.updated, "message": rewrite(self.updated.get("message", ""))}
            )
        if self.synced:
            edit = edit._replace(synced=self.synced._replace(message=rewrite(self.synced.message)))
        if self.ready:
            edit = edit._replace(ready=self.ready._replace(message=rewrite(self.ready.message)))
        return edit


class KnownStatus(msgspec.Struct, frozen=True, gc=False):
    """Digests of a status that we sent and of the one that the server stored, which may have been pruned."""

    sent: int
    stored: int


def edit_metadata(resource: Resource, obj: CachedObject, edit: MetadataEdit) -> Write | None:
    """The write that applies an edit to this version of an object, or None if it would change nothing."""
    finalizers = [finalizer for finalizer in obj.finalizers if finalizer not in edit.remove_finalizers]
    if edit.add_finalizer and edit.add_finalizer not in finalizers and not obj.terminating:
        finalizers.append(edit.add_finalizer)
    if edit.replace_finalizers and not obj.terminating:
        finalizers = list(
            {new: None for old in finalizers for new in edit.replace_finalizers.get(old, [old])}
        )
    finalizers_change = tuple(finalizers) != obj.finalizers
    annotations = {**edit.annotations, **(edit.annotate(obj) if edit.annotate else {})}
    if not (finalizers_change or edit.labels or annotations):
        return None
    live = obj.decode()
    body = with_labels(live, edit.labels)
    body = with_annotations(body, annotations)
    if finalizers_change:
        body = with_metadata(body, finalizers=finalizers)
    empty: Object = {"labels": {}, "annotations": {}}
    changed = paths.between(empty | live["metadata"], empty | body["metadata"], ("metadata",))
    if not changed:
        return None
    return Write.change(resource, obj, body, reason=edit.reason, paths=changed, partial=True)


def edit_status(
    resource: Resource, obj: CachedObject, edit: StatusEdit, known: KnownStatus | None
) -> tuple[Write | None, KnownStatus]:
    """The write that applies a status edit to this version of the parent, or None if none is needed.

    The second result is the `KnownStatus` to remember if no write is made.
    """
    live = obj.decode()
    stored = status_of(live)
    generation = edit.seen.generation if edit.owned else None
    returned = edit.returned
    if returned is not None and edit.is_overtaken_in(obj):
        returned = _rebased(status_of(edit.seen.decode()), returned, stored)
    status = compose_status(stored, returned, generation, edit.updated, edit.synced, edit.ready)
    unchanged = KnownStatus(jsontext.digest(status), jsontext.digest(stored))
    if unchanged == known:
        return None, unchanged
    reason = "the hook returned it" if edit.returned is not None else "to say how the sync went"
    write = write_status(resource, obj, live, status, reason)
    if write is None or edit.owned:
        return write, unchanged
    # Send only what changed, so that fields missing from our copy are not erased. A built-in kind with a
    # status subresource does not need that: the subresource protects the rest of the object, and only a CRD
    # can gain a status field.
    partial = not resource.has_status or not resource.built_in
    apply_options = ApplyOptions(edit.field_manager, force=False) if edit.field_manager else None
    return replace(write, partial=partial, apply_options=apply_options), unchanged


def _rebased(seen: Object, returned: Object, stored: Object) -> Object:
    """The stored status with the hook's changes, except where another writer has changed the same field."""
    result = dict(stored)
    for key in seen.keys() | returned.keys():
        before, ours, theirs = seen.get(key), returned.get(key), stored.get(key)
        if jsontext.same(before, theirs):
            result = paths.replaced(result, (key,), ours)
        elif isinstance(ours, dict) and isinstance(theirs, dict):
            result[key] = _rebased(before if isinstance(before, dict) else {}, ours, theirs)
    return result


def compose_status(
    stored: Object,
    returned: Object | None,
    generation: int | None,
    updated: Object | None = None,
    synced: Condition | None = None,
    ready: Condition | None = None,
) -> Object:
    """Combine the hook's status, our conditions and observedGeneration into the status to store.

    `generation` is the generation that was synced, if the whole status is this controller's. It is None if
    the status is shared, or if writing the status would raise the generation. In that case the stored status
    is replaced only if the hook returns one, and we set no observedGeneration.
    """
    alone = any(condition and condition.alone for condition in (synced, ready))
    if returned is None:
        returned = stored if generation is None or alone else {}
    status = dict(returned)
    if updated:
        status = with_condition(status, updated)
    if synced and synced.reason:
        status = with_condition(status, synced.as_object("Synced", stored, generation))
    elif synced and (stored_synced := condition_of(stored, "Synced")):
        status = with_condition(status, stored_synced)
    existing_ready = condition_of(status, "Ready")
    if ready and (existing_ready is None or _is_echo(existing_ready)):
        status = _with_ready(status, ready, stored, generation)
    elif ready:
        status = without_our_progress(status)
    if generation is None:
        return status
    # kstatus believes no condition while observedGeneration lags, so a stalled parent would never fail.
    is_stalled = ready and ready.reason and synced != KEEP_STORED and "Stalled" in _our_progress(status)
    if not alone and (synced is None or synced.reason == "Synced" or is_stalled):
        return status | {"observedGeneration": generation}
    status.pop("observedGeneration", None)
    return status | {key: stored[key] for key in stored.keys() & {"observedGeneration"}}


def _with_ready(status: Object, ready: Condition, stored: Object, generation: int | None) -> Object:
    """Set our Ready condition, and beside it Reconciling or Stalled, which Flux and Helm read."""
    status = without_our_progress(status)
    if ready.reason:
        ours = [ready.as_object("Ready", stored, generation)]
        if not ready.is_true:
            type_ = "Stalled" if ready.reason == "ChildFailed" else "Reconciling"
            progress = {field: value for field, value in ours[0].items() if field != "lastTransitionTime"}
            ours.append(stamped(progress | {"type": type_, "status": "True"}, stored, ready.now))
    else:
        ours = [*filter(None, [condition_of(stored, "Ready")]), *_our_progress(stored).values()]
    for condition in ours:
        if condition["type"] == "Ready" or condition_of(status, condition["type"]) is None:
            status = with_condition(status, condition)
    return status


def _our_progress(status: Object) -> dict[str, Object]:
    """The Reconciling and Stalled conditions in a status that are ours and not the hook's own, by type."""
    return {
        condition["type"]: condition
        for condition in conditions_of(status)
        if condition.get("type") in _PROGRESS_TYPES and condition.get("reason") in READY_REASONS
    }


def without_our_progress(status: Object) -> Object:
    """Remove our Reconciling and Stalled conditions, which a hook may have copied from the stored status."""
    if not (ours := _our_progress(status).values()):
        return status
    return status | {
        "conditions": [condition for condition in conditions_of(status) if condition not in ours]
    }


def _is_echo(ready: Object) -> bool:
    """Whether a Ready condition is our own, copied by the hook. Such a copy must not stop our updates."""
    return ready.get("reason") in READY_REASONS and "lastTransitionTime" in ready


def write_status(
    resource: Resource, obj: CachedObject, live: Object, status: Object, reason: str
) -> Write | None:
    """The write that gives an object this status, or None if the object already has it."""
    stored = status_of(live)
    if jsontext.same(stored, status):
        return None
    changed = paths.between(stored, status, ("status",))
    verb: Verb = "status" if resource.has_status else "update"
    return Write.change(
        resource, obj, {**live, "status": status}, reason=reason, action="status", verb=verb, paths=changed
    )
