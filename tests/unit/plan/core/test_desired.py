"""What is added to a returned child, and what is stripped from it."""

import pytest

from metacontroller.model.errors import HookFailed
from metacontroller.model.objects import CONFIG_MAPS, SECRETS
from metacontroller.model.selectors import Selector
from metacontroller.plan.core.desired import prepare
from metacontroller.plan.core.owner import ChildSelector
from tests.builders import LAST_APPLIED, PREFIX, VOLUMES, body, owner, rule, wanted

GENERATED = {"controller-uid": "uid-web"}


def test_a_namespaced_child_gets_the_namespace_of_its_parent():
    assert wanted(meta={"namespace": None}).body == body()
    assert wanted(VOLUMES, meta={"namespace": "shop"}).key == ("", "a")
    with pytest.raises(HookFailed, match=r"metadata\.namespace"):
        prepare(owner({"namespace": ""}), CONFIG_MAPS, rule(), body(meta={"namespace": None}))


def test_status_and_what_belongs_to_the_server_are_stripped_from_an_echo():
    servers = ["selfLink", "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"]
    meta = dict.fromkeys([*servers, "deletionTimestamp", "deletionGracePeriodSeconds"], "1")
    assert wanted(meta=meta | {"annotations": {LAST_APPLIED: "{}"}}, status={"a": 1}).body == body()


def test_string_data_is_folded_over_data():
    secret = wanted(SECRETS, data={"a": "b2xk", "b": "b2xk"}, stringData={"a": "new"})
    assert secret.body == body(SECRETS, data={"a": "bmV3", "b": "b2xk"})


def test_the_generated_label_is_added_and_the_decorators_marker_is_forced():
    decorator = f"{PREFIX}decorator-controller"
    child = body(meta={"annotations": {decorator: "other"}})
    meta = prepare(
        owner(child_selector=ChildSelector(None, GENERATED, "ours")), CONFIG_MAPS, rule(), child
    ).body["metadata"]
    assert (meta["labels"], meta["annotations"]) == (GENERATED, {decorator: "ours"})
    assert child == body(meta={"annotations": {decorator: "other"}})


def test_a_child_that_misses_the_selector_fails_the_whole_reply():
    parent = owner(child_selector=ChildSelector(Selector.of(GENERATED)))
    with pytest.raises(HookFailed, match=r"ConfigMap shop/a .* controller-uid=uid-web"):
        prepare(parent, CONFIG_MAPS, rule(), body(meta={"labels": {"controller-uid": "other"}}))


def test_the_generated_label_wins_over_one_copied_from_the_parent():
    parent = owner(child_selector=ChildSelector(Selector.of(GENERATED), GENERATED))
    child = prepare(parent, CONFIG_MAPS, rule(), body(meta={"labels": {"controller-uid": "other", "a": "1"}}))
    assert child.body["metadata"]["labels"] == GENERATED | {"a": "1"}
