"""The values of Secrets are kept out of text and out of objects that are shown."""

import base64
import json

import pytest
import yaml

from metacontroller.model import secrets
from metacontroller.model.objects import SECRETS
from tests.builders import body

PASSWORD = 'hunter2 "é"\nmore'
ENCODED = base64.b64encode(PASSWORD.encode()).decode()
FORMS = {
    "plain": PASSWORD,
    "base64": ENCODED,
    "json": json.dumps(PASSWORD, ensure_ascii=False)[1:-1],
    "json in ascii": json.dumps(PASSWORD)[1:-1],
    "repr": repr(PASSWORD)[1:-1],
    "ascii": ascii(PASSWORD)[1:-1],
}


@pytest.mark.parametrize("content", [{"data": {"key": ENCODED}}, {"stringData": {"key": PASSWORD}}])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_value_is_scrubbed_however_it_was_given_or_quoted(content, form):
    values = secrets.values_in({"children": [body(SECRETS, **content)]})
    assert secrets.Scrubber(values).scrub(f"bad value {form}!") == "bad value (hidden)!"


@pytest.mark.parametrize(
    ("values", "text", "scrubbed"),
    [
        (["pass", "password-1"], "is password-1", "is (hidden)"),
        (["token\n"], "Bearer token", "Bearer (hidden)"),
        (["on"], 'connection is "on"', 'connection is "(hidden)"'),
        (["", " "], "nothing to hide", "nothing to hide"),
    ],
)
def test_scrubbing_hides_whole_values_and_leaves_the_message_readable(values, text, scrubbed):
    assert secrets.Scrubber(values).scrub(text) == scrubbed


def test_other_kinds_have_no_secret_values():
    harmless = [body(data={"key": "open"})]
    assert list(secrets.values_in(harmless)) == []
    assert secrets.masked(harmless) == harmless


def test_a_value_that_is_not_base64_is_still_a_value():
    assert "plain é" in secrets.values_in(body(SECRETS, data={"key": "plain é", "none": None}))


def test_a_masked_secret_keeps_its_keys_and_loses_every_copy_of_its_values():
    notes = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2", "team": "red"}
    secret = body(SECRETS, meta={"annotations": notes}, data={"a": "hunter2"}, stringData="hunter2")
    (shown,) = secrets.masked({"children": [secret]})["children"]
    assert "hunter2" not in json.dumps(shown)
    assert (list(shown["data"]), shown["metadata"]["annotations"]["team"]) == (["a"], "red")
    assert secret["data"] == {"a": "hunter2"}


@pytest.mark.parametrize(
    "words",
    [
        b'{"kind": "Secret", "data": {"k": "bmV3"}}',
        b"bad {'kind': 'Secret'}",
        rb"{\"kind\":\"secret\"}",
        b"stringData: x",
    ],
)
def test_words_that_show_a_secret_are_not_quoted(words):
    assert "withheld" in secrets.quotable(words)


def test_words_about_a_secret_are_quoted():
    assert secrets.quotable(b"Secret db not found\n") == "Secret db not found"


def test_a_secret_with_a_misspelt_type_is_masked_too():
    assert secrets.masked({"apiVersion": "core/v1", "kind": "secret", "data": {"k": "v"}})["data"] == {
        "k": "(hidden)"
    }


def test_values_are_found_among_thousands():
    scrubber = secrets.Scrubber(f"value-{number}" for number in range(5000))
    assert scrubber.scrub("value-4999, value-1234") == "(hidden), (hidden)"


@pytest.mark.parametrize(
    ("text", "may_hold"),
    [
        (b'{"kind":"Secret"}', True),
        (b'{"kind" : "SECRETS"\n, "data": {}}', True),
        (b'{"kind":"Typo","stringData":{}}', True),
        (rb'{"kind":"\u0053ecret"}', True),
        (b'{"kind":"Pod","secret" :{"secretName":"a"}}', False),
        (rb'{"kind":"ConfigMap","data":{"a":"\u003cp\u003e"}}', False),
    ],
)
def test_a_text_that_can_hold_no_secret_is_told_without_decoding_it(text, may_hold):
    assert secrets.may_be_in(text) is may_hold


def test_values_are_found_in_a_child_that_is_still_text():
    text = json.dumps(body(SECRETS, stringData={"key": "hunter2"})).encode()
    assert "hunter2" in secrets.values_in([b"{}", text])


KEY = "it's the first line\nab\nthe last line"


@pytest.mark.parametrize("others", [0, 300], ids=["alone", "among many"])
@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        (KEY.replace("\n", "\r\n"), "(hidden)"),
        ("key: |\n  " + KEY.replace("\n", "\n  ") + "\nport: 1", "key: |\n  (hidden)\nport: 1"),
        (yaml.safe_dump({"key": KEY}, width=10), "key: '(hidden)'\n"),
        (yaml.safe_dump({"key": KEY}, width=10, default_style='"'), '"key": "(hidden)"\n'),
        (json.dumps(json.dumps(KEY)), r'"\"(hidden)\""'),
        ("# it's the first line\n# the last line", "# (hidden)\n# (hidden)"),
        ("the first of ab", "the first of ab"),
    ],
)
def test_a_value_of_several_lines_is_found_in_any_layout_and_line_by_line(text, scrubbed, others):
    scrubber = secrets.Scrubber([KEY, *(f"other value {number}" for number in range(others))])
    assert scrubber.scrub(text) == scrubbed


def test_the_lines_that_only_give_a_file_its_structure_are_no_values():
    text = "metadata: {} and elsewhere"
    assert secrets.Scrubber(["{\nmetadata:\nelse\n}"]).scrub(text) == text
