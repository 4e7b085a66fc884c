"""Builds the requests that create and update a child, under dynamic apply and under server-side apply.

Dynamic apply sends the whole merged object as an update, and records the hook's reply in the last-applied
annotation. Server-side apply sends only the hook's fields, and the server records them in managedFields.
`creation`, `update`, `replacement` and `apply` build these requests.

`plan` handles a child whose content already matches the reply. It updates only the annotation or
managedFields, so that a field can be removed when the hook later drops it, and it moves a child from dynamic
to server-side apply. It never recreates the child.
"""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from metacontroller.model import names
from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import with_annotations, with_metadata
from metacontroller.model.rules import ChildRule
from metacontroller.model.secrets import is_secret
from metacontroller.plan.core import last_applied
from metacontroller.plan.core.child_cache import InSync
from metacontroller.plan.core.deletion import Deletion
from metacontroller.plan.core.desired import Desired
from metacontroller.plan.core.owner import Owner
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import FindSchema, NeedsServer
from metacontroller.plan.core.writes import Write
from metacontroller.plan.fields import managed_fields
from metacontroller.plan.fields.merge import merge
from metacontroller.plan.fields.paths import Path, differing, lookup, replaced, without_nulls
from metacontroller.plan.update import admission, dry_run, special_cases
from metacontroller.plan.update.comparison import Comparison

_ANNOTATION = ("metadata", "annotations", names.LAST_APPLIED)
_REASON = "to record what the hook returns"


class Preparation(NamedTuple):
    """A write that does not yet make the child match the reply. The next sync plans the rest."""

    write: Write


ChildAction = Write | Preparation | Deletion | Problem | InSync
"""What a sync does about one existing child."""


def creation(owner: Owner, desired: Desired) -> Write:
    """The request that creates a child as this parent's. It fails if the name is taken."""
    body = owner.linked(desired.body, tracked=owner.tracks_by_label(desired.rule, desired.namespace))
    if desired.status:
        body = {**body, "status": desired.status}
    reason = "the hook returned it"
    if owner.server_side and desired.name:
        # An apply would take over an existing object of this name. No object has resourceVersion 1, so with
        # this precondition the server refuses the request if the name is taken.
        body = with_metadata(_apply_body(desired, body), resourceVersion="1")
        return Write.create(desired.resource, desired.key, body, reason=reason, verb="apply")
    body = last_applied.recorded(_update_body(desired, body), desired.body)
    return Write.create(desired.resource, desired.key, body, reason=reason)


def update(child: Comparison, keep: frozenset[Path] = frozenset()) -> Write:
    """The update that the child's apply strategy makes. The paths in `keep` stay as they are."""
    merged = child.keeping(keep) if keep else child.merged
    if child.dynamic:
        return replacement(child, merged.body, merged.paths)
    return apply(child, _with_live_values(child, keep), merged.paths, _reason(child))


def replacement(child: Comparison, body: Object, paths: tuple[Path, ...]) -> Write:
    """An update that stores exactly this body.

    This is used under server-side apply too, to remove a field that we do not own. The update sets the
    last-applied annotation, which makes the next sync move the child back to server-side apply.
    """
    desired = child.desired
    if child.obj.controller_ref:
        body = child.owner.with_origin(body)
    body = last_applied.recorded(_update_body(desired, body), desired.body)
    return Write.change(desired.resource, child.obj, body, reason=_reason(child), paths=paths)


def apply(child: Comparison, body: Object, paths: tuple[Path, ...], reason: str) -> Write:
    """A server-side apply that succeeds only on the version of the child that we have seen."""
    obj = child.obj
    desired = child.desired
    body = child.owner.linked(_apply_body(desired, body), tracked=obj.controller_ref is None)
    # The UID keeps the apply from creating the child again if it has just been deleted.
    body = with_metadata(body, uid=obj.uid, resourceVersion=obj.version)
    # We may own fields that the hook does not return and that must stay. Without a status subresource, one is
    # the status that we created the child with. An apply that omitted them would remove them.
    staying = [*special_cases.handed_over(desired.resource, desired.body)]
    if not desired.resource.has_status and "status" in child.live:
        staying.append(("status",))
    owned = managed_fields.applied_by(child.live, child.owner.field_manager) if staying else None
    for path in staying:
        body = replaced(body, path, lookup(owned, path))
    return Write.change(
        desired.resource, obj, body, reason=reason, verb="apply", paths=paths, after=child.merged.body
    )


def plan(child: Comparison, rule: ChildRule) -> NeedsServer[ChildAction]:
    """Bring the annotation or managedFields up to date for a child whose content already matches."""
    if child.owner.server_side and child.dynamic and rule.method.in_place:
        return (yield from _hand_to_server_side(child))
    if child.desired.echoed:
        # The hook returned a copy of the observed child. Recording that would claim the server's defaults
        # and other writers' fields as the hook's.
        return child.in_sync()
    if child.dynamic:
        return _annotate(child) or child.in_sync()
    return _take_ownership(child, rule) or (yield from _record_admitted(child)) or child.in_sync()


def _reason(child: Comparison) -> str:
    if child.hook_changed:
        return "the hook changed it"
    return (
        "someone else's edit is undone" if child.hook_unchanged else "it differs from what the hook returns"
    )


def _apply_body(desired: Desired, body: Object) -> Object:
    """Remove nulls and aggregated rules, since an apply takes over every field that it names, even a null."""
    return special_cases.without_gathered_rules(desired.resource, without_nulls(body))


def _update_body(desired: Desired, body: Object) -> Object:
    """Remove nulls for a built-in kind, whose maps store them as "". A custom resource may need them."""
    result: Object = without_nulls(body) if desired.resource.built_in else body
    return result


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


def _record_admitted(child: Comparison) -> NeedsServer[Write | None]:
    """Plan the `admitted` annotation, which `admission.py` describes, if the child needs a new one."""
    # An upgrade writes nothing, so a child of an earlier release waits until its next update.
    is_just_written = child.known is not None and not child.known.version
    if is_secret(child.live) or not (is_just_written or names.ORIGIN in child.obj.annotations()):
        return None
    paths = child.admitted.union(child.paths)
    record = admission.new_record(paths, live=child.live, desired=child.desired.body)
    if record is None:
        return None
    if child.needs_schema:
        # Without its merge key, a list to which another writer has added an item looks rewritten.
        schema = yield from FindSchema(child.desired.resource).ask()
        return (yield from _record_admitted(child.with_schema(schema)))
    write = Write.change(
        child.desired.resource,
        child.obj,
        with_annotations(child.live, {names.ADMITTED: record}),
        reason="to record what admission has rewritten",
        paths=(("metadata", "annotations", names.ADMITTED),),
        partial=True,
    )
    # This write passes admission too. A policy that forbids it must not fail the parent. And if a webhook
    # writes a new value in every update, such as the time, each record would call for another.
    answer = yield from dry_run.of(write).ask()
    if isinstance(answer, ApiError):
        return None if answer.is_verdict else write
    return None if differing(answer, child.live, paths) else write


def _take_ownership(child: Comparison, rule: ChildRule) -> Write | None:
    if child.paths and not rule.method.in_place:
        # An apply might change the child's content, which only the in-place methods allow.
        return None
    if child.last and not (child.hook_changed and _ownership_differs(child)):
        return None
    return apply(child, _claimed(child), (), _REASON)


def _claimed(child: Comparison) -> Object:
    """The desired child without the "" and 0 values that others have filled in. An apply would reset them."""
    filled_in = [path for path in child.paths if child.left_blank(path) and lookup(child.live, path)]
    return _with_live_values(child, filled_in)


def _with_live_values(child: Comparison, paths: Iterable[Path]) -> Object:
    """The desired child for an apply that must not change these paths, nor any that admission wrote."""
    body = child.desired.body
    for path in child.admitted.union(paths):
        body = replaced(body, path, None if child.left_blank(path) else lookup(child.live, path))
    return body


def _ownership_differs(child: Comparison) -> bool:
    """Whether we own a field that the hook has dropped, or lack one that it returns and the child has."""
    assert child.last
    if child.dropped:
        return True
    owned = child.last.body
    unowned = merge(owned, None, _claimed(child), child.schema).paths
    # An empty list has no item that an apply could give us.
    return any(
        lookup(owned, path) is None and lookup(child.live, path) not in (None, [])
        for path in unowned
        if path not in (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))
    )
