"""The next step for one desired child. It differs only if the server would store something else."""

from metacontroller.model import names
from metacontroller.model.errors import SyncError
from metacontroller.model.objects import SECRETS, CachedObject
from metacontroller.model.reports import Reason
from metacontroller.model.rules import ChildRule, Method
from metacontroller.plan.apply import in_place, record, recreate
from metacontroller.plan.apply.child_writes import ChildAction, creation
from metacontroller.plan.apply.comparison import InSync, compare
from metacontroller.plan.apply.desired import Desired
from metacontroller.plan.data import holds_data
from metacontroller.plan.ownership.deletion import Deletion
from metacontroller.plan.ownership.owner import Owner
from metacontroller.plan.problems import Problem
from metacontroller.plan.questions import FindSchema, NeedsServer, ReadBody
from metacontroller.plan.writes import Write

__all__ = ["ChildAction", "creation", "in_sync_after", "plan_update"]


def plan_update(
    owner: Owner,
    obj: CachedObject,
    desired: Desired,
    rule: ChildRule,
    known: InSync | None,
    *,
    refused: bool = False,
) -> NeedsServer[ChildAction]:
    """Decide what brings an existing child to its desired state, by its rule's update method.

    `refused` asks for a second look, after the server turned the first plan down.
    """
    if rule.method is Method.ON_DELETE:
        if rule.chooses_method:
            return InSync(obj.version, desired.digest, 0)
        return (yield from _only_compare(owner, obj, desired, known))
    step = yield from _plan(owner, obj, desired, rule, known, refused)
    if desired.resource.built_in or not _trusts_our_copy(step):
        return step
    # Just after a CRD gains a field, an open watch still prunes it, under the true resourceVersion.
    whole = yield from ReadBody(desired.resource, obj).ask()
    if whole.decode() == obj.decode():
        return step
    return (yield from _plan(owner, whole, desired, rule, known, refused))


def in_sync_after(server_side: bool, answer: CachedObject, desired: Desired) -> InSync:
    """What to remember after our own write: whatever still differs is how the server normalizes it."""
    # An unfinished move to server-side apply must be looked at again.
    moving = server_side and answer.annotations().get(names.LAST_APPLIED)
    return InSync("" if moving else answer.version, desired.digest, answer)


def _plan(
    owner: Owner, obj: CachedObject, desired: Desired, rule: ChildRule, known: InSync | None, refused: bool
) -> NeedsServer[ChildAction]:
    try:
        child = compare(owner, obj, desired, known)
    except SyncError as error:
        return Problem(Reason.SYNC_ERROR, f"cannot update {desired}: {error}")
    in_sync = child.known_in_sync
    # With the schema, a record that differs only in a meaningless order is seen to be right too.
    if child.needs_schema and (child.hook_changed or not in_sync):
        schema = yield from FindSchema(desired.resource).ask()
        child = child.with_schema(schema)
    if in_sync or not child.paths:
        return (yield from record.plan(child, rule))
    if rule.method.in_place:
        return (yield from in_place.plan(child, rule, refused))
    if desired.resource.group_kind == SECRETS.group_kind:
        return (yield from in_place.plan(child, rule.updating_in_place("Recreate"), refused))
    if holds_data(desired.resource, obj):
        keeps_pods = rule.update_strategy.on_immutable_change == "RecreateKeepPods"
        gentler = rule.updating_in_place("RecreateKeepPods" if keeps_pods else "Fail")
        return (yield from in_place.plan(child, gentler, refused))
    return (yield from recreate.plan(child, rule))


def _only_compare(
    owner: Owner, obj: CachedObject, desired: Desired, known: InSync | None
) -> NeedsServer[InSync]:
    """Find where a child differs whose rule names no update method. Nothing is written, and nothing fails."""
    try:
        child = compare(owner, obj, desired, known)
    except SyncError:
        return InSync(obj.version, desired.digest, 0)
    if known and known.outdated and known.desired == desired.digest and {*known.outdated} <= {*child.paths}:
        return known._replace(version=obj.version)
    if child.known_in_sync:
        return child.in_sync()
    if child.needs_schema:
        child = child.with_schema((yield from FindSchema(desired.resource).ask()))
    outdated = (yield from recreate.real_differences(child)) if child.paths else ()
    return InSync(obj.version, desired.digest, 0, outdated) if outdated else child.in_sync()


def _trusts_our_copy(step: ChildAction) -> bool:
    """Whether the step would do harm if our copy of the child lacked a field."""
    return isinstance(step, Deletion) or (isinstance(step, Write) and step.verb == "update")
