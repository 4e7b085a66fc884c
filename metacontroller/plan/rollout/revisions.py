"""ControllerRevisions: the versions of a parent that a rolling update moves children between."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from metacontroller.model import jsontext, names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import REVISIONS, CachedObject, Resource, dig, format_key, group_of, parse
from metacontroller.plan.apply.desired import Desired
from metacontroller.plan.ownership.owner import Owner
from metacontroller.plan.writes import Write

Member = tuple[str, str, str]
"""A child as a revision lists it: API group, kind and name."""
_LONGEST_PREFIX = 212


@dataclass(frozen=True, slots=True)
class Revision:
    name: str
    patch: Object
    members: tuple[Member, ...] = ()
    obj: CachedObject | None = None


def member(owner: Owner, child: Desired) -> Member:
    name = child.key[1] if child.key[0] == owner.parent.namespace else format_key(child.key)
    return group_of(child.resource.api_version), child.resource.kind, name


def history(owner: Owner, stored: Iterable[CachedObject], field_paths: Sequence[str]) -> list[Revision]:
    """The parent's revisions, the latest first. That one may not be stored yet."""
    patch = _overlaid({}, owner.parent.decode(), field_paths)
    revisions = [_read(obj) for obj in sorted(stored, key=lambda obj: obj.key)]
    latest = next((each for each in revisions if jsontext.same(each.patch, patch)), None)
    latest = latest or Revision(name(owner.resource, owner.parent.uid, patch), patch)
    return [latest, *(each for each in revisions if each is not latest)]


def name(resource: Resource, uid: str, patch: Object) -> str:
    prefix = f"{resource.plural}.{resource.group or 'core'}"[:_LONGEST_PREFIX]
    digest = hashlib.sha1(uid.encode() + jsontext.canonical(patch), usedforsecurity=False)
    return f"{prefix}-{digest.hexdigest()}"


def parent_at(owner: Owner, revision: Revision, field_paths: Sequence[str]) -> CachedObject:
    return parse(
        owner.resource, jsontext.encode(_overlaid(owner.parent.decode(), revision.patch, field_paths))
    )


def type_labels(resource: Resource) -> dict[str, str]:
    return {names.REVISION_GROUP: resource.group, names.REVISION_RESOURCE: resource.plural}


def store(owner: Owner, namespace: str, revision: Revision, members: Sequence[Member]) -> Write:
    grouped: dict[tuple[str, str], list[str]] = {}
    for group, kind, child in members:
        grouped.setdefault((group, kind), []).append(child)
    children = [{"apiGroup": group, "kind": kind, "names": each} for (group, kind), each in grouped.items()]
    key = namespace, revision.name
    if revision.obj:
        body = revision.obj.decode() | {"children": children}
        reason = "the children on this revision changed"
        return Write("update", "update", REVISIONS, key, body, reason, revision.obj, (("children",),))
    labels = (
        owner.child_selector.labels
        or dig(owner.parent.decode(), "spec", "template", "metadata", "labels")
        or {}
    )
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
    return Write(
        "create", "create", REVISIONS, key, owner.linked(body, tracked=False), "the parent has a new revision"
    )


def _read(obj: CachedObject) -> Revision:
    body = obj.decode()
    members = (
        (each["apiGroup"], each["kind"], child)
        for each in body.get("children") or ()
        for child in each["names"]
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
