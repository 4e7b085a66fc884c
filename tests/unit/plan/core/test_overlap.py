"""Of two CompositeControllers that select one parent, neither deletes what may be the other's."""

import pytest
from msgspec.structs import replace

from metacontroller.model.objects import CONFIG_MAPS
from metacontroller.model.specs import CompositeSpec
from metacontroller.plan.core.claims import Ownership, classify
from metacontroller.plan.core.deletion import Cause, Deletion, review
from metacontroller.plan.core.overlap import conflict, others_selecting, selection_of
from tests.builders import (
    OUTSIDE_FINALIZER,
    PREFIX,
    SITES,
    STATEFUL_SETS,
    TERMINATING,
    cached_object,
    owned,
    owner,
    rule,
    tracked,
)
from tests.unit.plan.syncs import FINALIZER, SHARED, child, claimed, controller, planned, snapshot, steps

RETAINING = {"childResources": [{"apiVersion": "v1", "resource": "configmaps", "deletionPolicy": "Retain"}]}


def scope(name="other", parent=None, **fields):
    spec = {
        "parentResource": {"apiVersion": "example.com/v1", "resource": "sites", **(parent or {})},
        "childResources": [{"apiVersion": "v1", "resource": "configmaps"}],
    }
    return selection_of(cached_object(CompositeSpec.RESOURCE, name, spec=spec | fields))


@pytest.mark.parametrize(
    ("other", "overlaps"),
    [
        (scope(), True),
        (scope(suspend=True, hooks="mistaken"), True),
        (scope(parent={"apiVersion": "example.com/v2"}), True),
        (scope(parent={"labelSelector": {"matchLabels": {"tier": "gold"}}}), True),
        (scope(parent={"labelSelector": {"matchLabels": {"tier": "tin"}}}), False),
        (scope(parent={"apiVersion": "example.org/v1"}), False),
        (scope("sites"), False),
    ],
)
def test_another_controller_overlaps_if_it_selects_the_parent(other, overlaps):
    parent = cached_object(SITES, "web", {"labels": {"tier": "gold"}})
    assert others_selecting([other], "sites", SITES, parent) == ([other] if overlaps else [])


def test_a_controller_with_an_unreadable_selector_has_no_scope():
    assert scope(parent={"labelSelector": {"matchLabels": {"no good": "x"}}}) is None


@pytest.mark.parametrize(
    ("resource", "cause", "objection"),
    [
        (CONFIG_MAPS, Cause.UNWANTED, "ChildKept"),
        (CONFIG_MAPS, Cause.CHANGED, "SyncError"),
        (CONFIG_MAPS, Cause.IMMUTABLE, "SyncError"),
        (CONFIG_MAPS, Cause.PARENT_DELETED, None),
        (STATEFUL_SETS, Cause.UNWANTED, None),
    ],
)
def test_no_reply_deletes_a_child_of_a_kind_that_both_declare(resource, cause, objection):
    wish = Deletion(resource, cached_object(resource, "a", owned()), rule(resource), cause, "a reason")
    allowed, problems = review(replace(owner(), other_controllers=[scope()]), [wish])
    assert [each.reason for each in problems] == ([objection] if objection else [])
    assert bool(allowed) == (objection is None)
    assert all("CompositeController other" in each.message for each in problems)


def test_both_controllers_word_the_conflict_alike():
    assert conflict("a", [scope("b")]) == conflict("b", [scope("a")])


def beside(seen, other):
    return seen._replace(owner=replace(seen.owner, other_controllers=[other]))


@pytest.mark.parametrize(("other", "found"), [({}, Ownership.MISLINKED), (RETAINING, Ownership.OURS)])
def test_a_child_that_the_other_retains_gets_no_owner_reference(other, found):
    both = replace(owner(), other_controllers=[scope(**other)])
    assert classify(both, rule(CONFIG_MAPS), cached_object(CONFIG_MAPS, "a", tracked())) is found


@pytest.mark.parametrize(
    ("other", "finalizers", "expected"),
    [
        ({}, [], ["delete far"]),
        (RETAINING, [], ["remove outside-sites"]),
        ({}, ["metacontroller.io/compositecontroller-other"], []),
    ],
)
def test_outside_children_stay_while_the_other_may_need_them(other, finalizers, expected):
    far = cached_object(CONFIG_MAPS, "far", tracked() | {"namespace": "open"})
    meta = TERMINATING | {"finalizers": [OUTSIDE_FINALIZER, *finalizers]}
    seen = snapshot(controller({CONFIG_MAPS: SHARED}), meta=meta)._replace(children={CONFIG_MAPS: [far]})
    assert steps(claimed(beside(seen, scope(**other)))) == expected


def test_an_order_among_children_that_neither_deletes_does_not_hold_the_parent():
    app = child("app", meta={"annotations": {f"{PREFIX}depends-on": "ConfigMap/db"}})
    spec = controller(hooks=("sync", "finalize"))
    seen = snapshot(spec, child("db"), app, meta=TERMINATING | {"finalizers": [FINALIZER]})
    assert steps(planned(beside(seen, scope()), finalized=True)) == ["remove compositecontroller-sites"]
