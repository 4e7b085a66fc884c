"""Of two CompositeControllers that select one parent, neither deletes what may be the other's."""

from dataclasses import replace

import pytest

from metacontroller.model.objects import CONFIG_MAPS
from metacontroller.model.specs import CompositeSpec
from metacontroller.plan.ownership.deletion import Cause, Deletion, review
from metacontroller.plan.ownership.overlap import conflict, others_selecting, scope_of
from tests.builders import SITES, STATEFUL_SETS, cached_object, owned, owner, rule


def scope(name="other", parent=None, **fields):
    spec = {
        "parentResource": {"apiVersion": "example.com/v1", "resource": "sites", **(parent or {})},
        "childResources": [{"apiVersion": "v1", "resource": "configmaps"}],
    }
    return scope_of(cached_object(CompositeSpec.RESOURCE, name, spec=spec | fields))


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
