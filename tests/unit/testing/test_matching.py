"""Which expectations an object meets, and what two runs of a case agree on."""

import pytest

from metacontroller.testing.matching import differences, narrowed
from metacontroller.testing.recording import UnrepeatableCase, common

READY = {"type": "Ready", "status": "True"}
SYNCED = {"type": "Synced", "status": "True"}


@pytest.mark.parametrize(
    ("actual", "expected", "wrong"),
    [
        ({"a": 1, "b": 2}, {"a": 1}, []),
        ({"a": {"b": 2}}, {"a": {"b": 3, "c": 4}}, ["a.b", "a.c"]),
        ({"a": 1}, {"a": "1"}, ["a"]),
        ({"a": 1}, {"a": True}, ["a"]),
        ({"a": 1}, {"a": None, "b": None}, ["a"]),
        ({}, {"a": [], "b": {}}, []),
        ({"a": [READY]}, {"a": []}, ["a"]),
        ({"a": "text"}, {"a": {"b": 1}}, ["a"]),
        ({"a": [SYNCED, READY]}, {"a": [READY]}, []),
        ({"a": [SYNCED]}, {"a": [READY]}, ["a"]),
        ({"a": [SYNCED, READY]}, {"a": [READY | {"status": "False"}]}, ["a[0].status"]),
        ({"a": ["x", "y"]}, {"a": ["x"]}, ["a"]),
        ({"a": ["x", "y"]}, {"a": ["y", "x"]}, ["a[0]", "a[1]"]),
        ({"a": [{"port": 80, "protocol": "TCP"}]}, {"a": [{"port": 80}]}, []),
        ({"a": {"x1": 1}}, {"a": {"(any)": "(any)"}}, []),
        ({"a": 5}, {"a": "(any)", "b": "(any)"}, ["b"]),
        ({"a": "u:pw@db", "b": "u:pw@dXb"}, {"a": "u:(any)@db", "b": "u:(any)@d.b"}, ["b"]),
    ],
)
def test_only_the_expected_fields_count(actual, expected, wrong):
    assert list(differences(narrowed(actual, expected), expected)) == wrong


def entry(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name} if name else {}, "data": data}


def run(*entries):
    return {f"uid{number}": each for number, each in enumerate(entries)}


def test_what_differs_between_runs_may_be_anything():
    first = run(entry("a", same=1, random=1, items=[1, 2]), entry("b-x1", n=1), entry("b-y1", n=2))
    second = run(entry("a", same=1, random=2, items=[1, 3]), entry("b-x2", n=2), entry("b-y2", n=1))
    agreed = entry("a", same=1, random="(any)", items=[1, "(any)"])
    assert common(first, second) == run(agreed, entry("", n=2), entry("", n=1))


def test_a_map_with_random_keys_is_left_open():
    agreed = common(run(entry("a", same=1, x1=1)), run(entry("a", same=1, x2=1)))
    assert agreed == run(entry("a", same=1, **{"(any)": "(any)"}))


def test_named_items_may_come_in_another_order():
    first = run(entry("a", items=[READY, SYNCED]))
    assert common(first, run(entry("a", items=[SYNCED, READY]))) == first


def test_a_child_of_one_run_only_cannot_be_recorded():
    with pytest.raises(UnrepeatableCase, match="ConfigMap b"):
        common(run(entry("a")), run(entry("a"), entry("b")))
