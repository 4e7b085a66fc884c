"""The inventory's parts are edited one at a time, and the patch record of format 2 moves into it."""

import pytest

from metacontroller.model.errors import SyncError
from metacontroller.plan.core.inventory import ChildKind, Inventory, InventoryAnnotation, PatchedObject
from tests.builders import PREFIX, SITES, cached_object

PLACE = InventoryAnnotation.of("CompositeController", "sites")
ROLES = ChildKind("rbac.authorization.k8s.io/v1", "clusterroles")
PATCHED = PatchedObject("v1", "ConfigMap", ("shop", "a"), forced=True)


def parent(annotations):
    return cached_object(
        SITES, "web", {"annotations": {key: text for key, text in annotations.items() if text}}
    )


def test_an_edit_keeps_the_other_parts_and_moves_the_patch_record():
    record = '[{"apiVersion":"v1","kind":"ConfigMap","names":["shop/a"],"force":true}]'
    edited = parent(PLACE.setting(outside=(ROLES,))(parent({f"{PREFIX}patches-composite-sites": record})))
    assert list(edited.our_annotations) == [f"{PREFIX}inventory-composite-sites"]
    assert PLACE.read(edited) == Inventory((ROLES,), {PATCHED.identity: PATCHED})
    assert not any(PLACE.setting(outside=(), patches={})(edited).values())


def test_a_garbled_inventory_is_never_overwritten():
    with pytest.raises(SyncError, match="inventory-composite-sites cannot be read"):
        PLACE.setting(conditions=("Done",))(parent({PLACE.name: "{"}))
