"""A parent's life: which phase it is in, our finalizer on it, and what is claimed before a hook is called."""

import msgspec

from metacontroller.model.errors import Conflict, SyncError
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.plan import outside, status
from metacontroller.plan.core import claims, revisions
from metacontroller.plan.core.controller import Spec
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.parent_edits import MetadataEdit
from metacontroller.plan.core.plan import NOTHING_TO_DO, Plan, Stage
from metacontroller.plan.core.questions import NeedsServer
from metacontroller.plan.core.snapshot import Phase, Snapshot
from metacontroller.plan.patches import patches

_GARBAGE_COLLECTORS_FINALIZERS = {"foregroundDeletion", "orphan"}
_LONGEST_DELETE = 60.0
"""Seconds. The API server's default --request-timeout."""


def phase_of(spec: Spec, resource: Resource, parent: CachedObject, orphaning: bool) -> Phase:
    """What a sync of this parent has to do."""
    if spec.type.pauses(parent):
        return Phase.PAUSED
    awaits_finalize = _awaits_finalize(spec, parent)
    if outside.needs_cleanup(spec, parent) and (orphaning or not awaits_finalize):
        return Phase.CLEANING_UP
    selected = spec.selects(resource, parent)
    if _has_patches_to_remove(spec, parent, selected):
        return Phase.CLEANING_UP
    if not selected and not awaits_finalize:
        return Phase.IDLE
    if "finalize" in spec.hooks and (parent.terminating or not selected):
        return Phase.FINALIZING
    return Phase.SYNCING if "sync" in spec.hooks else Phase.IDLE


def is_finalizing(spec: Spec, resource: Resource, parent: CachedObject) -> bool:
    """Whether a parent is deleted or no longer selected, and waits for us to take a finalizer off."""
    if parent.terminating:
        return any(finalizer in parent.finalizers for finalizer in spec.type.finalizers)
    return phase_of(spec, resource, parent, orphaning=False) is Phase.FINALIZING


def cleanup_finalizers(spec: Spec, parent: CachedObject) -> tuple[str, ...]:
    """The parent's finalizers for what the garbage collector cannot undo: outside children, and patches."""
    ours = (spec.type.outside_finalizer, spec.type.patch_finalizer)
    return tuple(finalizer for finalizer in parent.finalizers if finalizer in ours)


def escaped(spec: Spec, last_seen: CachedObject, finalizer_age: float) -> CachedObject | None:
    """A parent that went without waiting for our cleanup, as it would have been had it waited.

    The server looks for finalizers when a deletion begins, and misses one that we add before it ends. A slow
    admission webhook leaves time enough for that, and for outside children to be made. An older finalizer
    was taken off by someone while our watch was down, perhaps to keep the children, so they stay.
    """
    finalizers = cleanup_finalizers(spec, last_seen)
    if not finalizers or finalizer_age > _LONGEST_DELETE or last_seen.terminating or last_seen.body is None:
        return None
    return msgspec.structs.replace(last_seen, terminating=True, finalizers=finalizers)


def lost_patch_finalizer(
    spec: Spec, resource: Resource, old: CachedObject, new: CachedObject
) -> CachedObject | None:
    """A parent that one write has both unselected and stripped of our finalizer, as `kubectl replace` does.

    It is returned as a terminating parent, so that its patches are taken off all the same.
    """
    finalizer = spec.type.patch_finalizer
    had_patches = finalizer in old.finalizers and old.body is not None and not old.terminating
    if not had_patches or spec.manages(resource, new) or not spec.selects(resource, old):
        return None
    return msgspec.structs.replace(old, terminating=True, finalizers=(finalizer,))


def manages_children(spec: Spec, parent: CachedObject) -> bool:
    """Whether replies are applied. A terminating parent's children are otherwise the garbage collector's."""
    if not parent.terminating:
        return True
    return _awaits_finalize(spec, parent) and _GARBAGE_COLLECTORS_FINALIZERS.isdisjoint(parent.finalizers)


def plan_claims(seen: Snapshot) -> NeedsServer[Plan]:
    """The writes that come before the hook call: our finalizers, and adopting and releasing children."""
    if seen.phase is Phase.PAUSED:
        return status.plan_paused(seen)
    stages = _finalizer_stages(seen)
    if seen.phase is Phase.CLEANING_UP:
        return Plan(stages) + (yield from _plan_cleanup(seen))
    if seen.candidates:
        relinks = [claims.relink(seen.owner, *candidate) for candidate in seen.candidates]
        stages += outside.guard_stages(seen, relinks)
        stages.append(Stage(relinks, at_once=True))
    if links := revisions.links(seen.owner, seen.revisions):
        stages.append(Stage(links))
    return Plan(stages) if stages else NOTHING_TO_DO


def after_claims(seen: Snapshot, outcome: Outcome) -> Snapshot:
    """The snapshot as the claims have left it. Raises if the hook cannot be called with that."""
    if outcome.parent_edited:
        raise Conflict(f"{seen.owner} was edited during the sync")
    if seen.selector_error:
        raise SyncError(seen.selector_error)
    if not outcome.results:
        return seen
    assert outcome.parent
    stored = {result.stored.uid: result.stored for result in outcome.results if result.stored}
    return seen.with_claimed(stored)._replace(owner=seen.owner.with_parent(outcome.parent))


def release_stage(spec: Spec) -> Stage:
    """Takes our finalizer off, once the finalize hook is done."""
    return Stage([MetadataEdit("the finalize hook is done", remove_finalizers=(spec.type.finalizer,))])


def _awaits_finalize(spec: Spec, parent: CachedObject) -> bool:
    return "finalize" in spec.hooks and spec.type.finalizer in parent.finalizers


def _has_patches_to_remove(spec: Spec, parent: CachedObject, selected: bool) -> bool:
    """Until a finalize hook is done, its replies say which patches stay."""
    is_leaving = parent.terminating or not selected
    return (
        is_leaving and spec.type.patch_finalizer in parent.finalizers and not _awaits_finalize(spec, parent)
    )


def _plan_cleanup(seen: Snapshot) -> NeedsServer[Plan]:
    """Undo what the garbage collector cannot: outside children, and patches."""
    spec = seen.spec
    plan = (yield from outside.plan_cleanup(seen)) if outside.needs_cleanup(spec, seen.parent) else Plan()
    if not _has_patches_to_remove(spec, seen.parent, spec.selects(seen.owner.resource, seen.parent)):
        return plan
    return plan + (yield from patches.plan_cleanup(seen))


def _finalizer_stages(seen: Snapshot) -> list[Stage]:
    spec = seen.spec
    finalizer = spec.type.finalizer
    present = finalizer in seen.parent.finalizers
    if "finalize" not in spec.hooks:
        if present:
            return [Stage([MetadataEdit("there is no finalize hook", remove_finalizers=(finalizer,))])]
    elif not present and spec.selects(seen.owner.resource, seen.parent):
        return [Stage([MetadataEdit("there is a finalize hook", add_finalizer=finalizer)])]
    return []
