"""ControllerRevisions: the versions of a parent that a rolling update moves children between."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from metacontroller.model import jsontext, names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import REVISIONS, CachedObject, Resource, dig, format_key, parse
from metacontroller.plan.core.desired import Desired
from metacontroller.plan.core.owner import Owner
from metacontroller.plan.core.writes import Purpose, Write

LATEST = 0


Member = tuple[str, str, str]
"""A child as a revision lists it: API group, kind and name."""
_MAX_PREFIX_LENGTH = 212


@dataclass(frozen=True, slots=True)
class Revision:
    """One version of a parent, and the children that are on it."""

    name: str
    patch: Object
    """The parent's fields that are rolled out."""
    members: tuple[Member, ...] = ()
    obj: CachedObject | None = None
    """The stored ControllerRevision. None until it has been created."""


class History(NamedTuple):
    """A parent's decoded revisions. They are reused until a revision or the parent changes."""

    fingerprint: int
    revisions: Sequence[Revision]
    """The revisions, with the latest first."""
    parents: Mapping[str, CachedObject]
    """The parent as it was at each revision except the latest, by the revision's name."""

    @classmethod
    def of(cls, owner: Owner, stored: Sequence[CachedObject], field_paths: Sequence[str]) -> "History":
        """Read the stored revisions."""
        revisions = history(owner, stored, field_paths)
        parents = {revision.name: parent_at(owner, revision, field_paths) for revision in revisions[1:]}
        return cls(_fingerprint(owner, stored), revisions, parents)

    def describes(self, owner: Owner, stored: Sequence[CachedObject]) -> bool:
        """Whether this history was read from the same versions of the parent and of its revisions."""
        return self.fingerprint == _fingerprint(owner, stored)


def namespace_of(parent: CachedObject, revision_namespace: str) -> str:
    """The namespace of a parent's revisions.

    Revisions in any other namespace are ignored, because anyone can create one in a namespace of their own.
    """
    return parent.namespace or revision_namespace


def member(owner: Owner, child: Desired) -> Member:
    """The entry by which a revision lists a child."""
    name = child.name if child.namespace == owner.parent.namespace else format_key(child.key)
    return child.resource.group, child.resource.kind, name


def history(owner: Owner, stored: Iterable[CachedObject], field_paths: Sequence[str]) -> list[Revision]:
    """The parent's revisions, with the latest first. The latest may not be stored yet."""
    current = current_revision(owner, field_paths)
    revisions = [_read(obj) for obj in sorted(stored, key=lambda obj: obj.key)]
    latest = next(
        (revision for revision in revisions if jsontext.same(revision.patch, current.patch)), current
    )
    return [latest, *(revision for revision in revisions if revision is not latest)]


def current_revision(owner: Owner, field_paths: Sequence[str]) -> Revision:
    """A new revision for the parent's current state."""
    patch = _overlaid({}, owner.parent.decode(), field_paths)
    return Revision(name(owner.resource, owner.parent.uid, patch), patch)


def name(resource: Resource, uid: str, patch: Object) -> str:
    """Compute a revision's name in the same way as v4."""
    prefix = f"{resource.plural}.{resource.group or 'core'}"[:_MAX_PREFIX_LENGTH]
    digest = hashlib.sha1(uid.encode() + jsontext.canonical(patch), usedforsecurity=False)
    return f"{prefix}-{digest.hexdigest()}"


def parent_at(owner: Owner, revision: Revision, field_paths: Sequence[str]) -> CachedObject:
    """The parent with the fields that it had at a revision."""
    body = _overlaid(owner.parent.decode(), revision.patch, field_paths)
    return parse(owner.resource, jsontext.encode(body))


def type_labels(resource: Resource) -> dict[str, str]:
    """The labels that say which kind of parent a revision belongs to."""
    return {names.REVISION_GROUP: resource.group, names.REVISION_RESOURCE: resource.plural}


def links(owner: Owner, stored: Iterable[CachedObject]) -> list[Write]:
    """The writes that adopt orphaned revisions, and fix owner references that have an outdated apiVersion."""
    writes = []
    for obj in stored:
        reference = obj.controller_ref
        if reference and reference.api_version == owner.resource.api_version:
            continue
        body = owner.linked(obj.decode(), tracked=False)
        reason = "it is a revision of this parent"
        write = Write.change(REVISIONS, obj, body, reason=reason, purpose=Purpose.BOOKKEEPING)
        writes.append(replace(write, needs_live_parent=not reference))
    return writes


def store(owner: Owner, namespace: str, revision: Revision, members: Sequence[Member]) -> Write:
    """The write that stores a revision with these children on it."""
    grouped: dict[tuple[str, str], list[str]] = {}
    for group, kind, child in members:
        grouped.setdefault((group, kind), []).append(child)
    children = [
        {"apiGroup": group, "kind": kind, "names": child_names}
        for (group, kind), child_names in grouped.items()
    ]
    key = namespace, revision.name
    if revision.obj:
        body = revision.obj.decode() | {"children": children}
        reason = "the children on this revision changed"
        return Write.change(
            REVISIONS, revision.obj, body, reason=reason, paths=(("children",),), purpose=Purpose.BOOKKEEPING
        )
    labels = owner.child_selector.labels or _template_labels(owner.parent)
    body = {
        "apiVersion": REVISIONS.api_version,
        "kind": REVISIONS.kind,
        "metadata": {
            "name": revision.name,
            "namespace": namespace,
            "labels": {**labels, **type_labels(owner.resource)},
        },
        "parentPatch": revision.patch,
        **({"children": children} if children else {}),
    }
    body = owner.linked(body, tracked=False)
    return Write.create(
        REVISIONS, key, body, reason="the parent has a new revision", purpose=Purpose.BOOKKEEPING
    )


def _template_labels(parent: CachedObject) -> Mapping[str, str]:
    return dig(parent.decode(), "spec", "template", "metadata", "labels") or {}


def _fingerprint(owner: Owner, stored: Sequence[CachedObject]) -> int:
    return hash((owner.parent.content_version, *(obj.content_version for obj in stored)))


def _read(obj: CachedObject) -> Revision:
    """Decode a stored ControllerRevision into its patch of the parent and its list of children."""
    body = obj.decode()
    members = (
        (entry["apiGroup"], entry["kind"], child)
        for entry in body.get("children") or ()
        for child in entry["names"]
    )
    return Revision(obj.name, body["parentPatch"], tuple(members), obj)


def _overlaid(target: Object, source: Object, field_paths: Sequence[str]) -> Object:
    for path in field_paths:
        *steps, last = path.split(".")
        origin = dig(source, *steps)
        if isinstance(origin, dict) and last in origin:
            holder = target
            for step in steps:
                if not isinstance(holder.get(step), dict):
                    holder[step] = {}
                holder = holder[step]
            holder[last] = origin[last]
    return target
