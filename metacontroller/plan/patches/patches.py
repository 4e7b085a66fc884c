"""Plans all of a parent's patches: first the record of them on the parent, then the writes to each target.

A patch sets fields on an object, its target, that the parent does not own. No owner reference links the two,
so we must remove those fields ourselves when the hook stops returning the patch, or when the parent is
deleted or no longer selected. That must work after a restart, and must not remove anyone else's values.

Two records make it possible. Each patch is a server-side apply under a field manager that is unique to the
controller and the parent, so the target's managedFields say which fields are ours. The parent's inventory
annotation lists the targets, and a finalizer keeps the parent until that list is empty. If `kubectl replace`
erases the inventory, the targets are found again in the cache by their field manager.

A sync validates the returned patches (`returned.py`), and plans each target independently (`target.py`). A
returned patch is applied. A recorded target that the reply no longer names has our fields removed.

These rules always hold:

- The inventory and the finalizer are written before any target. If that write fails, no target is written.
- A target leaves the inventory only when a read from the server shows that it has no fields of ours, or that
  it is gone. A removal therefore takes a further sync. The exception is a parent that is leaving, if a policy
  forbids every write to the target.
- A patch that is refused fails alone, and the fields that it set earlier stay.
- No dropped patch is removed while a watch is down, because the hook may have been sent outdated objects.
- If the list of targets is too large for the annotation, no patch is written.
"""

from collections.abc import Container, Iterator
from typing import Any

from msgspec.structs import replace

from metacontroller.model import names
from metacontroller.model.errors import ApiError, Conflict, SyncError
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.model.reports import Reason
from metacontroller.plan.core import inventory
from metacontroller.plan.core.desired import Identity
from metacontroller.plan.core.inventory import Inventory, PatchedObject, Patches
from metacontroller.plan.core.parent_edits import MetadataEdit
from metacontroller.plan.core.pending import IN_PROGRESS, NEXT_STEP
from metacontroller.plan.core.plan import NOTHING_TO_DO, Plan, Stage, Stops, side_by_side
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import CHECK_VIEW, FindResource, Independent, NeedsServer, ReadObject
from metacontroller.plan.core.snapshot import Phase, Snapshot
from metacontroller.plan.patches import target
from metacontroller.plan.patches.returned import Patch, ReturnedPatches, read_patches
from metacontroller.plan.update import old_versions


def field_manager(snapshot: Snapshot) -> str:
    """The name under which this controller patches for this parent."""
    return names.patch_manager(
        snapshot.controller.type.SPEC.RESOURCE.kind, snapshot.controller.type.name, snapshot.owner.address
    )


def plan_patches(snapshot: Snapshot, returned: Any, refused: Container[str] = ()) -> NeedsServer[Plan]:
    """Apply a reply's patches, and remove those that it no longer has. Raises HookFailed if malformed.

    Nothing is written in the `refused` namespaces.
    """
    controller = snapshot.controller.type
    has_patched = controller.patch_finalizer in snapshot.parent.finalizers
    if not (
        returned
        or has_patched
        or snapshot.patched
        or controller.inventory.read_leniently(snapshot.parent).patches
    ):
        return NOTHING_TO_DO
    patches = read_patches(snapshot, returned)
    why_removed = "the hook no longer returns this patch"
    return (yield from _plan(snapshot, patches, why_removed=why_removed, refused=refused))


def plan_cleanup(snapshot: Snapshot) -> NeedsServer[Plan]:
    """Remove all patches of a parent that is deleted or no longer selected, and then our finalizer."""
    reason = (
        "its parent is being deleted" if snapshot.parent.terminating else "its parent is no longer selected"
    )
    return (yield from _plan(snapshot, ReturnedPatches([], set(), []), reason))


def _plan(
    snapshot: Snapshot, returned: ReturnedPatches, why_removed: str, refused: Container[str] = ()
) -> NeedsServer[Plan]:
    try:
        recorded = snapshot.controller.type.inventory.read(snapshot.parent).patches
    except SyncError as error:
        return Plan(problems=[Problem.of(error)])
    manager = field_manager(snapshot)
    targets = {patched.identity: patched for patched in _targets_in_cache(snapshot)} | dict(recorded)
    known = set(targets)

    wanted: list[Patch | PatchedObject] = [
        patch for patch in returned.allowed if patch.target.namespace not in refused
    ]
    dropped = [patched for patched in targets.values() if patched.identity not in returned.named]
    problems = list(returned.problems)
    if dropped and (stale := (yield from CHECK_VIEW.ask())):
        problems.append(stale)
    else:
        wanted += [patched for patched in dropped if patched.key[0] not in refused]

    def plan_one(item: Patch | PatchedObject) -> NeedsServer[Plan]:
        try:
            if isinstance(item, Patch):
                return (yield from _plan_applying(snapshot, item, manager=manager, targets=targets))
            return (
                yield from _plan_removing(
                    snapshot, item, manager=manager, targets=targets, reason=why_removed
                )
            )
        except Conflict as error:
            return Plan(conflict=str(error))

    plans: list[Plan] = yield Independent(map(plan_one, wanted))

    if not _fits(targets):
        returned_targets = {identity: targets[identity] for identity in targets.keys() & returned.named}
        if not _fits(returned_targets):
            cause = (
                f"{len(returned_targets)} patches are too many to record on one parent, so none is written"
            )
            too_many = Problem(Reason.SYNC_ERROR, f"{cause}; divide them between parents")
            return Plan(problems=[*problems, *Plan.sum(plans).problems, too_many])
        # The reply's targets fit, but not beside the ones that it has dropped. So take those patches off
        # first. Each removal asks for another sync, which then finds room for the new targets.
        new = returned_targets.keys() - known
        targets = {identity: patched for identity, patched in targets.items() if identity not in new}
        plans = [plan for item, plan in zip(wanted, plans, strict=True) if _identity(item) not in new]
        plans.append(Plan(pending=IN_PROGRESS))
    findings = Plan.sum([Plan(problems=problems), *(replace(plan, stages=()) for plan in plans)])
    writes = side_by_side([plan.writes for plan in plans])
    return Plan([*_record_stages(snapshot, recorded, targets), *writes]) + findings


def _fits(targets: Patches) -> bool:
    return len(inventory.encode(Inventory(patches=targets)) or "") <= inventory.MAX_PATCH_BYTES


def _identity(item: Patch | PatchedObject) -> Identity:
    return (item.resource.group_kind, item.target.key) if isinstance(item, Patch) else item.identity


def _targets_in_cache(snapshot: Snapshot) -> Iterator[PatchedObject]:
    """The cached objects that list the parent's field manager, in case the inventory has been erased."""
    for resource, objects in snapshot.patched.items():
        forced = snapshot.controller.resources.patches[resource].force
        yield from (PatchedObject(resource.api_version, resource.kind, obj.key, forced) for obj in objects)


def _plan_applying(
    snapshot: Snapshot, patch: Patch, manager: str, targets: dict[Identity, PatchedObject]
) -> NeedsServer[Plan]:
    """Plan one returned patch. Adds its target to `targets` if it has, or is about to have, our fields."""
    resource = patch.resource
    name = resource.describe(patch.target.key)
    finalizer = snapshot.controller.type.patch_finalizer
    if snapshot.parent.terminating and finalizer not in snapshot.parent.finalizers:
        cause = "a parent that is being deleted cannot get its first patch"
        return Plan(problems=[Problem(Reason.SYNC_ERROR, f"cannot patch {name}: {cause}", objects=(name,))])
    identity = resource.group_kind, patch.target.key
    forced = patch.rule.force or (identity in targets and targets[identity].forced)
    try:
        plan = yield from target.plan_patch(patch, manager, keeps_values=forced, known=snapshot.cache.patches)
    except ApiError as error:
        plan = _repair(resource, patch.target, error) or Plan(
            problems=[Problem.refusal(f"patch {name}", error)]
        )
    if plan.writes or identity in targets or target.has_our_fields(patch.target, manager):
        targets[identity] = PatchedObject(resource.api_version, resource.kind, patch.target.key, forced)
    return replace(
        plan,
        stages=[Stage([replace(write, needs_finalizer=finalizer) for write in plan.writes])],
        problems=[problem._replace(objects=(name,)) for problem in plan.problems],
    )


def _plan_removing(
    snapshot: Snapshot,
    recorded: PatchedObject,
    manager: str,
    targets: dict[Identity, PatchedObject],
    reason: str,
) -> NeedsServer[Plan]:
    """Plan the removal of one patch.

    If the server shows that the target is gone or has none of our fields, there is nothing to write, and this
    deletes the target's entry from the caller's `targets`.
    """
    try:
        resource = yield from resource_of(snapshot, recorded)
        obj: CachedObject | None = (yield from ReadObject(resource, recorded.key).ask()) if resource else None
    except ApiError as error:
        return Plan(problems=[Problem.refusal(f"take the patch off {recorded}", error)])
    if resource is None or obj is None or not target.has_our_fields(obj, manager):
        del targets[recorded.identity]
        return NOTHING_TO_DO
    try:
        plan = yield from target.plan_removal(
            resource, obj, manager=manager, keeps_values=recorded.forced, reason=reason
        )
    except ApiError as error:
        if error.is_verdict and snapshot.phase is not Phase.SYNCING:
            # A policy forbids every write to the target. That must not hold the parent for good.
            del targets[recorded.identity]
            return target.kept(str(recorded), error)
        refusal = Problem.refusal(f"take the patch off {recorded}", error)
        return _repair(resource, obj, error) or Plan(problems=[refusal])
    return plan + Plan(pending=NEXT_STEP)


def _repair(resource: Resource, obj: CachedObject, error: ApiError) -> Plan | None:
    """Plan the write after which the server can apply our patch, if `error` calls for one."""
    write = old_versions.repair(resource, obj, resource.api_version, error)
    return Plan([Stage([replace(write, action="patch")])], pending=NEXT_STEP) if write else None


def resource_of(snapshot: Snapshot, recorded: PatchedObject) -> NeedsServer[Resource | None]:
    """Find a target's resource. The declared version is preferred, as the recorded one may not be served."""
    for resource in snapshot.controller.resources.patches:
        if resource.group_kind == recorded.identity[0]:
            return resource
    discovered = yield from FindResource(recorded.api_version, recorded.kind).ask()
    return discovered


def _record_stages(snapshot: Snapshot, recorded: Patches, targets: Patches) -> list[Stage]:
    """The stage that updates the parent's inventory and patch finalizer, if either must change."""
    controller = snapshot.controller.type
    has_finalizer = controller.patch_finalizer in snapshot.parent.finalizers
    if targets == recorded and has_finalizer == bool(targets):
        return []
    annotate = controller.inventory.setting(patches=targets)
    if targets:
        reason = "to record what it patches"
        edit = MetadataEdit(reason, annotate=annotate, add_finalizer=controller.patch_finalizer)
    else:
        reason = "it has no patches left"
        edit = MetadataEdit(reason, annotate=annotate, remove_finalizers=(controller.patch_finalizer,))
    return [Stage([edit], Stops.PLAN)]
