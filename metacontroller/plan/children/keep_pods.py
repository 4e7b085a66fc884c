"""Implements RecreateKeepPods, which replaces a StatefulSet while its Pods keep running.

Changing an immutable field of a StatefulSet, such as its selector, means deleting the set and creating it
again. That would normally restart every Pod. Instead, the replacement takes four steps, over several syncs:

1. `plan_relabelling` marks the old set with the relabelling-pods annotation. It then gives each Pod the new
   labels, so that the new selector matches it, and a `_PodNote` in the keeping-pods annotation.
2. The old set is deleted with orphan propagation, which leaves its Pods running.
3. `plan_takeover` creates the new set with the update strategy OnDelete, so that it adopts the Pods without
   rolling them. A `_SetNote` on the new set holds the strategy that the hook wants.
4. `plan_hand_over` waits until the new set has adopted the Pods, and removes their notes. If only labels
   changed in the template, it also marks the up-to-date Pods as being on the new revision. Finally it
   restores the update strategy, and any other Pods roll as usual.

Each step stores in these annotations what the next step needs, so a crash at any point loses nothing. If the
hook reverts or changes the labels midway, the Pods that have a note get the labels of whichever set will own
them: see `plan_undo` and `plan_takeover`.

Pods are not watched. They are listed when a step needs them, and the parent is polled between steps.
"""

import hashlib
from collections.abc import Sequence

import msgspec

from metacontroller.model import jsontext, names
from metacontroller.model.errors import ApiError, SyncError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import (
    PODS,
    CachedObject,
    Resource,
    dig,
    with_annotations,
    with_strings,
)
from metacontroller.model.schema import validate
from metacontroller.model.selectors import LabelSelector, Requirement, Selector
from metacontroller.plan.core.deletion import CheckedDeletion, Deletion
from metacontroller.plan.core.desired import Desired
from metacontroller.plan.core.owner import Owner
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import DryRun, ListObjects, NeedsServer
from metacontroller.plan.core.writes import Write

_HASH = "controller-revision-hash"
_TEMPLATE = ("spec", "template")
_LABELS = (*_TEMPLATE, "metadata", "labels")
_ANY_STATEFUL_SET_POD = Selector((Requirement("statefulset.kubernetes.io/pod-name", "Exists"),))
"""Selects the Pods of every StatefulSet.

The set's own selector could miss some, because during a replacement a Pod may have the labels from any
version of the hook's reply.
"""


class _PodNote(msgspec.Struct, rename="camel"):
    """An annotation on each Pod, from before the old set is deleted until the new set has adopted the Pod."""

    parent: str
    set: str
    labels_only: bool
    """Whether the Pod differs from the new template in nothing but its labels."""
    template: str
    """A digest of the template that `labels_only` refers to."""
    replicas: int


class _SetNote(msgspec.Struct, rename="camel"):
    """An annotation on the new set, for as long as its update strategy is forced to OnDelete."""

    template: str
    update_strategy: Object | None


def purpose(deletion: Deletion) -> str:
    """The purpose of step 1, which completes "cannot ..." in the message if that step fails."""
    return f"keep the Pods of {deletion}, so it stays"


def needs_new_labels(desired: Desired, live: CachedObject) -> bool:
    """Whether a set is under RecreateKeepPods, and the hook wants Pod labels that its template lacks."""
    if not desired.rule or desired.rule.update_strategy.on_immutable_change != "RecreateKeepPods":
        return False
    # If we have deleted the set, step 1 has already relabelled its Pods.
    if live.terminating:
        return False
    wanted = dig(desired.body, *_LABELS)
    return isinstance(wanted, dict) and not wanted.items() <= _template_labels(live.decode()).items()


def plan_relabelling(checked: CheckedDeletion) -> NeedsServer[list[Write] | Problem]:
    """Plan step 1. A missing right on Pods makes this step fail, before anything is deleted."""
    deletion = checked.deletion
    old_set = deletion.obj
    assert deletion.replacement
    # Relabelled Pods may no longer match the old set, so first check with a dry run that the set can be
    # deleted. The dry run omits the resourceVersion precondition, which the real deletion checks.
    options = {**checked.write().body, "preconditions": {"uid": old_set.uid}}
    answer = yield from DryRun("delete", deletion.resource, old_set.key, options).ask()
    if isinstance(answer, ApiError):
        return Problem.refusal(purpose(deletion), answer)
    try:
        pods = yield from ListObjects(PODS, old_set.namespace, _ANY_STATEFUL_SET_POD).ask()
    except ApiError as error:
        return Problem.refusal(purpose(deletion), error)
    writes = _relabel(checked.owner, deletion, pods)
    if writes and names.RELABELLING_PODS not in old_set.our_annotations:
        writes.insert(
            0, _mark(deletion.resource, old_set, value="true", reason="its Pods are about to be relabelled")
        )
    return writes


def plan_undo(owner: Owner, resource: Resource, old_set: CachedObject) -> NeedsServer[list[Write]]:
    """Plan the next writes that undo step 1, for a marked set that no longer needs to be replaced."""
    pods = yield from ListObjects(PODS, old_set.namespace, _ANY_STATEFUL_SET_POD).ask()
    changes = {"labels": _template_labels(old_set.decode()), "annotations": {names.KEEPING_PODS: None}}
    reason = "its StatefulSet is no longer to be replaced"
    patches = [_patch(pod, changes, reason) for pod, _ in _noted(owner, old_set.name, pods)]
    return patches or [_mark(resource, old_set, value=None, reason="its Pods have their labels back")]


def plan_takeover(owner: Owner, creation: Write, desired: Desired) -> NeedsServer[list[Write]]:
    """Plan the next writes of step 3, which replace `creation`. Empty if no Pod is waiting for this set."""
    namespace, name = desired.key
    pods = yield from ListObjects(PODS, namespace, _ANY_STATEFUL_SET_POD).ask()
    noted = _noted(owner, name, pods)
    if not noted:
        return []
    labels = _template_labels(desired.body)
    if mislabelled := [pod for pod, _ in noted if not Selector.of(labels).matches(pod.labels)]:
        return [_patch(pod, {"labels": labels}, "the labels have changed again") for pod in mislabelled]
    set_note = _SetNote(_digest(desired.body), dig(desired.body, "spec", "updateStrategy"))
    body = with_annotations(creation.body, {names.KEEPING_PODS: jsontext.encode(set_note).decode()})
    spec = {**body["spec"], "updateStrategy": {"type": "OnDelete"}}
    if spec.get("replicas") is None:
        # The hook leaves replicas to someone else, such as an autoscaler. The new set would default to one
        # replica and delete the other Pods, so keep the old number.
        spec["replicas"] = noted[0][1].replicas
    # Use a plain create. Server-side apply would make us the owner of these temporary fields, and the next
    # apply, which omits them, would reset them.
    metadata = {field: value for field, value in body["metadata"].items() if field != "resourceVersion"}
    body = {**body, "spec": spec, "metadata": metadata}
    reason = "to take over the Pods of the old set"
    return [Write.create(creation.resource, creation.key, body, reason=reason)]


def plan_hand_over(owner: Owner, desired: Desired, new_set: CachedObject) -> NeedsServer[list[Write]]:
    """Plan the next writes of step 4. Empty while the StatefulSet controller is still catching up."""
    listed = yield from ListObjects(PODS, new_set.namespace, _selector_of(new_set)).ask()
    pods = [pod for pod in listed if not pod.terminating]
    status = new_set.decode().get("status") or {}
    revision = status.get("updateRevision")
    if not revision or status.get("observedGeneration") != new_set.generation:
        return []
    noted = _noted(owner, new_set.name, pods)
    if not all(pod.controller_ref for pod, _ in noted):
        return []
    if noted:
        template = _set_note(new_set).template
        return [_clear_note(pod, note, template=template, revision=revision) for pod, note in noted]
    # The StatefulSet controller's cache may lag, and it would roll any Pod whose new revision hash it has not
    # seen. Restore the strategy only once its status counts all of those Pods as updated.
    on_revision = sum(pod.labels.get(_HASH) == revision for pod in pods)
    if status.get("updatedReplicas", 0) < on_revision:
        return []
    return [_restore_strategy(desired, new_set)]


def _relabel(owner: Owner, deletion: Deletion, pods: Sequence[CachedObject]) -> list[Write]:
    """Build the patches that give the old set's Pods the new labels and a note.

    The old labels stay, so that Services with either the old or the new selector keep their endpoints.
    """
    assert deletion.replacement
    old_set = deletion.obj
    old = old_set.decode()
    new = deletion.replacement.body
    labels_only = all(path[:4] == _LABELS for path in deletion.paths if path[:2] == _TEMPLATE)
    writes = []
    for pod in pods:
        if pod.terminating or not _belongs_to(owner, old_set, pod):
            continue
        # A Pod that the old set had yet to roll must not be marked as updated in step 4.
        up_to_date = pod.labels.get(_HASH) == dig(old, "status", "updateRevision")
        note = _PodNote(
            parent=owner.parent.uid,
            set=old_set.name,
            labels_only=labels_only and up_to_date,
            template=_digest(new),
            replicas=old["spec"]["replicas"],
        )
        changes = {
            "labels": _template_labels(new),
            "annotations": {names.KEEPING_PODS: jsontext.encode(note).decode()},
        }
        writes.append(_patch(pod, changes, f"to keep it while {deletion} is replaced"))
    return writes


def _belongs_to(owner: Owner, stateful_set: CachedObject, pod: CachedObject) -> bool:
    if pod.controller_ref:
        return pod.controller_ref.uid == stateful_set.uid
    return _note_on(owner, stateful_set.name, pod) is not None


def _clear_note(pod: CachedObject, note: _PodNote, template: str, revision: str) -> Write:
    """Remove a Pod's note. If only its labels had to change, also mark it as being on the new revision."""
    up_to_date = note.labels_only and note.template == template
    changes = {"labels": {_HASH: revision} if up_to_date else {}, "annotations": {names.KEEPING_PODS: None}}
    return _patch(pod, changes, "the new StatefulSet has taken it")


def _restore_strategy(desired: Desired, new_set: CachedObject) -> Write:
    body = with_annotations(new_set.decode(), {names.KEEPING_PODS: None})
    body["spec"]["updateStrategy"] = _set_note(new_set).update_strategy
    paths = (("spec", "updateStrategy"),)
    reason = "it has taken over its Pods"
    return Write.change(desired.resource, new_set, body, reason=reason, paths=paths)


def _mark(resource: Resource, old_set: CachedObject, value: str | None, reason: str) -> Write:
    body = with_annotations(old_set.decode(), {names.RELABELLING_PODS: value})
    paths = (("metadata", "annotations", names.RELABELLING_PODS),)
    return Write.change(resource, old_set, body, reason=reason, paths=paths)


def _noted(owner: Owner, set_name: str, pods: Sequence[CachedObject]) -> list[tuple[CachedObject, _PodNote]]:
    """The Pods that are not terminating and have a note for this set, each with its note."""
    living = (pod for pod in pods if not pod.terminating)
    return [(pod, note) for pod in living if (note := _note_on(owner, set_name, pod))]


def _note_on(owner: Owner, set_name: str, pod: CachedObject) -> _PodNote | None:
    try:
        note = msgspec.json.decode(pod.our_annotations.get(names.KEEPING_PODS, ""), type=_PodNote)
    except msgspec.DecodeError:
        return None
    return note if (note.parent, note.set) == (owner.parent.uid, set_name) else None


def _set_note(new_set: CachedObject) -> _SetNote:
    return msgspec.json.decode(new_set.our_annotations[names.KEEPING_PODS], type=_SetNote)


def _template_labels(body: Object) -> dict[str, str]:
    return dig(body, *_LABELS) or {}


def _selector_of(stateful_set: CachedObject) -> Selector:
    return validate(LabelSelector, stateful_set.decode()["spec"]["selector"], SyncError).compiled()


def _digest(body: Object) -> str:
    return hashlib.sha256(jsontext.canonical(dig(body, *_TEMPLATE))).hexdigest()[:16]


def _patch(pod: CachedObject, metadata: Object, reason: str) -> Write:
    paths = tuple(("metadata", field, key) for field, strings in metadata.items() for key in strings)
    after = pod.decode()
    for field, strings in metadata.items():
        after = with_strings(after, field, strings)
    patch = {"metadata": {"uid": pod.uid, **metadata}}
    return Write.change(PODS, pod, patch, reason=reason, verb="patch", paths=paths, after=after)
