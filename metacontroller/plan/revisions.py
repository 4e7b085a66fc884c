"""ControllerRevisions: the versions of a parent that a rolling update moves children between."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from metacontroller.model import jsontext, names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import REVISIONS, Entry, Resource, dig, group_of, parse, spell
from metacontroller.plan.desired import Desired
from metacontroller.plan.family import Family
from metacontroller.plan.writes import Write

Member = tuple[str, str, str]
"""A child as a revision lists it: API group, kind and name."""
_LONGEST_PREFIX = 212


@dataclass(frozen=True, slots=True)
class Revision:
    name: str
    patch: Object
    members: tuple[Member, ...] = ()
    entry: Entry | None = None


def member(family: Family, child: Desired) -> Member:
    name = child.key[1] if child.key[0] == family.parent.namespace else spell(child.key)
    return group_of(child.resource.api_version), child.resource.kind, name


def history(family: Family, stored: Iterable[Entry], field_paths: Sequence[str]) -> list[Revision]:
    """The parent's revisions, the latest first. That one may not be stored yet."""
    patch = _overlaid({}, family.parent.decode(), field_paths)
    revisions = [_read(entry) for entry in sorted(stored, key=lambda entry: entry.key)]
    latest = next((each for each in revisions if jsontext.same(each.patch, patch)), None)
    latest = latest or Revision(name(family.resource, family.parent.uid, patch), patch)
    return [latest, *(each for each in revisions if each is not latest)]


def name(resource: Resource, uid: str, patch: Object) -> str:
    prefix = f"{resource.plural}.{resource.group or 'core'}"[:_LONGEST_PREFIX]
    digest = hashlib.sha1(uid.encode() + jsontext.canonical(patch), usedforsecurity=False)
    return f"{prefix}-{digest.hexdigest()}"


def parent_at(family: Family, revision: Revision, field_paths: Sequence[str]) -> Entry:
    return parse(
        family.resource, jsontext.encode(_overlaid(family.parent.decode(), revision.patch, field_paths))
    )


def type_labels(resource: Resource) -> dict[str, str]:
    return {names.REVISION_GROUP: resource.group, names.REVISION_RESOURCE: resource.plural}


def store(family: Family, namespace: str, revision: Revision, members: Sequence[Member]) -> Write:
    grouped: dict[tuple[str, str], list[str]] = {}
    for group, kind, child in members:
        grouped.setdefault((group, kind), []).append(child)
    children = [{"apiGroup": group, "kind": kind, "names": each} for (group, kind), each in grouped.items()]
    key = namespace, revision.name
    if revision.entry:
        body = revision.entry.decode() | {"children": children}
        reason = "the children on this revision changed"
        return Write("update", "update", REVISIONS, key, body, reason, revision.entry, (("children",),))
    labels = (
        family.claim.labels or dig(family.parent.decode(), "spec", "template", "metadata", "labels") or {}
    )
    body = {
        "apiVersion": REVISIONS.api_version,
        "kind": REVISIONS.kind,
        "metadata": {
            "name": revision.name,
            "namespace": namespace,
            "labels": {**labels, **type_labels(family.resource)},
        },
        "parentPatch": revision.patch,
        **({"children": children} if children else {}),
    }
    return Write(
        "create", "create", REVISIONS, key, family.linked(body, tied=False), "the parent has a new revision"
    )


def _read(entry: Entry) -> Revision:
    body = entry.decode()
    members = (
        (each["apiGroup"], each["kind"], child)
        for each in body.get("children") or ()
        for child in each["names"]
    )
    return Revision(entry.name, body["parentPatch"], tuple(members), entry)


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
