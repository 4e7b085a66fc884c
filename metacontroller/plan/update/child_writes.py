"""The requests that create and update a child, under each apply strategy.

Brings our record of a child up to date, once its content is right. That never costs a child its life.
"""

from dataclasses import replace

from metacontroller.model import names
from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import with_metadata
from metacontroller.model.rules import ChildRule
from metacontroller.plan.core import last_applied
from metacontroller.plan.core.child_cache import InSync
from metacontroller.plan.core.deletion import Deletion
from metacontroller.plan.core.desired import Desired
from metacontroller.plan.core.owner import Owner
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import NeedsServer
from metacontroller.plan.core.writes import Write
from metacontroller.plan.fields import managed_fields
from metacontroller.plan.fields.merge import merge
from metacontroller.plan.fields.paths import Path, lookup, replaced, without, without_nulls
from metacontroller.plan.update import dry_run, special_cases
from metacontroller.plan.update.comparison import Comparison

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
    body = last_applied.recorded(_sendable(desired, body), desired.body)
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
    body = last_applied.recorded(_sendable(desired, body), desired.body)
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


_ANNOTATION = ("metadata", "annotations", names.LAST_APPLIED)
_REASON = "to record what the hook returns"


def plan(child: Comparison, rule: ChildRule) -> NeedsServer[ChildAction]:
    """The write, if one is needed, after which the annotation or managedFields says what is the hook's."""
    if child.owner.server_side and child.dynamic and rule.method.in_place:
        return (yield from _hand_to_server_side(child))
    if child.desired.echoed:
        # Recording an echo would claim the server's defaults and others' fields as the hook's.
        return child.in_sync()
    write = _annotate(child) if child.dynamic else _take_ownership(child, rule)
    return write or child.in_sync()


def _hand_to_server_side(child: Comparison) -> NeedsServer[ChildAction]:
    write = apply(child, _claimed(child), (), "applyStrategy is server-side-apply")
    answer = yield from dry_run.of(write).ask()
    if isinstance(answer, ApiError):
        return Problem.refusal(f"hand {child.desired} over to server-side apply", answer)
    return replace(write, verb="update", body=managed_fields.handed_to_apply(answer))


def _annotate(child: Comparison) -> Write | None:
    if child.recorded:
        return None
    desired = child.desired
    body = last_applied.recorded(child.live, desired.body)
    if body == child.live:
        return None
    return Write.change(desired.resource, child.obj, body, reason=_REASON, paths=(_ANNOTATION,))


def _take_ownership(child: Comparison, rule: ChildRule) -> Write | None:
    if child.paths and not rule.method.in_place:
        # An apply might change the child, which this method forbids.
        return None
    if child.last and not (child.hook_changed and _ownership_differs(child)):
        return None
    return apply(child, _claimed(child), (), _REASON)


def _claimed(child: Comparison) -> Object:
    """The desired child without the blanks that others have filled in, which an apply would reset."""
    filled_in = [path for path in child.paths if child.left_blank(path) and lookup(child.live, path)]
    body: Object = without(child.desired.body, filled_in)
    return body


def _ownership_differs(child: Comparison) -> bool:
    """Whether we own a field that the hook has dropped, or lack one that it returns and the child has."""
    assert child.last
    if child.dropped:
        return True
    owned = child.last.body
    unowned = merge(owned, None, _claimed(child), child.schema).paths
    return any(
        lookup(owned, path) is None and lookup(child.live, path) is not None
        for path in unowned
        if path not in (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))
    )
