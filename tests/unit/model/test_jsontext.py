"""Canonical JSON is Go's to the byte, and nesting is measured without decoding."""

import json
import random

import pytest

from metacontroller.model import jsontext
from metacontroller.model.jsonshape import Shape, content_size, measure
from tests.unit.steps import finish


@pytest.mark.parametrize(
    ("given", "printed"),
    [
        ("1.0", "1"),
        ("100.0", "100"),
        ("-0.0", "-0"),
        ("0.1", "0.1"),
        ("-2.50", "-2.5"),
        ("1e3", "1000"),
        ("1e-6", "0.000001"),
        ("1e-7", "1e-7"),
        ("-1.5e-10", "-1.5e-10"),
        ("1e20", "100000000000000000000"),
        ("1e21", "1e+21"),
        ("1.7976931348623157e308", "1.7976931348623157e+308"),
        ("9007199254740993", "9007199254740993"),
        ("9223372036854775807", "9223372036854775807"),
        ("-9223372036854775808", "-9223372036854775808"),
        # Past 64 bits, Kubernetes reads an integer as a float.
        ("9223372036854775808", "9223372036854776000"),
        ("1000000000000000000000", "1e+21"),
    ],
)
def test_numbers_are_printed_as_go_prints_them(given, printed):
    for template in ('{"n":%s}', "[%s]", "[true,%s]"):
        assert jsontext.canonical(jsontext.decode(template % given)).decode() == template % printed


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("<&>", r"\u003c\u0026\u003e"),
        ("\u2028\u2029", r"\u2028\u2029"),
        ("\b\f\n\r\t", r"\b\f\n\r\t"),
        ("\x00\x1f", r"\u0000\u001f"),
        ('"\\', r"\"\\"),
        ("é😀/\x7f", "é😀/\x7f"),
        (":1.0,[1e3", ":1.0,[1e3"),
    ],
)
def test_keys_and_strings_are_escaped_as_go_escapes_them(text, printed):
    assert jsontext.canonical({text: text}).decode() == f'{{"{printed}":"{printed}"}}'


def test_keys_are_sorted_bytewise_at_every_level():
    value = [{"😀": 1, "\uffff": 2, "a": {"b": None, "B": False}, "Z": 3}]
    assert jsontext.canonical(value).decode() == '[{"Z":3,"a":{"B":false,"b":null},"\uffff":2,"😀":1}]'


@pytest.mark.parametrize(
    ("left", "right", "same"),
    [
        (1, 1.0, True),
        ({"a": 1, "b": [2]}, {"b": [2.0], "a": 1}, True),
        (1, True, False),
        ({"a": [0]}, {"a": [False]}, False),
        ("1", 1, False),
        ([1, 2], [2, 1], False),
        ({"a": None}, {}, False),
    ],
)
def test_values_are_compared_as_json_has_them(left, right, same):
    assert jsontext.same(left, right) is jsontext.same(right, left) is same


def random_value(chance, levels):
    def text():
        return "".join(chance.choices('[]{}",\\a', k=chance.randrange(4)))

    if not levels or chance.random() < 0.2:
        return text()
    items = [random_value(chance, levels - 1) for _ in range(chance.randrange(4))]
    return items if chance.random() < 0.5 else {text(): item for item in items}


def depth(value):
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


def containers(value):
    if not isinstance(value, dict | list):
        return []
    items = value.values() if isinstance(value, dict) else value
    return [value, *(each for item in items for each in containers(item))]


def test_measuring_stops_once_there_are_too_many_values():
    assert 100 < finish(measure(b"[" + b"0," * 10_000, step=10, most_values=100)).values <= 110


def test_a_shape_is_exact_whatever_the_strings_hold_and_wherever_a_step_ends():
    for seed in range(300):
        value = [random_value(random.Random(seed), 5), "\\"]
        found = containers(value)
        shape = Shape(sum(len(each) or 1 for each in found), len(found), depth(value), items=2)
        for step in (1, 7, 10_000):
            assert finish(measure(json.dumps(value).encode(), step)) == shape, (seed, step)


@pytest.mark.parametrize(
    ("text", "size"), [(b' [ "a b" ,\n1 ] ', 9), (rb'"\u003c\/"', 4), (rb'"\\u003c"', 9)]
)
def test_whitespace_and_long_escapes_are_not_content(text, size):
    assert content_size(text) == size


def test_flattening_leaves_json_of_the_same_length():
    for seed in range(300):
        value = [random_value(random.Random(seed), 5)]
        text = json.dumps(value).encode()
        flat = jsontext.flattened(text, 3)
        assert (len(flat), depth(json.loads(flat))) == (len(text), min(depth(value), 3)), seed


@pytest.mark.parametrize("text", ["app:1.4.2", "a:1.0,b", "[1e3]", "sha256:1e5f"])
def test_a_string_that_looks_like_a_number_stays_as_it_is_beside_a_real_one(text):
    assert jsontext.canonical({"a": text}).decode() == f'{{"a":"{text}"}}'
    assert jsontext.canonical({"a": text, "b": [2.0, 1]}).decode() == f'{{"a":"{text}","b":[2,1]}}'
