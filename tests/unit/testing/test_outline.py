"""What counts as added by the hook, and what as trimmed by the user."""

import pytest

from metacontroller.testing.outline import additions, as_text, find, outline_of, parse

APP = {"name": "app", "image": "app:1"}
PROXY = {"name": "proxy", "image": "proxy:1"}


def pod(name="web", **fields):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name} if name else {}} | fields


@pytest.mark.parametrize(
    ("recorded", "expected", "now", "added"),
    [
        ({"a": 1}, {"a": 1}, {"a": 1}, []),
        ({"a": 1}, {"a": 1}, {"a": 1, "b": False}, ["spec.b"]),
        ({"a": {}}, {"a": {}}, {"a": {"b": 1}}, ["spec.a.b"]),
        ({"c": [APP]}, {"c": [APP]}, {"c": [APP | {"privileged": True}]}, ["spec.c[0].privileged"]),
        ({"c": [APP]}, {"c": [APP]}, {"c": [PROXY, APP]}, ["spec.c[0]"]),
        ({"p": [{"port": 1}]}, {"p": [{"port": 1}]}, {"p": [{"port": 1, "host": 1}]}, ["spec.p[0].host"]),
        # Trimmed.
        ({"a": 1, "b": 1}, {"a": 1}, {"a": 1, "b": 2}, []),
        ({"a": 1, "b": 1}, {"a": 1}, {"a": 1, "b": 1, "c": 1}, ["spec.c"]),
        ({"a": {"b": 1}}, {}, {"a": {"b": 1, "c": 1}}, []),
        ({"c": [APP, PROXY]}, {"c": [PROXY]}, {"c": [PROXY, APP]}, []),
        ({"c": [APP, PROXY]}, {"c": [PROXY]}, {"c": [APP, PROXY, {"name": "x"}]}, ["spec.c[2]"]),
        ({"c": [APP]}, {"c": [{"name": "app"}]}, {"c": [APP | {"tty": True}]}, ["spec.c[0].tty"]),
        ({"c": [APP]}, {"c": [{"image": "app:1"}]}, {"c": [APP]}, []),
        # Allowed by hand, or random.
        ({"a": 1}, {"a": 1, "b": 1}, {"a": 1, "b": 1}, []),
        ({"a": {"b": 1}}, {"a": "(any)"}, {"a": {"b": 1, "c": 1}}, []),
        ({"(any)": "(any)"}, {"(any)": "(any)"}, {"x7": 1}, []),
        ({"c": [APP | {"name": "(any)"}]}, {"c": [{"name": "(any)"}]}, {"c": [APP]}, []),
    ],
)
def test_what_is_neither_expected_nor_recorded_was_added(recorded, expected, now, added):
    found = additions(pod(spec=now), pod(spec=expected), outline_of(pod(spec=recorded)))
    assert [addition.path for addition in found] == added


def test_a_first_label_is_added_even_if_the_metadata_was_trimmed():
    now = pod(metadata={"name": "web", "labels": {"a": "b"}})
    assert additions(now, {"kind": "Pod"}, outline_of(pod())) == [("metadata.labels", {"a": "b"})]


def test_an_outline_has_no_values_and_is_read_back():
    outline = outline_of(pod(spec={"containers": [APP], "note\u2028": "text"}))
    assert outline == pod(spec={"containers": [{"name": "app", "image": True}], "note\u2028": True})
    assert parse(as_text([outline, outline])) == [outline, outline]


def test_an_object_with_a_random_name_finds_the_outline_that_fits():
    outlines = [outline_of(each) for each in (pod("db", b=1), pod("", a=1), pod("", b=1))]
    assert find(pod("web-x7", b=1), None, outlines) is outlines[2]
    assert find(pod("db", a=1), None, outlines) is outlines[0]
    assert find(pod("web"), None, outlines[:1]) is None
