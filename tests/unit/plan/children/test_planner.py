"""Children that a sync must neither create nor delete."""

from dataclasses import replace

import pytest

from metacontroller.model.objects import CONFIG_MAPS, SECRETS, Resource
from metacontroller.plan.core import last_applied
from metacontroller.plan.core.questions import FindCached, FindResource
from tests.builders import (
    LAST_APPLIED,
    OUTSIDE_FINALIZER,
    TERMINATING,
    body,
    cached_object,
    rule,
    stored,
    tracked,
)
from tests.unit.plan.syncs import (
    FINALIZER,
    SHARED,
    child,
    config,
    controller,
    planned,
    snapshot,
    steps,
)

ROLES = Resource("rbac.authorization.k8s.io/v1", "clusterroles", "ClusterRole", False)
MONITORS = Resource("monitoring.example.com/v1", "monitors", "Monitor", True)


def findings(plan):
    return [(each.reason, each.failing) for each in plan.problems]


def test_a_copy_of_a_child_is_kept():
    copy = stored(last_applied.recorded(child("backup").decode(), config("a")))
    plan = planned(snapshot(controller(), copy))
    assert (steps(plan), findings(plan)) == ([], [("ChildKept", False)])


def test_a_garbled_record_is_no_proof_that_the_hook_ever_returned_a_secret():
    secret = child("a", SECRETS, {"annotations": {LAST_APPLIED: "{"}})
    plan = planned(snapshot(controller({SECRETS: {}}), secret))
    assert (steps(plan), findings(plan)) == ([], [("ChildKept", False)])


def test_a_garbled_record_does_not_fail_a_child_that_is_never_updated():
    plan = planned(
        snapshot(controller(), child(meta={"annotations": {LAST_APPLIED: "{"}})), config("a", k="1")
    )
    assert (steps(plan), findings(plan)) == ([], [])


@pytest.mark.parametrize(("fields", "deleted"), [({}, False), ({"outside": {"clusterScoped": True}}, True)])
def test_a_cluster_scoped_child_is_pruned_only_if_its_rule_has_outside(fields, deleted):
    role = stored(last_applied.recorded(body(ROLES, meta=tracked()), body(ROLES)), ROLES)
    seen = snapshot(controller({ROLES: fields}), role, meta={"finalizers": [OUTSIDE_FINALIZER]})
    assert seen.children[ROLES] == [role]
    assert ("delete a" in steps(planned(seen))) is deleted


def test_a_parent_that_is_being_deleted_gets_no_first_cluster_scoped_child():
    spec = controller({ROLES: {}}, hooks=("sync", "finalize"))
    plan = planned(snapshot(spec, meta=TERMINATING | {"finalizers": [FINALIZER]}), body(ROLES))
    assert steps(plan) == []
    assert "cannot get its first outside child" in plan.problems[0].message


def test_no_child_is_created_where_nothing_is_watched():
    spec = replace(controller({CONFIG_MAPS: SHARED}), watched_namespaces=("shop",))
    plan = planned(snapshot(spec), config("a", "open"))
    assert steps(plan) == []
    assert "is outside --watch-namespace" in plan.problems[0].message


def test_a_child_that_is_hidden_from_the_finalize_hook_is_not_taken_back():
    seen = snapshot(controller())._replace(hidden=frozenset({"uid-a"}))
    plan = planned(seen, config("a"), answers={FindCached: cached_object(meta=tracked())})
    assert (steps(plan), findings(plan), plan.conflict) == ([], [], None)


def test_an_optional_kind_that_the_cluster_lacks_is_skipped_without_failing():
    spec = controller()
    spec = replace(spec, resources=spec.resources._replace(absent=[rule(MONITORS, optional=True)]))
    plan = planned(snapshot(spec), body(MONITORS, "m"), config("a"), answers={FindResource: None})
    assert (steps(plan), findings(plan)) == (["create a"], [("ChildSkipped", False)])
