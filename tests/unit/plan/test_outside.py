"""When the outside children of a deleted parent go, including those whose kind has left the controller."""

from dataclasses import replace

import pytest

from metacontroller.model.errors import SyncError
from metacontroller.model.objects import CONFIG_MAPS, SECRETS
from metacontroller.model.specs import DecoratorSpec
from metacontroller.plan import abandoned, outside
from metacontroller.plan.core import last_applied
from metacontroller.plan.core.owner import Owner
from metacontroller.plan.core.questions import FindResourceOf, ListObjects
from tests.builders import (
    OUTSIDE_FINALIZER,
    PREFIX,
    SITES,
    TERMINATING,
    body,
    cached_object,
    owner,
    rule,
    stored,
    tracked,
)
from tests.unit.plan.syncs import SHARED, answered, child, config, controller, planned, snapshot, steps
from tests.unit.refusals import DENIED, DOWN, raising

INVENTORY = f"{PREFIX}inventory-composite-sites"
RECORDED = {"annotations": {INVENTORY: '{"outside":[{"apiVersion":"v1","resource":"secrets"}]}'}}


def cleanup(meta, listed, resource=SECRETS):
    spec = replace(controller(), former={SECRETS: rule(SECRETS)})
    seen = snapshot(spec, meta=TERMINATING | {"finalizers": [OUTSIDE_FINALIZER]} | meta)
    return steps(answered(outside.plan_cleanup(seen), {FindResourceOf: resource, ListObjects: listed}))


@pytest.mark.parametrize(
    ("applied_in", "expected"), [("open", ["delete a"]), ("other", ["remove outside-sites"])]
)
def test_a_child_of_a_former_kind_is_deleted_but_its_copy_in_another_namespace_is_not(applied_in, expected):
    live = body(SECRETS, meta=tracked() | {"namespace": "open"})
    live = last_applied.recorded(live, body(SECRETS, meta={"namespace": applied_in}))
    assert cleanup(RECORDED, [stored(live, SECRETS)]) == expected


def test_a_former_kind_that_the_cluster_no_longer_serves_does_not_block_the_parent():
    assert cleanup(RECORDED, raising(DOWN), resource=None) == ["remove outside-sites"]


def test_a_missing_right_does_not_block_a_parent_that_never_had_the_kind():
    assert cleanup({}, raising(DENIED)) == ["remove outside-sites"]


@pytest.mark.parametrize(("meta", "error"), [(RECORDED, DENIED), (RECORDED, DOWN), ({}, DOWN)])
def test_the_finalizer_stays_while_children_of_a_former_kind_may_be_left(meta, error):
    with pytest.raises(SyncError, match=f"cannot look for the parent's secrets.*{OUTSIDE_FINALIZER}"):
        cleanup(meta, raising(error))


@pytest.mark.parametrize(("sharing", "expected"), [([], ["a"]), (["other"], [])])
def test_a_kind_that_another_controller_of_the_parent_declares_is_not_abandoned(
    monkeypatch, sharing, expected
):
    monkeypatch.setattr(Owner, "sharing", lambda *_: sharing)
    assert [each.name for each in abandoned.among(owner(), CONFIG_MAPS, [child()])] == expected


@pytest.mark.parametrize(("finalizers", "expected"), [(["orphan"], True), (["foregroundDeletion"], False)])
def test_without_a_marker_only_the_orphan_finalizer_shows_an_orphaning_deletion(finalizers, expected):
    assert outside.is_orphaning(owner(TERMINATING | {"finalizers": finalizers}).parent, None) is expected


@pytest.mark.parametrize(
    ("meta", "change", "expected"),
    [
        ({}, {}, True),
        ({}, {"attachments": []}, False),
        ({}, {"attachments": "invalid"}, True),
        ({}, {"finalizerPolicy": "Release"}, True),
        (TERMINATING, {}, True),
        (TERMINATING, {"finalizerPolicy": "Release"}, False),
    ],
)
def test_whether_a_controller_of_the_same_name_shares_the_finalizer(meta, change, expected):
    spec = {
        "resources": [{"apiVersion": SITES.api_version, "resource": SITES.plural}],
        "attachments": [{"apiVersion": "v1", "resource": "configmaps", **SHARED}],
        "hooks": {"sync": {"webhook": {"url": "http://hook"}}},
    }
    namesake = cached_object(DecoratorSpec.RESOURCE, "sites", meta, spec=spec | change)
    assert outside.shares_finalizer(DecoratorSpec.RESOURCE, namesake, SITES) is expected


def test_permission_for_cluster_scope_opens_no_namespace():
    plan = planned(
        snapshot(controller({CONFIG_MAPS: {"outside": {"clusterScoped": True}}})), config("a", "open")
    )
    assert steps(plan) == []
    assert "set outside.namespaceSelector" in plan.problems[0].message


def test_a_garbled_inventory_does_not_stop_the_children_beside_the_parent():
    meta = {"finalizers": [OUTSIDE_FINALIZER], "annotations": {INVENTORY: "{"}}
    assert steps(planned(snapshot(controller({CONFIG_MAPS: SHARED}), meta=meta), config("a"))) == ["create a"]
