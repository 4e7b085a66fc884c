"""Decides whether an existing child differs from the hook's reply, and what to do about it.

Comparing the two as JSON is not enough. The server fills in defaults and normalizes values, so that `1000m`
is stored as `1`, and admission webhooks change objects too. Acting on every apparent difference would update
or recreate such a child in every sync. So a child differs only if the server would store something else for
the reply. If neither the reply nor the child has changed, a sync writes nothing.

`plan_update` tries the cheapest evidence first:

1. `comparison.py` runs the three-way merge, which gives the apparent differences without any request. The
   kind's schema is looked up only if the result depends on how a list or a map merges. A value that
   `admission.py` recognises as the server's answer to our own write is no difference.
2. If there are no differences, or only those that an earlier sync found to need no write (`InSync`), the
   content is right. At most our record of what we applied is updated, by `child_writes.py`.
3. Otherwise the rule's update method decides. For InPlace and RollingInPlace, `in_place.py` finds an update
   that the server accepts. For Recreate and RollingRecreate, the child is compared with a dry run of its
   creation (`fresh_copy.py`), and is deleted only if the replacement is valid and would really differ. If the
   dry run is inconclusive, only the differences that are certain without it count.

A Secret, or a child that holds data, is updated in place where possible even under a Recreate method. Under
OnDelete nothing is written. If OnDelete is merely the default, because the rule names no method, the real
differences are still found so that they can be reported.

The result is a `ChildAction`: a `Write`, a `Preparation` for a later one, a `Deletion` that must still pass
review, a `Problem`, or an `InSync` for later syncs to reuse.
"""

from msgspec.structs import replace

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
from metacontroller.plan.update import admission, child_writes, dry_run, fresh_copy, in_place
from metacontroller.plan.update.child_writes import ChildAction, Preparation, creation
from metacontroller.plan.update.comparison import Comparison, compare

__all__ = ["ChildAction", "Preparation", "creation", "in_sync_after", "plan_update"]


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

    `known` is what we remember from the last time that the child needed no write. `refused` says that the
    server has rejected the first plan's write, so that this plan must check its update with dry runs.
    """
    if rule.method is Method.ON_DELETE:
        if rule.chooses_method:
            return InSync(obj.version, desired.digest, 0)
        return (yield from _only_compare(owner, obj, desired, known))
    step = yield from _plan_by_method(owner, obj, desired, rule, known=known, refused=refused)
    if desired.resource.built_in or not _needs_complete_copy(step):
        return step
    # Just after a field is added to a CRD, a watch that is already open still prunes that field, and reports
    # the true resourceVersion. An update or deletion based on that copy could lose the field, so read the
    # child from the server, and plan again if it differs.
    whole = yield from ReadBody(desired.resource, obj).ask()
    if whole.decode() == obj.decode():
        return step
    return (yield from _plan_by_method(owner, whole, desired, rule, known=known, refused=refused))


def in_sync_after(server_side: bool, answer: CachedObject, desired: Desired) -> InSync:
    """What to remember after our own write. Any remaining difference is the server's normalization."""
    # A child that still has the last-applied annotation has not finished moving to server-side apply. And
    # where no annotation has our values, what admission has rewritten must be noted before the reply changes.
    # An empty version makes the next sync examine the child again.
    moving = server_side and answer.annotations().get(names.LAST_APPLIED)
    keeps_no_values = server_side or desired.identity[0] == SECRETS.group_kind
    unfinished = moving or (keeps_no_values and admission.is_rewritten(desired.body, answer.decode()))
    return InSync("" if unfinished else answer.version, desired.digest, answer)


def real_differences(child: Comparison) -> NeedsServer[tuple[Path, ...]]:
    """The fields in which the child would be different if it were deleted and created again."""
    fresh = yield from fresh_copy.of(child)
    if isinstance(fresh, ApiError):
        return _known_differences(child)
    return (yield from fresh_copy.reproducible(child, fresh, fresh_copy.differences(child, fresh)))


def _plan_by_method(
    owner: Owner, obj: CachedObject, desired: Desired, rule: ChildRule, *, known: InSync | None, refused: bool
) -> NeedsServer[ChildAction]:
    """Compare the child with its desired state, and pass any differences to the rule's update method."""
    try:
        child = compare(owner, obj, desired, known)
    except SyncError as error:
        return Problem(Reason.SYNC_ERROR, f"cannot update {desired}: {error}")
    in_sync = child.known_in_sync
    # If the hook changed its reply, the schema is needed even for a child that is in sync. It shows whether
    # the last-applied record differs only in a meaningless order, and so needs no write either.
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
        in_place_rule = rule.updating_in_place("RecreateKeepPods" if keeps_pods else "Fail")
        return (yield from in_place.plan(child, in_place_rule, refused))
    return (yield from _plan_recreate(child, rule))


def _only_compare(
    owner: Owner, obj: CachedObject, desired: Desired, known: InSync | None
) -> NeedsServer[InSync]:
    """Find the real differences of a child whose rule names no update method. Plans no write or problem."""
    try:
        child = compare(owner, obj, desired, known)
    except SyncError:
        return InSync(obj.version, desired.digest, 0)
    if known and known.outdated and known.desired == desired.digest and {*known.outdated} <= {*child.paths}:
        return replace(known, version=obj.version)
    if child.known_in_sync:
        return child.in_sync()
    if child.needs_schema:
        child = child.with_schema((yield from FindSchema(desired.resource).ask()))
    outdated = (yield from real_differences(child)) if child.paths else ()
    return InSync(obj.version, desired.digest, 0, outdated) if outdated else child.in_sync()


def _needs_complete_copy(step: ChildAction) -> bool:
    """Whether the step would do harm if our copy of the child lacked a field."""
    return isinstance(step, Deletion) or (isinstance(step, Write) and step.verb == "update")


def _plan_recreate(child: Comparison, rule: ChildRule) -> NeedsServer[ChildAction]:
    """Plan to replace a child, but only if its replacement is valid and would really be different."""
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
            " tell whether the server made that difference, so it is kept; delete it to have it created again"
        )
        return Problem(Reason.CHILD_KEPT, message, failing=False)
    after = child.keeping(set(child.paths) - set(real))
    reason = f"{listed(real)} changed"
    return Deletion(
        resource=desired.resource,
        obj=child.obj,
        rule=rule,
        cause=Cause.CHANGED,
        reason=reason,
        paths=real,
        replacement=desired,
        after=after.body,
    )


def _known_differences(child: Comparison) -> tuple[Path, ...]:
    """The differences that are certain without a dry run."""
    return tuple(path for path in child.paths if child.surely_differs and not child.left_blank(path))
