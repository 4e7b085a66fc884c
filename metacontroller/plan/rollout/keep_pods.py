"""Replacing a StatefulSet under its Pods. Each step leaves in the cluster what the next one needs."""

import hashlib
from collections.abc import Sequence

import msgspec

from metacontroller.model import jsontext, names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import PODS, CachedObject, dig, with_strings
from metacontroller.plan.apply.desired import Desired
from metacontroller.plan.ownership.deletion import Deletion
from metacontroller.plan.ownership.owner import Owner
from metacontroller.plan.writes import Write

_HASH = "controller-revision-hash"
_TEMPLATE = ("spec", "template")
_LABELS = (*_TEMPLATE, "metadata", "labels")


class Note(msgspec.Struct, rename="camel"):
    """On each Pod, from before the old set is deleted until the new one has taken the Pod."""

    parent: str
    set: str
    labels_only: bool
    template: str
    """A digest of the template that `labels_only` was judged for."""
    replicas: int


class Marker(msgspec.Struct, rename="camel"):
    """On the new set, while its update strategy is held at OnDelete."""

    template: str
    update_strategy: Object | None


def template_labels(body: Object) -> dict[str, str]:
    return dig(body, *_LABELS) or {}


def note_on(owner: Owner, set_name: str, pod: CachedObject) -> Note | None:
    try:
        note = msgspec.json.decode(pod.our_annotations.get(names.KEEPING_PODS, ""), type=Note)
    except msgspec.DecodeError:
        return None
    return note if (note.parent, note.set) == (owner.parent.uid, set_name) else None


def note_pods(owner: Owner, removal: Deletion, pods: Sequence[CachedObject]) -> list[Write]:
    """Step 1. Old labels stay, so that Services with either selector keep their endpoints."""
    assert removal.replacement
    old, new = removal.obj.decode(), removal.replacement.body
    in_template = [path for path in removal.paths if path[:2] == _TEMPLATE]
    labels_only = all(path[:4] == _LABELS for path in in_template)
    writes = []
    for pod in pods:
        ours = (
            pod.controller_ref.uid == removal.obj.uid
            if pod.controller_ref
            else note_on(owner, removal.obj.name, pod)
        )
        if ours and not pod.terminating:
            # A Pod that was still to be rolled must not be passed off as updated.
            current = pod.labels.get(_HASH) == dig(old, "status", "updateRevision")
            note = Note(
                owner.parent.uid,
                removal.obj.name,
                labels_only and current,
                _digest(new),
                old["spec"]["replicas"],
            )
            changes = {
                "labels": template_labels(new),
                "annotations": {names.KEEPING_PODS: jsontext.encode(note).decode()},
            }
            writes.append(_patch(pod, changes, f"to keep it while {removal} is replaced"))
    return writes


def create_holding(creation: Write, desired: Desired, notes: Sequence[Note]) -> Write:
    """Step 3. Under OnDelete the new set takes the Pods without rolling them."""
    marker = Marker(_digest(desired.body), dig(desired.body, "spec", "updateStrategy"))
    body = with_strings(creation.body, "annotations", {names.KEEPING_PODS: jsontext.encode(marker).decode()})
    spec = {**body["spec"], "updateStrategy": {"type": "OnDelete"}}
    if spec.get("replicas") is None:
        # Left to an autoscaler, it would default to one.
        spec["replicas"] = notes[0].replicas
    # A plain create, since an apply would own these fields, and reset them when the next apply omits them.
    body = {
        **body,
        "spec": spec,
        "metadata": {k: v for k, v in body["metadata"].items() if k != "resourceVersion"},
    }
    return Write(
        "create", "create", creation.resource, creation.key, body, "to take over the Pods of the old set"
    )


def hand_over(owner: Owner, new_set: CachedObject, pods: Sequence[CachedObject]) -> list[Write] | None:
    """Steps 3 and 4: the Pods' hashes and notes, or None while the StatefulSet controller is catching up."""
    status = new_set.decode().get("status") or {}
    revision = status.get("updateRevision")
    noted = [
        (pod, note) for pod in pods if (note := note_on(owner, new_set.name, pod)) and not pod.terminating
    ]
    if (
        not revision
        or status.get("observedGeneration") != new_set.generation
        or not all(pod.controller_ref for pod, _ in noted)
    ):
        return None
    if not noted:
        # Its cache of Pods may lag, and it would roll any whose new hash it has not seen.
        stamped = sum(pod.labels.get(_HASH) == revision and not pod.terminating for pod in pods)
        return [] if status.get("updatedReplicas", 0) >= stamped else None
    template = _marker(new_set).template
    return [
        _patch(
            pod,
            {
                "labels": {_HASH: revision} if note.labels_only and note.template == template else {},
                "annotations": {names.KEEPING_PODS: None},
            },
            "the new StatefulSet has taken it",
        )
        for pod, note in noted
    ]


def restore_strategy(desired: Desired, new_set: CachedObject) -> Write:
    """Step 4."""
    body = with_strings(new_set.decode(), "annotations", {names.KEEPING_PODS: None})
    body["spec"]["updateStrategy"] = _marker(new_set).update_strategy
    reason, paths = "it has taken over its Pods", (("spec", "updateStrategy"),)
    return Write("update", "update", desired.resource, new_set.key, body, reason, new_set, paths)


def _marker(new_set: CachedObject) -> Marker:
    return msgspec.json.decode(new_set.our_annotations[names.KEEPING_PODS], type=Marker)


def _digest(body: Object) -> str:
    return hashlib.sha256(jsontext.canonical(dig(body, *_TEMPLATE))).hexdigest()[:16]


def _patch(pod: CachedObject, metadata: Object, reason: str) -> Write:
    paths = tuple(("metadata", field, key) for field, strings in metadata.items() for key in strings)
    after = pod.decode()
    for field, strings in metadata.items():
        after = with_strings(after, field, strings)
    return Write(
        "update",
        "patch",
        PODS,
        pod.key,
        {"metadata": {"uid": pod.uid, **metadata}},
        reason,
        pod,
        paths,
        after,
    )
