"""The next step for one desired child. It differs only if the server would store something else."""

import re
from dataclasses import replace

from metacontroller.model import names
from metacontroller.model.errors import ApiError, SyncError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import Entry, with_metadata
from metacontroller.model.rules import ChildRule, Method
from metacontroller.plan import applied, managed_fields, trial
from metacontroller.plan.comparison import Comparison, Rest, compare
from metacontroller.plan.deletion import Cause, Removal
from metacontroller.plan.desired import Desired
from metacontroller.plan.family import Family
from metacontroller.plan.merge import Merged
from metacontroller.plan.paths import Path, differing, listed, lookup
from metacontroller.plan.writes import Asking, Probe, Problem, Write

Step = Write | Removal | Problem | Rest
_RECORD_ONLY = (("metadata", "annotations", names.LAST_APPLIED),)
_IMMUTABLE = re.compile(
    r"(is|are) immutable|may not change once set|cannot change roleRef|failed rule: self == oldSelf$"
    r"|updates to \w+ (spec for fields other than|are forbidden)|pod updates may not change fields other than"
)


def creation(family: Family, desired: Desired) -> Write:
    body = family.linked(desired.body, tied=family.ties(desired.rule, desired.key[0]))
    reason = "the hook returned it"
    if family.server_side and desired.key[1]:
        # No object has this version, so a name that is taken is refused rather than forced onto.
        return Write(
            "create", "apply", desired.resource, desired.key, with_metadata(body, resourceVersion="1"), reason
        )
    return Write(
        "create", "create", desired.resource, desired.key, applied.recorded(body, desired.body), reason
    )


def plan_update(
    family: Family,
    entry: Entry,
    desired: Desired,
    rule: ChildRule,
    known: Rest | None,
    *,
    refused: bool = False,
) -> Asking[Step]:
    """`refused` asks for a second look, after the server turned the first plan down."""
    if rule.method is Method.ON_DELETE:
        return Rest(entry.version, desired.digest, 0)
    try:
        child = compare(family, entry, desired, known)
    except SyncError as error:
        return Problem("SyncError", f"cannot update {desired}: {error}")
    if child.only_spelling:
        return (yield from _finish(child, rule))
    if rule.method.in_place:
        return (yield from _update(child, rule, refused))
    return (yield from _recreate(child, rule))


def _finish(child: Comparison, rule: ChildRule) -> Asking[Step]:
    """The content is right. What may be left is our record of it, which never costs a child its life."""
    family, desired, last = child.family, child.desired, child.last
    if family.server_side and child.dynamic and rule.method.in_place:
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
                "update", "update", desired.resource, desired.key, body, reason, child.entry, _RECORD_ONLY
            )
    return child.rest()


def _update(child: Comparison, rule: ChildRule, refused: bool) -> Asking[Step]:
    update = _merged_update(child, child.merged)
    # A recreation must be known before anything is written, since it counts against the deletion limit.
    if child.changed_mind and not refused and rule.update_strategy.on_immutable_change == "Fail":
        return update
    answer = yield _dry_run(update)
    if not isinstance(answer, ApiError):
        real = differing(answer, child.live, child.paths)
        return replace(update, paths=real) if real else (yield from _finish(child, rule))
    if trial.lacks_dry_run(answer) and not refused:
        return update
    if answer.code != 422:
        return Problem.refusal(f"update {child.desired}", answer)

    # What admission added at creation cannot always be taken out again, and need not be.
    fresh = yield from trial.under_scratch_name(creation(child.family, child.desired), child.entry.uid)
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
) -> Asking[Step]:
    desired = child.desired
    if not refusal.causes or not all(_IMMUTABLE.search(cause) for _, cause in refusal.causes):
        return Problem.refusal(f"update {desired}", refusal)
    anew = yield from trial.under_real_name(creation(child.family, desired))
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
    return Removal(desired.resource, child.entry, rule, cause, reason, paths, desired, child.merged.body)


def _recreate(child: Comparison, rule: ChildRule) -> Asking[Step]:
    desired = child.desired
    fresh = yield from trial.under_scratch_name(creation(child.family, desired), child.entry.uid)
    if isinstance(fresh, ApiError):
        if not trial.inconclusive(fresh):
            return Problem.refusal(f"replace {desired}, so it is kept", fresh)
        real = tuple(path for path in child.paths if child.proven and not child.blank(path))
    else:
        real = _stored_otherwise(child, fresh)
        if not real:
            return (yield from _finish(child, rule))
        real = yield from _steady(child, fresh, real)
    if real:
        after = child.keeping(set(child.paths) - set(real)).body
        return Removal(
            desired.resource,
            child.entry,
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


def _steady(child: Comparison, fresh: Object, paths: tuple[Path, ...]) -> Asking[tuple[Path, ...]]:
    """The paths, less those that admission fills in by name or by chance: there no two copies agree."""
    doubtful = [
        path
        for path in differing(fresh, child.merged.body, paths)
        if path not in child.changed_paths and lookup(child.live, path) is not None
    ]
    if not doubtful:
        return paths
    other = yield from trial.under_scratch_name(creation(child.family, child.desired), f"{child.entry.uid}/2")
    varying = set(doubtful if isinstance(other, ApiError) else differing(fresh, other, doubtful))
    return tuple(path for path in paths if path not in varying)


def _merged_update(child: Comparison, merged: Merged) -> Write:
    reason = "the hook changed it" if child.changed_mind else "it differs from what the hook returns"
    if not child.dynamic:
        return _apply(child, merged.paths, reason)
    desired = child.desired
    body = applied.recorded(merged.body, desired.body)
    return Write("update", "update", desired.resource, desired.key, body, reason, child.entry, merged.paths)


def _apply(child: Comparison, paths: tuple[Path, ...], reason: str) -> Write:
    entry, desired = child.entry, child.desired
    body = child.family.linked(desired.body, tied=entry.owner is None)
    # The UID keeps the apply from creating the child anew if it has just been deleted.
    body = with_metadata(body, uid=entry.uid, resourceVersion=entry.version)
    return Write(
        "update", "apply", desired.resource, desired.key, body, reason, entry, paths, child.merged.body
    )


def _dry_run(write: Write) -> Probe:
    return Probe(write.verb, write.resource, write.key, write.body)


def rest_after(family: Family, answer: Entry, desired: Desired) -> Rest:
    """Whatever still differs right after our own write is the server's spelling."""
    # An unfinished move to server-side apply must be looked at again.
    moving = family.server_side and answer.annotations().get(names.LAST_APPLIED)
    return Rest("" if moving else answer.version, desired.digest, answer)
