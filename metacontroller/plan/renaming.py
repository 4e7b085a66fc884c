"""Moves a parent from one of its controller's former names to the present one.

A controller's name is part of its finalizers, of the parent's inventory and orphan marker, and of the field
manager of its patches. These are moved before anything else, in a sync of their own. A decorator's
attachments carry the name too, and the next sync relinks them like any other mislinked child.

The parent has the new finalizers before any patch changes hands, and keeps the old one for patches until all
have. So wherever a crash or a deletion comes in between, every patch is still taken off. A parent that is
already being deleted is not moved, and is finalized under the former name: see
`ResolvedController.for_parent`.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from metacontroller.model import names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, with_annotations, with_metadata
from metacontroller.plan import outside
from metacontroller.plan.core import inventory
from metacontroller.plan.core.controller import ResolvedController
from metacontroller.plan.core.controller_types import CONTROLLER_RESOURCES, ControllerType
from metacontroller.plan.core.inventory import Inventory, PatchedObject
from metacontroller.plan.core.parent_edits import MetadataEdit
from metacontroller.plan.core.pending import NEXT_STEP
from metacontroller.plan.core.plan import Plan, Stage, Step
from metacontroller.plan.core.questions import Independent, NeedsServer, ReadObject
from metacontroller.plan.core.snapshot import Snapshot
from metacontroller.plan.core.writes import Write
from metacontroller.plan.patches.patches import resource_of


def former_name(controller: ResolvedController, parent: CachedObject) -> ControllerType | None:
    """The controller under a former name from which a live parent has yet to be moved, if there is one."""
    for former in () if parent.terminating else controller.type.former:
        marks = former.finalizers.intersection(parent.finalizers)
        if controller.type.outside_finalizer in parent.finalizers:
            # The old finalizer may have been left for a controller of the other kind that shares it.
            marks -= {former.outside_finalizer}
        if marks or not parent.our_annotations.keys().isdisjoint(former.inventory):
            return former
    return None


def plan_renaming(snapshot: Snapshot) -> NeedsServer[Plan]:
    """Plan to move a parent from its first former name."""
    parent, new = snapshot.parent, snapshot.controller.type
    old = former_name(snapshot.controller, parent)
    assert old
    reason = f"its controller was called {old.name}"
    steps: list[Step] = []
    finalizers = {
        old.finalizer: (new.finalizer,),
        old.patch_finalizer: (old.patch_finalizer, new.patch_finalizer),
    }
    if old.outside_finalizer in parent.finalizers:
        steps.append(outside.create_marker(snapshot))
        shared = (old.outside_finalizer,) if (yield from _is_shared(snapshot, old)) else ()
        finalizers[old.outside_finalizer] = (*shared, new.outside_finalizer)

    def merge_inventories(current: CachedObject) -> Mapping[str, str | None]:
        first, second = old.inventory.read(current), new.inventory.read(current)
        merged = Inventory(
            outside=tuple(sorted({*first.outside, *second.outside})),
            patches={**first.patches, **second.patches},
            conditions=tuple(sorted({*first.conditions, *second.conditions})),
        )
        return {new.inventory.name: inventory.encode(merged), new.inventory.patch_record: None}

    def drop_old_inventory(current: CachedObject) -> Mapping[str, str | None]:
        return {} if current.terminating else dict.fromkeys(old.inventory)

    targets = old.inventory.read(parent).patches.values()
    moves: list[Write | None] = yield Independent(
        _move_patch(snapshot, old, target, reason) for target in targets
    )
    # Under finalizerPolicy: Release, the parent has lost its finalizer and kept its patches.
    patch_finalizer = new.patch_finalizer if targets else None
    steps.append(
        MetadataEdit(
            reason, add_finalizer=patch_finalizer, annotate=merge_inventories, replace_finalizers=finalizers
        )
    )
    last = MetadataEdit(reason, annotate=drop_old_inventory, replace_finalizers={old.patch_finalizer: ()})
    return Plan(
        [Stage(steps), Stage(list(filter(None, moves)), at_once=True), Stage([last])], pending=NEXT_STEP
    )


def _is_shared(snapshot: Snapshot, old: ControllerType) -> NeedsServer[bool]:
    """Whether a controller of the other kind still has the former name, and with it the outside finalizer."""
    for resource in CONTROLLER_RESOURCES:
        if resource != old.SPEC.RESOURCE:
            namesake = yield from ReadObject(resource, ("", old.name)).ask()
            if namesake and outside.shares_finalizer(resource, namesake, snapshot.owner.resource):
                return True
    return False


def _move_patch(
    snapshot: Snapshot, old: ControllerType, target: PatchedObject, reason: str
) -> NeedsServer[Write | None]:
    """The write that hands one target's fields and list items to the present name. It changes no value."""
    resource = yield from resource_of(snapshot, target)
    obj = (yield from ReadObject(resource, target.key).ask()) if resource else None
    if resource is None or obj is None:
        return None
    new = snapshot.controller.type
    before, after = (
        names.patch_manager(old.SPEC.RESOURCE.kind, name, snapshot.owner.address)
        for name in (old.name, new.name)
    )
    live = obj.decode()
    body = _with_managers(live, {before: after, names.list_manager(before): names.list_manager(after)})
    old_record, new_record = (names.added_items(names.list_manager(manager)) for manager in (before, after))
    if items := obj.our_annotations.get(old_record):
        body = with_annotations(
            body, {old_record: None, new_record: obj.our_annotations.get(new_record, items)}
        )
    if body == live:
        return None
    paths = (("metadata", "managedFields"),)
    write = Write.change(resource, obj, body, reason=reason, action="patch", paths=paths, partial=True)
    return replace(write, needs_finalizer=new.patch_finalizer)


def _with_managers(live: Object, renamed: Mapping[str, str]) -> Object:
    """An object whose field managers are renamed. An entry that the new name already has is left as it is."""
    stored = live["metadata"].get("managedFields")
    if not stored:
        return live
    entries: dict[tuple[str | None, ...], Object] = {}
    for entry in stored:
        manager = renamed.get(entry.get("manager"), entry.get("manager"))
        identity = manager, *map(entry.get, ("operation", "subresource", "apiVersion"))
        if identity not in entries or manager == entry.get("manager"):
            entries[identity] = entry | {"manager": manager}
    return with_metadata(live, managedFields=list(entries.values()))
