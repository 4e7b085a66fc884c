"""A StatefulSet is replaced only if its Pods can be kept, and no other Pod is touched."""

import pytest

from metacontroller.model.errors import ApiError
from metacontroller.model.objects import CONFIG_MAPS, PODS
from metacontroller.plan.children import keep_pods
from metacontroller.plan.core.deletion import Cause, Deletion, review
from metacontroller.plan.core.questions import DryRun, FindSchema, ListObjects
from tests.builders import (
    PREFIX,
    STATEFUL_SETS,
    TERMINATING,
    body,
    cached_object,
    owned,
    owner,
    rule,
    stored,
    wanted,
)
from tests.unit.plan.fields.schemas import SCHEMA
from tests.unit.plan.syncs import answered, config, controller, planned, snapshot, steps
from tests.unit.refusals import DENIED, raising

OF_THE_SET = owned(kind="StatefulSet", name="a", uid="uid-a")
NEW = wanted(STATEFUL_SETS, spec={"template": {"metadata": {"labels": {"app": "new"}}}})


def relabelling(pods, dry_run=None):
    old = cached_object(STATEFUL_SETS, meta=owned(), spec={"replicas": 1})
    wish = Deletion(
        STATEFUL_SETS, old, rule(STATEFUL_SETS), Cause.IMMUTABLE_KEEP_PODS, "a reason", replacement=NEW
    )
    (checked,) = review(owner(), [wish]).allowed
    return answered(keep_pods.plan_relabelling(checked), {DryRun: dry_run or {}, ListObjects: pods})


@pytest.mark.parametrize(("pods", "dry_run"), [([], DENIED), (raising(DENIED), None)])
def test_a_missing_right_stops_the_replacement_before_any_write(pods, dry_run):
    problem = relabelling(pods, dry_run)
    assert problem.failing
    assert "cannot keep the Pods of StatefulSet shop/a, so it stays" in problem.message


def test_only_the_living_pods_of_the_set_are_relabelled():
    pods = {"ours": OF_THE_SET, "going": OF_THE_SET | TERMINATING, "theirs": owned(uid="other"), "stray": {}}
    writes = relabelling([cached_object(PODS, name, meta) for name, meta in pods.items()])
    assert [write.name for write in writes] == ["a", "ours"]


@pytest.mark.parametrize(("link", "expected"), [({}, []), (OF_THE_SET, ["a-0"])])
def test_a_pod_keeps_its_note_until_the_new_set_has_adopted_it(link, expected):
    _, patch = relabelling([cached_object(PODS, "a-0", OF_THE_SET)])
    pod = cached_object(PODS, "a-0", patch.body["metadata"] | link)
    note = {f"{PREFIX}keeping-pods": '{"template":"","updateStrategy":null}'}
    new_set = cached_object(
        STATEFUL_SETS,
        meta={"generation": 1, "annotations": note},
        spec={"selector": {"matchLabels": {"app": "new"}}},
        status={"observedGeneration": 1, "updateRevision": "r"},
    )
    writes = answered(keep_pods.plan_hand_over(owner(), NEW, new_set), {ListObjects: [pod]})
    assert [write.name for write in writes] == expected


@pytest.mark.parametrize(
    ("fields", "pods", "expected"),
    [
        ({}, [], ["admit 1", "recreate a", "create other"]),
        ({}, raising(DENIED), []),
        ({"deletionPolicy": "Retain"}, [], []),
    ],
)
def test_other_children_wait_while_the_set_cannot_be_replaced(fields, pods, expected):
    def labelled(app):
        return body(STATEFUL_SETS, spec={"replicas": 1, "selector": {"matchLabels": {"app": app}}})

    def dry_run(question):
        immutable = ApiError(422, "Invalid", "field is immutable", (("spec.selector", "field is immutable"),))
        return question.body if question.verb in ("create", "delete") else immutable

    strategy = {"updateStrategy": {"method": "InPlace", "onImmutableChange": "RecreateKeepPods"}}
    spec = controller({STATEFUL_SETS: strategy | fields, CONFIG_MAPS: {}})
    answers = {DryRun: dry_run, ListObjects: [], FindSchema: SCHEMA}
    (creation,) = planned(snapshot(spec), labelled("old"), answers=answers).writes
    seen = snapshot(spec, stored(creation.body, STATEFUL_SETS))
    plan = planned(seen, labelled("new"), config("other"), answers=answers | {ListObjects: pods})
    assert (steps(plan), any(each.failing for each in plan.problems)) == (expected, not expected)
