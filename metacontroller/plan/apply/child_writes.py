"""The requests that create and update a child, under each apply strategy."""

from metacontroller.model.jsontext import Object
from metacontroller.model.objects import with_metadata
from metacontroller.plan.apply import applied, managed_fields, special_cases
from metacontroller.plan.apply.comparison import Comparison, InSync
from metacontroller.plan.apply.desired import Desired
from metacontroller.plan.ownership.deletion import Deletion
from metacontroller.plan.ownership.owner import Owner
from metacontroller.plan.paths import Path, lookup, replaced, without_nulls
from metacontroller.plan.problems import Problem
from metacontroller.plan.writes import Write

ChildAction = Write | Deletion | Problem | InSync
"""What a sync does about one existing child."""


def creation(owner: Owner, desired: Desired) -> Write:
    """The request that creates a child as this parent's. It fails if the name is taken."""
    body = owner.linked(desired.body, tracked=owner.tracks_by_label(desired.rule, desired.namespace))
    if desired.status:
        body = {**body, "status": desired.status}
    reason = "the hook returned it"
    if owner.server_side and desired.name:
        # No object has this version, so a name that is taken is refused rather than forced onto.
        body = with_metadata(_opinions(desired, body), resourceVersion="1")
        return Write.create(desired.resource, desired.key, body, reason=reason, verb="apply")
    body = applied.recorded(_sendable(desired, body), desired.body)
    return Write.create(desired.resource, desired.key, body, reason=reason)


def update(child: Comparison, keep: frozenset[Path] = frozenset()) -> Write:
    """The update that the child's apply strategy makes. The paths in `keep` stay as they are."""
    merged = child.keeping(keep) if keep else child.merged
    if child.dynamic:
        return replacement(child, merged.body, merged.paths)
    body = child.desired.body
    for path in keep:
        body = replaced(body, path, None if child.left_blank(path) else lookup(child.live, path))
    return apply(child, body, merged.paths, _reason(child))


def replacement(child: Comparison, body: Object, paths: tuple[Path, ...]) -> Write:
    """An update that stores this very body.

    Server-side apply uses one too, to remove a field that we do not own. It carries the last-applied
    annotation, so the next sync hands the child back to server-side apply.
    """
    desired = child.desired
    body = applied.recorded(_sendable(desired, body), desired.body)
    return Write.change(desired.resource, child.obj, body, reason=_reason(child), paths=paths)


def apply(child: Comparison, body: Object, paths: tuple[Path, ...], reason: str) -> Write:
    """A server-side apply to the child as we have seen it."""
    obj = child.obj
    desired = child.desired
    body = child.owner.linked(_opinions(desired, body), tracked=obj.controller_ref is None)
    # The UID keeps the apply from creating the child anew if it has just been deleted.
    body = with_metadata(body, uid=obj.uid, resourceVersion=obj.version)
    if not desired.resource.has_status and "status" in child.live:
        # Left out, what remains of the status that we created it with would be removed.
        owned = managed_fields.applied_by(child.live, child.owner.field_manager)
        body = replaced(body, ("status",), lookup(owned, ("status",)))
    return Write.change(
        desired.resource, obj, body, reason=reason, verb="apply", paths=paths, after=child.merged.body
    )


def _reason(child: Comparison) -> str:
    if child.hook_changed:
        return "the hook changed it"
    return (
        "someone else's edit is undone" if child.hook_unchanged else "it differs from what the hook returns"
    )


def _opinions(desired: Desired, body: Object) -> Object:
    """An apply takes every field that it names away from others, even one that it sets to null."""
    return special_cases.without_gathered_rules(desired.resource, without_nulls(body))


def _sendable(desired: Desired, body: Object) -> Object:
    """In a built-in kind's map, a null would be stored as "". To a custom resource it may mean something."""
    result: Object = without_nulls(body) if desired.resource.built_in else body
    return result
