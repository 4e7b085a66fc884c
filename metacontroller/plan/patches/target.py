"""The next writes to one patched object: apply our fields, or take them off.

A patch is a server-side apply under a field manager for this controller and parent. So the server keeps
track of which fields are ours, finds conflicts, and removes what a later apply leaves out.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from metacontroller.model import jsontext
from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource, with_metadata
from metacontroller.plan import paths
from metacontroller.plan.apply import dry_run, managed_fields
from metacontroller.plan.patches import string_data
from metacontroller.plan.patches.returned import Patch
from metacontroller.plan.problems import Problem
from metacontroller.plan.questions import Answer, DryRun, NeedsServer
from metacontroller.plan.writes import Applier, Write

KnownPatches = Mapping[tuple[str, str], int]
"""By a target's UID and subresource: a digest of a patch together with what the server makes of it."""
_BOOKKEEPING = {"managedFields": None, "resourceVersion": None, "generation": None}


class TargetPlan(NamedTuple):
    """What this sync does to one target."""

    writes: Sequence[Write] = ()
    problem: Problem | None = None
    known: KnownPatches | None = None
    unfinished: bool = False
    """Whether another sync must follow these writes."""
    conflict: str | None = None


def has_our_fields(obj: CachedObject, manager: str) -> bool:
    """Whether a field manager is listed on an object."""
    return bool(_our_entries(obj.decode(), manager))


def plan_patch(
    patch: Patch, manager: str, keeps_values: bool, known: KnownPatches
) -> NeedsServer[TargetPlan]:
    """Bring a target in line with its patch. One that is in place needs no request."""
    live = patch.target.decode()
    if not patch.rule.force and (causes := string_data.conflicts(live, patch.fields)):
        return TargetPlan(problem=_conflict(patch, causes))
    keeps_values = keeps_values or string_data.is_shared(live, manager)
    writes = []
    learnt = {}
    for subresource, fields in _parts(patch.resource, patch.fields).items():
        slot = patch.target.uid, subresource
        owned = managed_fields.applied_by(live, manager, subresource) or {}
        if jsontext.same(owned, fields):
            continue
        if known.get(slot) == jsontext.digest((fields, owned)):
            learnt[slot] = known[slot]
            continue

        applier = Applier(manager, patch.rule.force, subresource)
        body = _apply_body(patch.resource, patch.target, fields)
        answer: Answer = yield DryRun("apply", patch.resource, patch.target.key, body, applier)
        if keeps_values and _drops_a_field(live, answer, applier, owned, fields):
            # An apply would remove the field. Unowned, it stays, and the next sync applies the rest anew.
            reason = "the hook has dropped a field, whose value stays, since it may be another manager's"
            return TargetPlan([_disown(patch.resource, patch.target, manager, reason)], unfinished=True)
        if isinstance(answer, ApiError) and not dry_run.lacks_dry_run(answer):
            return TargetPlan(problem=_refusal(patch, answer))
        if not isinstance(answer, ApiError):
            stored = managed_fields.applied_by(answer, manager, subresource) or {}
            learnt[slot] = jsontext.digest((fields, stored))
            if jsontext.same(stored, owned):
                continue
        writes.append(
            _apply(patch.resource, patch.target, body, applier, answer, "the hook returned a patch")
        )
    return TargetPlan(writes, known=learnt)


def plan_removal(
    resource: Resource, obj: CachedObject, manager: str, keeps_values: bool, reason: str
) -> NeedsServer[TargetPlan]:
    """Take our fields off an object, and our field manager with them."""
    if keeps_values or string_data.is_shared(obj.decode(), manager):
        reason += "; its values stay, since they may be another manager's"
        return TargetPlan([_disown(resource, obj, manager, reason)])
    writes = []
    for entry in _our_entries(obj.decode(), manager):
        applier = Applier(manager, False, entry.get("subresource") or "")
        body = _apply_body(resource, obj, {})
        answer: Answer = yield DryRun("apply", resource, obj.key, body, applier)
        if isinstance(answer, ApiError) and answer.code == 422:
            # Or the parent could never go.
            message = (
                f"{resource.describe(obj.key)} keeps its patched values, which cannot be removed: {answer}"
            )
            disown = _disown(resource, obj, manager, f"{reason}; its values cannot be removed")
            return TargetPlan([disown], Problem("PatchKept", message, failing=False))
        if not isinstance(answer, ApiError) and _entry(answer, applier) and _same_content(answer, obj):
            # The server keeps an entry for fields that an apply cannot reach, such as those it ignores.
            return TargetPlan([_disown(resource, obj, manager, reason)])
        writes.append(_apply(resource, obj, body, applier, answer, reason))
    return TargetPlan(writes)


def _parts(resource: Resource, fields: Object) -> dict[str, Object]:
    """The fields by the subresource that takes them; the empty one is the object itself."""
    if not resource.has_status:
        return {"": fields}
    rest = {field: value for field, value in fields.items() if field != "status"}
    return {"": rest, "status": {"status": fields["status"]} if "status" in fields else {}}


def _apply_body(resource: Resource, obj: CachedObject, fields: Object) -> Object:
    # With the UID, the server refuses to create the object anew if it has just been deleted.
    metadata = {**fields.get("metadata", {}), "name": obj.name, "uid": obj.uid}
    if obj.namespace:
        metadata["namespace"] = obj.namespace
    return {"apiVersion": resource.api_version, "kind": resource.kind, **fields, "metadata": metadata}


def _apply(
    resource: Resource, obj: CachedObject, body: Object, applier: Applier, answer: Answer, reason: str
) -> Write:
    live = obj.decode()
    after = live if isinstance(answer, ApiError) else answer
    changed = paths.between(with_metadata(live, **_BOOKKEEPING), with_metadata(after, **_BOOKKEEPING))
    return Write("patch", "apply", resource, obj.key, body, reason, obj, changed, after, applier=applier)


def _disown(resource: Resource, obj: CachedObject, manager: str, reason: str) -> Write:
    """Removes our entries from managedFields, and changes no value."""
    live = obj.decode()
    others = [entry for entry in live["metadata"]["managedFields"] if entry.get("manager") != manager]
    # To the server, an empty list means "unchanged", and one empty entry means "none".
    metadata = {"uid": obj.uid, "resourceVersion": obj.version, "managedFields": others or [{}]}
    changed = (("metadata", "managedFields"),)
    return Write("patch", "patch", resource, obj.key, {"metadata": metadata}, reason, obj, changed, live)


def _refusal(patch: Patch, error: ApiError) -> Problem:
    if error.code == 409:
        return _conflict(patch, error.causes)
    return Problem.refusal(f"patch {patch.resource.describe(patch.target.key)}", error)


def _conflict(patch: Patch, causes: Iterable[tuple[str, str]]) -> Problem:
    target = patch.resource.describe(patch.target.key)
    conflicts = "; ".join(f"{field.removeprefix('.')}: {cause}" for field, cause in causes)
    remedy = "leave that out of the patch, or set force: true in patchResources"
    return Problem(
        "PatchConflict", f"{target} is not patched, since another manager holds {conflicts}; {remedy}"
    )


def _drops_a_field(live: Object, answer: Answer, applier: Applier, owned: Object, fields: Object) -> bool:
    if isinstance(answer, ApiError):
        return not _has_keys(fields, owned)
    return not _has_keys(_entry(answer, applier), _entry(live, applier))


def _has_keys(larger: Any, smaller: Any) -> bool:
    if not isinstance(smaller, dict) or not isinstance(larger, dict):
        return True
    return all(key in larger and _has_keys(larger[key], item) for key, item in smaller.items())


def _same_content(answer: Object, obj: CachedObject) -> bool:
    return jsontext.same(with_metadata(answer, **_BOOKKEEPING), with_metadata(obj.decode(), **_BOOKKEEPING))


def _entry(body: Object, applier: Applier) -> Object:
    """The set of fields that an applier owns."""
    for entry in _our_entries(body, applier.field_manager):
        if (entry.get("subresource") or "") == applier.subresource:
            return entry.get("fieldsV1") or {}
    return {}


def _our_entries(body: Object, manager: str) -> list[Object]:
    return [entry for entry in body["metadata"].get("managedFields") or () if entry.get("manager") == manager]
