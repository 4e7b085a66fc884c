"""The next step for one desired child. It differs only if the server would store something else."""

import re
from dataclasses import replace

from metacontroller.model import names
from metacontroller.model.errors import ApiError, SyncError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, with_metadata
from metacontroller.model.rules import ChildRule, Method
from metacontroller.plan.apply import applied, dry_run, managed_fields
from metacontroller.plan.apply.comparison import Comparison, InSync, compare
from metacontroller.plan.apply.desired import Desired
from metacontroller.plan.apply.merge import Merged
from metacontroller.plan.ownership.deletion import Cause, Deletion
from metacontroller.plan.ownership.owner import Owner
from metacontroller.plan.paths import Path, differing, listed, lookup
from metacontroller.plan.problems import Problem
from metacontroller.plan.questions import DryRun, NeedsServer
from metacontroller.plan.writes import Write

Step = Write | Deletion | Problem | InSync
_RECORD_ONLY = (("metadata", "annotations", names.LAST_APPLIED),)
_IMMUTABLE = re.compile(
    r"(is|are) immutable|may not change once set|cannot change roleRef|failed rule: self == oldSelf$"
    r"|updates to \w+ (spec for fields other than|are forbidden)|pod updates may not change fields other than"
)


def creation(owner: Owner, desired: Desired) -> Write:
    body = owner.linked(desired.body, tracked=owner.tracks_by_label(desired.rule, desired.key[0]))
    reason = "the hook returned it"
    if owner.server_side and desired.key[1]:
        # No object has this version, so a name that is taken is refused rather than forced onto.
        return Write(
            "create", "apply", desired.resource, desired.key, with_metadata(body, resourceVersion="1"), reason
        )
    return Write(
        "create", "create", desired.resource, desired.key, applied.recorded(body, desired.body), reason
    )


def plan_update(
    owner: Owner,
    obj: CachedObject,
    desired: Desired,
    rule: ChildRule,
    known: InSync | None,
    *,
    refused: bool = False,
) -> NeedsServer[Step]:
    """`refused` asks for a second look, after the server turned the first plan down."""
    if rule.method is Method.ON_DELETE:
        return InSync(obj.version, desired.digest, 0)
    try:
        child = compare(owner, obj, desired, known)
    except SyncError as error:
        return Problem("SyncError", f"cannot update {desired}: {error}")
    if child.only_spelling:
        return (yield from _finish(child, rule))
    if rule.method.in_place:
        return (yield from _update(child, rule, refused))
    return (yield from _recreate(child, rule))


def _finish(child: Comparison, rule: ChildRule) -> NeedsServer[Step]:
    """The content is right. What may be left is our record of it, which never costs a child its life."""
    owner, desired, last = child.owner, child.desired, child.last
    if owner.server_side and child.dynamic and rule.method.in_place:
        apply = _apply(child, (), "applyStrategy is server-side-apply")
        if isinstance(answer := (yield _dry_run(apply)), ApiError):
            return Problem.refusal(f"hand {desired} over to server-side apply", answer)
        return replace(apply, verb="update", body=managed_fields.handed_to_apply(answer))
    if desired.echoed:
        # Recording an echo would claim the server's defaults and others' fields as the hook's.
        return child.rest()
    reason = "to record what the hook returns"
    if not child.dynamic:
        if (last is None or child.changed_mind) and (rule.method.in_place or not child.paths):
            return _apply(child, (), reason)
    elif not (
        last and last.annotated and (last.body is desired.body or applied.describes(last, desired.body))
    ):
        body = applied.recorded(child.live, desired.body)
        if body != child.live:
            return Write(
                "update", "update", desired.resource, desired.key, body, reason, child.obj, _RECORD_ONLY
            )
    return child.rest()


def _update(child: Comparison, rule: ChildRule, refused: bool) -> NeedsServer[Step]:
    update = _merged_update(child, child.merged)
    # A recreation must be known before anything is written, since it counts against the deletion limit.
    if child.changed_mind and not refused and rule.update_strategy.on_immutable_change == "Fail":
        return update
    answer = yield _dry_run(update)
    if not isinstance(answer, ApiError):
        real = differing(answer, child.live, child.paths)
        return replace(update, paths=real) if real else (yield from _finish(child, rule))
    if dry_run.lacks_dry_run(answer) and not refused:
        return update
    if answer.code != 422:
        return Problem.refusal(f"update {child.desired}", answer)

    # What admission added at creation cannot always be taken out again, and need not be.
    fresh = yield from dry_run.under_scratch_name(creation(child.owner, child.desired), child.obj.uid)
    real = child.paths
    if not isinstance(fresh, ApiError):
        real = yield from _steady(child, fresh, _stored_otherwise(child, fresh))
    if not real:
        return (yield from _finish(child, rule))
    if real != child.paths and child.dynamic:
        update = _merged_update(child, child.keeping(set(child.paths) - set(real)))
        if not isinstance(answer := (yield _dry_run(update)), ApiError):
            return update
    return (yield from _immutable(child, rule, real, answer))


def _immutable(
    child: Comparison, rule: ChildRule, paths: tuple[Path, ...], refusal: ApiError
) -> NeedsServer[Step]:
    desired = child.desired
    if not refusal.causes or not all(_IMMUTABLE.search(cause) for _, cause in refusal.causes):
        return Problem.refusal(f"update {desired}", refusal)
    anew = yield from dry_run.under_real_name(creation(child.owner, desired))
    if isinstance(anew, ApiError) and anew.code != 409:
        return Problem.refusal(f"update {desired}, nor create it anew", anew)
    fields = ", ".join(dict.fromkeys(field for field, _ in refusal.causes))
    reason = f"{fields} is immutable (changed: {listed(paths)})"
    policy = rule.update_strategy.on_immutable_change
    if policy == "Fail":
        options = "Recreate or RecreateKeepPods" if desired.resource.kind == "StatefulSet" else "Recreate"
        remedy = (
            f"revert the change, or set updateStrategy.onImmutableChange to {options} for {rule.resource}"
        )
        return Problem("SyncError", f"cannot update {desired}: {reason}; {remedy}")
    cause = Cause.IMMUTABLE if policy == "Recreate" else Cause.IMMUTABLE_KEEP_PODS
    return Deletion(desired.resource, child.obj, rule, cause, reason, paths, desired, child.merged.body)


def _recreate(child: Comparison, rule: ChildRule) -> NeedsServer[Step]:
    desired = child.desired
    fresh = yield from dry_run.under_scratch_name(creation(child.owner, desired), child.obj.uid)
    if isinstance(fresh, ApiError):
        if not dry_run.inconclusive(fresh):
            return Problem.refusal(f"replace {desired}, so it is kept", fresh)
        real = tuple(path for path in child.paths if child.proven and not child.blank(path))
    else:
        real = _stored_otherwise(child, fresh)
        if not real:
            return (yield from _finish(child, rule))
        real = yield from _steady(child, fresh, real)
    if real:
        after = child.keeping(set(child.paths) - set(real)).body
        return Deletion(
            desired.resource,
            child.obj,
            rule,
            Cause.CHANGED,
            f"{listed(real)} changed",
            real,
            desired,
            after,
        )
    return Problem(
        "ChildKept",
        f"{desired} differs from what the hook returns at {listed(child.paths)}, but a dry run cannot tell"
        " whether the server made that difference, so it is kept; delete it to have it created anew",
        failing=False,
    )


def _stored_otherwise(child: Comparison, fresh: Object) -> tuple[Path, ...]:
    """Where a new copy differs from the child, except for blanks that are there to be filled in.

    A claim gets its volumeName when it binds, and a Service its clusterIP: that is no drift.
    """

    def left_open(path: Path) -> bool:
        stored = lookup(fresh, path)
        return child.blank(path) and (stored is None or stored != lookup(child.desired.body, path))

    return tuple(path for path in differing(fresh, child.live, child.paths) if not left_open(path))


def _steady(child: Comparison, fresh: Object, paths: tuple[Path, ...]) -> NeedsServer[tuple[Path, ...]]:
    """The paths, less those that admission fills in by name or by chance: there no two copies agree."""
    doubtful = [
        path
        for path in differing(fresh, child.merged.body, paths)
        if path not in child.changed_paths and lookup(child.live, path) is not None
    ]
    if not doubtful:
        return paths
    other = yield from dry_run.under_scratch_name(creation(child.owner, child.desired), f"{child.obj.uid}/2")
    varying = set(doubtful if isinstance(other, ApiError) else differing(fresh, other, doubtful))
    return tuple(path for path in paths if path not in varying)


def _merged_update(child: Comparison, merged: Merged) -> Write:
    reason = "the hook changed it" if child.changed_mind else "it differs from what the hook returns"
    if not child.dynamic:
        return _apply(child, merged.paths, reason)
    desired = child.desired
    body = applied.recorded(merged.body, desired.body)
    return Write("update", "update", desired.resource, desired.key, body, reason, child.obj, merged.paths)


def _apply(child: Comparison, paths: tuple[Path, ...], reason: str) -> Write:
    obj, desired = child.obj, child.desired
    body = child.owner.linked(desired.body, tracked=obj.controller_ref is None)
    # The UID keeps the apply from creating the child anew if it has just been deleted.
    body = with_metadata(body, uid=obj.uid, resourceVersion=obj.version)
    return Write(
        "update", "apply", desired.resource, desired.key, body, reason, obj, paths, child.merged.body
    )


def _dry_run(write: Write) -> DryRun:
    return DryRun(write.verb, write.resource, write.key, write.body)


def in_sync_after(server_side: bool, answer: CachedObject, desired: Desired) -> InSync:
    """Whatever still differs right after our own write is the server's spelling."""
    # An unfinished move to server-side apply must be looked at again.
    moving = server_side and answer.annotations().get(names.LAST_APPLIED)
    return InSync("" if moving else answer.version, desired.digest, answer)
