"""Brings our record of a child up to date, once its content is right. That never costs a child its life."""

from dataclasses import replace

from metacontroller.model import names
from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.model.rules import ChildRule
from metacontroller.plan.apply import applied, child_writes, dry_run, managed_fields
from metacontroller.plan.apply.child_writes import ChildAction
from metacontroller.plan.apply.comparison import Comparison
from metacontroller.plan.apply.merge import merge
from metacontroller.plan.paths import lookup, without
from metacontroller.plan.problems import Problem
from metacontroller.plan.questions import NeedsServer
from metacontroller.plan.writes import Write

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
    apply = child_writes.apply(child, _claimed(child), (), "applyStrategy is server-side-apply")
    answer = yield from dry_run.of(apply).ask()
    if isinstance(answer, ApiError):
        return Problem.refusal(f"hand {child.desired} over to server-side apply", answer)
    return replace(apply, verb="update", body=managed_fields.handed_to_apply(answer))


def _annotate(child: Comparison) -> Write | None:
    if child.recorded:
        return None
    desired = child.desired
    body = applied.recorded(child.live, desired.body)
    if body == child.live:
        return None
    return Write.change(desired.resource, child.obj, body, reason=_REASON, paths=(_ANNOTATION,))


def _take_ownership(child: Comparison, rule: ChildRule) -> Write | None:
    if child.paths and not rule.method.in_place:
        # An apply might change the child, which this method forbids.
        return None
    if child.last and not (child.hook_changed and _ownership_differs(child)):
        return None
    return child_writes.apply(child, _claimed(child), (), _REASON)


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
