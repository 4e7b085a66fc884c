"""The next step for one desired child. It differs only if the server would store something else.

Decides whether a child whose method is Recreate or RollingRecreate must be replaced.
"""

from metacontroller.model import names
from metacontroller.model.errors import ApiError, SyncError
from metacontroller.model.objects import SECRETS, CachedObject
from metacontroller.model.reports import Reason
from metacontroller.model.rules import ChildRule, Method
from metacontroller.plan.core.child_cache import InSync
from metacontroller.plan.core.data import holds_data
from metacontroller.plan.core.deletion import Cause, Deletion
from metacontroller.plan.core.desired import Desired
from metacontroller.plan.core.owner import Owner
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import FindSchema, NeedsServer, ReadBody
from metacontroller.plan.core.writes import Write
from metacontroller.plan.fields.paths import Path, listed
from metacontroller.plan.update import child_writes, dry_run, fresh_copy, in_place
from metacontroller.plan.update.child_writes import ChildAction, creation
from metacontroller.plan.update.comparison import Comparison, compare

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
        return (yield from child_writes.plan(child, rule))
    if rule.method.in_place:
        return (yield from in_place.plan(child, rule, refused))
    if desired.resource.group_kind == SECRETS.group_kind:
        return (yield from in_place.plan(child, rule.updating_in_place("Recreate"), refused))
    if holds_data(desired.resource, obj):
        keeps_pods = rule.update_strategy.on_immutable_change == "RecreateKeepPods"
        gentler = rule.updating_in_place("RecreateKeepPods" if keeps_pods else "Fail")
        return (yield from in_place.plan(child, gentler, refused))
    return (yield from plan(child, rule))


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
    outdated = (yield from real_differences(child)) if child.paths else ()
    return InSync(obj.version, desired.digest, 0, outdated) if outdated else child.in_sync()


def _trusts_our_copy(step: ChildAction) -> bool:
    """Whether the step would do harm if our copy of the child lacked a field."""
    return isinstance(step, Deletion) or (isinstance(step, Write) and step.verb == "update")


def plan(child: Comparison, rule: ChildRule) -> NeedsServer[ChildAction]:
    """Delete a child that seems to differ only if its replacement is valid and would really be different."""
    desired = child.desired
    fresh = yield from fresh_copy.of(child)
    if not isinstance(fresh, ApiError):
        real = fresh_copy.differences(child, fresh)
        if not real:
            return (yield from child_writes.plan(child, rule))
        real = yield from fresh_copy.reproducible(child, fresh, real)
    elif dry_run.inconclusive(fresh):
        real = _known_differences(child)
    else:
        return Problem.refusal(f"replace {desired}, so it is kept", fresh)

    if not real:
        message = (
            f"{desired} differs from what the hook returns at {listed(child.paths)}, but a dry run cannot"
            " tell whether the server made that difference, so it is kept; delete it to have it created anew"
        )
        return Problem(Reason.CHILD_KEPT, message, failing=False)
    after = child.keeping(set(child.paths) - set(real))
    reason = f"{listed(real)} changed"
    return Deletion(desired.resource, child.obj, rule, Cause.CHANGED, reason, real, desired, after.body)


def real_differences(child: Comparison) -> NeedsServer[tuple[Path, ...]]:
    """The fields in which the child would be different if it were deleted and created again."""
    fresh = yield from fresh_copy.of(child)
    if isinstance(fresh, ApiError):
        return _known_differences(child)
    return (yield from fresh_copy.reproducible(child, fresh, fresh_copy.differences(child, fresh)))


def _known_differences(child: Comparison) -> tuple[Path, ...]:
    """The differences that are certain without a dry run."""
    return tuple(path for path in child.paths if child.surely_differs and not child.left_blank(path))
