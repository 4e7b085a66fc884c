"""What `--update` keeps of an expected file that the user has edited."""

import pytest

from metacontroller.testing.outline import outline_of
from metacontroller.testing.updating import merged

A = {"name": "a", "v": 1}
B = {"name": "b", "v": 1}
C = {"name": "c", "v": 1}


@pytest.mark.parametrize(
    ("before", "expected", "now", "result"),
    [
        ({"a": 1, "b": 1}, {"a": 1, "b": 1}, {"a": 2, "c": 1}, {"a": 2, "c": 1}),
        ({"a": 1, "b": 1}, {"a": 1}, {"a": 2, "b": 2, "c": 1}, {"a": 2, "c": 1}),
        ({"a": {"b": 1}}, {}, {"a": {"b": 1, "c": 1}}, {}),
        ({"l": [A, B]}, {"l": [{"name": "b"}]}, {"l": [A, B, C]}, {"l": [{"name": "b"}, C]}),
        ({"l": [A, B]}, {"l": [B]}, {"l": [A]}, {"l": [A]}),
        ({"l": [{"p": 1, "q": 1}]}, {"l": [{"p": 1}]}, {"l": [{"p": 2, "q": 1}]}, {"l": [{"p": 2}]}),
        (
            {"l": [{"p": 1, "q": 1}]},
            {"l": [{"p": 1}]},
            {"l": [{"p": 1, "q": 1}, {"p": 2, "q": 2}]},
            {"l": [{"p": 1}, {"p": 2, "q": 2}]},
        ),
        ({"a": "v1"}, {"a": "v(any)"}, {"a": "v2"}, {"a": "v(any)"}),
        ({"a": "(any)"}, {"a": "(any)"}, {"a": "stable"}, {"a": "stable"}),
        ({}, {"a": None, "b": None}, {"b": 1}, {"a": None, "b": 1}),
    ],
)
def test_trims_and_edits_outlast_an_update(before, expected, now, result):
    assert merged(now, expected=expected, known=outline_of(before), live=now) == result


@pytest.mark.parametrize(("live", "result"), [({"port": 1}, {"port": 1}), ({"port": 2}, {})])
def test_a_field_added_by_hand_stays_while_it_holds(live, result):
    assert merged({}, expected={"port": 1}, known={}, live=live) == result


def test_a_field_that_the_hook_dropped_goes_though_the_server_fills_it_in():
    assert merged({}, expected={"replicas": 1}, known={"replicas": True}, live={"replicas": 1}) == {}
