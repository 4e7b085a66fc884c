"""What the last-applied annotation holds, and that every form of it still lets fields be dropped."""

import hashlib

import pytest

from metacontroller.model import jsontext
from metacontroller.model.errors import SyncError
from metacontroller.model.objects import SECRETS
from metacontroller.plan.core import last_applied
from metacontroller.plan.fields.merge import merge
from tests.builders import LAST_APPLIED, body

SERVERS_LIMIT = 256 * 1024
WITHOUT_VALUES = {
    "a Secret": body(SECRETS, data={"drop": "cHJpdmF0ZQ==", "keep": "cHJpdmF0ZQ=="}),
    "a large value": body(data={"drop": "cHJpdmF0ZQ==", "keep": "x" * 900_000}),
    "very many keys": body(data={"drop": "cHJpdmF0ZQ==", **{f"key-{n:020}": "" for n in range(12_000)}}),
}


def annotation_bytes(value):
    return sum(len((name + text).encode()) for name, text in value["metadata"].get("annotations", {}).items())


def read(value):
    return last_applied.last_applied(value, "metacontroller")


def test_an_ordinary_child_is_recorded_as_v4_records_it():
    child = body(data={"b": "<", "a": 1.0})
    assert last_applied.recorded(child, child)["metadata"]["annotations"][LAST_APPLIED] == (
        r'{"apiVersion":"v1","data":{"a":1,"b":"\u003c"},"kind":"ConfigMap",'
        '"metadata":{"name":"a","namespace":"shop"}}'
    )


@pytest.mark.parametrize("child", WITHOUT_VALUES.values(), ids=WITHOUT_VALUES)
def test_a_shape_holds_no_values_and_still_tells_our_fields_from_others(child):
    live = last_applied.recorded({**child, "data": child["data"] | {"theirs": "x"}}, child)
    last = read(live)
    assert annotation_bytes(live) <= SERVERS_LIMIT
    assert "cHJpdmF0ZQ" not in str(live["metadata"]) + str(last.body)
    assert not last.exact
    assert last_applied.describes(last, child)
    smaller = {**child, "data": {key: value for key, value in child["data"].items() if key != "drop"}}
    assert not last_applied.describes(last, smaller)
    assert merge(live, last_applied.filled(last.body, smaller, lambda _: False), smaller).body[
        "data"
    ] == smaller["data"] | {"theirs": "x"}


def test_a_shape_keeps_merge_keys_so_that_our_items_can_be_removed():
    child = body(env=[{"name": "ours", "value": "x" * 300_000}])
    live = last_applied.recorded(body(env=[*child["env"], {"name": "theirs"}]), child)
    assert merge(live, read(live).body, body(env=[])).body["env"] == [{"name": "theirs"}]


@pytest.mark.parametrize(("excess", "exact"), [(0, True), (1, False)])
def test_values_are_kept_up_to_the_last_byte_that_other_annotations_leave(excess, exact):
    child = body(data={"a": "x" * 1000})
    room = SERVERS_LIMIT - len(LAST_APPLIED) - len(jsontext.canonical(child)) - len("é".encode())
    live = last_applied.recorded(body(meta={"annotations": {"é": "x" * (room + excess)}}), child)
    assert read(live).exact is exact
    assert annotation_bytes(live) <= SERVERS_LIMIT


def test_a_child_whose_very_shape_cannot_fit_goes_without_a_record():
    child = body(data={hashlib.sha256(b"%d" % n).hexdigest(): "" for n in range(9_000)})
    assert last_applied.recorded(child, child) == child


def test_the_record_that_v4_made_of_a_secret_is_read_with_its_string_data_folded():
    text = jsontext.canonical(body(SECRETS, stringData={"a": "b"}, status={})).decode()
    assert read(body(SECRETS, meta={"annotations": {LAST_APPLIED: text}})).body == body(
        SECRETS, data={"a": "Yg=="}
    )


@pytest.mark.parametrize("text", ["{", "[]", f'{{"{last_applied.SHAPE}":"AAAA"}}'])
def test_an_unreadable_record_fails_that_child(text):
    with pytest.raises(SyncError, match=LAST_APPLIED):
        read(body(meta={"annotations": {LAST_APPLIED: text}}))


def test_under_server_side_apply_the_record_is_what_our_manager_owns():
    fields = {
        "f:data": {"f:ours": {}},
        "f:env": {'k:{"name":"ours"}': {".": {}, "f:name": {}, "f:value": {}}},
    }
    managers = [
        {"manager": "kubectl", "operation": "Apply", "fieldsV1": {"f:data": {"f:theirs": {}}}},
        {"manager": "metacontroller", "operation": "Apply", "fieldsV1": fields},
    ]
    env = [{"name": "theirs"}, {"name": "ours", "value": "1", "default": "2"}]
    last = read(body(meta={"managedFields": managers}, data={"ours": "1", "theirs": "2"}, env=env))
    assert (last.body["data"], last.body["env"]) == ({"ours": "1"}, [{"name": "ours", "value": "1"}])


@pytest.mark.parametrize(("by_us", "left"), [(False, {"k": "v"}), (True, {})])
def test_a_null_beside_a_shape_drops_the_field_only_if_we_own_it(by_us, left):
    last = last_applied.filled({"k": None}, {"k": None}, lambda _: by_us)
    assert merge({"k": "v"}, last, {"k": None}).body == left


def test_of_a_set_only_our_own_members_are_in_the_record():
    fields = {"f:metadata": {"f:finalizers": {'v:"ours"': {}}}}
    managers = [{"manager": "metacontroller", "operation": "Apply", "fieldsV1": fields}]
    last = read(body(meta={"managedFields": managers, "finalizers": ["theirs", "ours"]}))
    assert last.body["metadata"]["finalizers"] == ["ours"]


@pytest.mark.parametrize(("ours", "expected"), [(True, {"value": True}), (False, {})])
def test_a_null_in_a_list_item_drops_a_field_of_a_shape_only_if_we_set_it(ours, expected):
    shape = [{"name": "a", "value": None}, {"name": "b", "value": None}]
    reply = [{"name": "b", "value": "1"}, {"name": "a", "value": None}]
    assert last_applied.filled(shape, reply, lambda _: ours) == [
        {"name": "a"} | expected,
        {"name": "b", "value": True},
    ]
