"""A parent's life: which phase it is in, our finalizer on it, and what is claimed before a hook is called."""

import msgspec

from metacontroller.model.errors import Conflict, SyncError
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.plan import outside, status
from metacontroller.plan.core import claims, revisions
from metacontroller.plan.core.controller import ResolvedController
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.parent_edits import MetadataEdit
from metacontroller.plan.core.plan import NOTHING_TO_DO, Plan, Stage
from metacontroller.plan.core.questions import NeedsServer
from metacontroller.plan.core.snapshot import Phase, Snapshot
from metacontroller.plan.patches import patches

_GARBAGE_COLLECTORS_FINALIZERS = {"foregroundDeletion", "orphan"}
_LONGEST_DELETE = 60.0
"""Seconds. The API server's default --request-timeout."""


def phase_of(
    controller: ResolvedController, resource: Resource, parent: CachedObject, orphaning: bool
) -> Phase:
    """What a sync of this parent has to do."""
    if controller.type.pauses(parent):
        return Phase.PAUSED
    awaits_finalize = _awaits_finalize(controller, parent)
    if outside.needs_cleanup(controller, parent) and (orphaning or not awaits_finalize):
        return Phase.CLEANING_UP
    selected = controller.selects(resource, parent)
    if _has_patches_to_remove(controller, parent, selected):
        return Phase.CLEANING_UP
    if not selected and not awaits_finalize:
        return Phase.IDLE
    if "finalize" in controller.hooks and (parent.terminating or not selected):
        return Phase.FINALIZING
    return Phase.SYNCING if "sync" in controller.hooks else Phase.IDLE


def is_finalizing(controller: ResolvedController, resource: Resource, parent: CachedObject) -> bool:
    """Whether a parent is deleted or no longer selected, and waits for us to take a finalizer off."""
    if parent.terminating:
        return any(finalizer in parent.finalizers for finalizer in controller.type.finalizers)
    return phase_of(controller, resource, parent, orphaning=False) is Phase.FINALIZING


def cleanup_finalizers(controller: ResolvedController, parent: CachedObject) -> tuple[str, ...]:
    """The parent's finalizers for what the garbage collector cannot undo: outside children, and patches."""
    ours = (controller.type.outside_finalizer, controller.type.patch_finalizer)
    return tuple(finalizer for finalizer in parent.finalizers if finalizer in ours)


def escaped(
    controller: ResolvedController, last_seen: CachedObject, finalizer_age: float
) -> CachedObject | None:
    """A parent that went without waiting for our cleanup, as it would have been had it waited.

    The server looks for finalizers when a deletion begins, and misses one that we add before it ends. A slow
    admission webhook leaves time enough for that, and for outside children to be made. An older finalizer
    was taken off by someone while our watch was down, perhaps to keep the children, so they stay.
    """
    finalizers = cleanup_finalizers(controller, last_seen)
    if not finalizers or finalizer_age > _LONGEST_DELETE or last_seen.terminating or last_seen.body is None:
        return None
    return msgspec.structs.replace(last_seen, terminating=True, finalizers=finalizers)


def lost_patch_finalizer(
    controller: ResolvedController, resource: Resource, old: CachedObject, new: CachedObject
) -> CachedObject | None:
    """A parent that one write has both unselected and stripped of our finalizer, as `kubectl replace` does.

    It is returned as a terminating parent, so that its patches are taken off all the same.
    """
    finalizer = controller.type.patch_finalizer
    had_patches = finalizer in old.finalizers and old.body is not None and not old.terminating
    if not had_patches or controller.manages(resource, new) or not controller.selects(resource, old):
        return None
    return msgspec.structs.replace(old, terminating=True, finalizers=(finalizer,))


def manages_children(controller: ResolvedController, parent: CachedObject) -> bool:
    """Whether replies are applied. A terminating parent's children are otherwise the garbage collector's."""
    if not parent.terminating:
        return True
    return _awaits_finalize(controller, parent) and _GARBAGE_COLLECTORS_FINALIZERS.isdisjoint(
        parent.finalizers
    )


def plan_claims(snapshot: Snapshot) -> NeedsServer[Plan]:
    """The writes that come before the hook call: our finalizers, and adopting and releasing children."""
    if snapshot.phase is Phase.PAUSED:
        return status.plan_paused(snapshot)
    stages = _finalizer_stages(snapshot)
    if snapshot.phase is Phase.CLEANING_UP:
        return Plan(stages) + (yield from _plan_cleanup(snapshot))
    if snapshot.candidates:
        relinks = [claims.relink(snapshot.owner, *candidate) for candidate in snapshot.candidates]
        stages += outside.guard_stages(snapshot, relinks)
        stages.append(Stage(relinks, at_once=True))
    if links := revisions.links(snapshot.owner, snapshot.revisions):
        stages.append(Stage(links))
    return Plan(stages) if stages else NOTHING_TO_DO


def after_claims(snapshot: Snapshot, outcome: Outcome) -> Snapshot:
    """The snapshot as the claims have left it. Raises if the hook cannot be called with that."""
    if outcome.parent_edited:
        raise Conflict(f"{snapshot.owner} was edited during the sync")
    if snapshot.selector_error:
        raise SyncError(snapshot.selector_error)
    if not outcome.results:
        return snapshot
    assert outcome.parent
    stored = {result.stored.uid: result.stored for result in outcome.results if result.stored}
    return snapshot.with_claimed(stored)._replace(owner=snapshot.owner.with_parent(outcome.parent))


def release_stage(controller: ResolvedController) -> Stage:
    """Takes our finalizer off, once the finalize hook is done."""
    return Stage([MetadataEdit("the finalize hook is done", remove_finalizers=(controller.type.finalizer,))])


def _awaits_finalize(controller: ResolvedController, parent: CachedObject) -> bool:
    return "finalize" in controller.hooks and controller.type.finalizer in parent.finalizers


def _has_patches_to_remove(controller: ResolvedController, parent: CachedObject, selected: bool) -> bool:
    """Until a finalize hook is done, its replies say which patches stay."""
    is_leaving = parent.terminating or not selected
    return (
        is_leaving
        and controller.type.patch_finalizer in parent.finalizers
        and not _awaits_finalize(controller, parent)
    )


def _plan_cleanup(snapshot: Snapshot) -> NeedsServer[Plan]:
    """Undo what the garbage collector cannot: outside children, and patches."""
    controller = snapshot.controller
    plan = (
        (yield from outside.plan_cleanup(snapshot))
        if outside.needs_cleanup(controller, snapshot.parent)
        else Plan()
    )
    if not _has_patches_to_remove(
        controller, snapshot.parent, controller.selects(snapshot.owner.resource, snapshot.parent)
    ):
        return plan
    return plan + (yield from patches.plan_cleanup(snapshot))


def _finalizer_stages(snapshot: Snapshot) -> list[Stage]:
    controller = snapshot.controller
    finalizer = controller.type.finalizer
    present = finalizer in snapshot.parent.finalizers
    if "finalize" not in controller.hooks:
        if present:
            return [Stage([MetadataEdit("there is no finalize hook", remove_finalizers=(finalizer,))])]
    elif not present and controller.selects(snapshot.owner.resource, snapshot.parent):
        return [Stage([MetadataEdit("there is a finalize hook", add_finalizer=finalizer)])]
    return []
