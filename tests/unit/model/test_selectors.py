"""Selectors mean what they mean to Kubernetes."""

import pytest
from pydantic import ValidationError

from metacontroller.model import selectors
from metacontroller.model.selectors import AnnotationSelector, LabelSelector

LABELS = {"none": {}, "red": {"team": "red", "n": "2"}, "blue": {"team": "blue", "n": "10"}}


def chosen(selector):
    return " ".join(name for name, labels in LABELS.items() if selector.matches(labels))


def expression(operator, *values):
    return {"matchExpressions": [{"key": "team", "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "none red blue"),
        ("team=red", "red"),
        ("team == red", "red"),
        ("team=", ""),
        ("team!=red", "none blue"),
        ("team", "red blue"),
        ("!team", "none"),
        ("team in (red, blue)", "red blue"),
        ("team notin (red,blue)", "none"),
        ("team in (red,blue), n!=2,!example.com/retired", "blue"),
        ("n>2", "blue"),
        ("n<10", "red"),
    ],
)
def test_a_selector_string_selects_as_in_kubectl(text, expected):
    assert chosen(selectors.parse(text)) == expected


@pytest.mark.parametrize("text", ["=red", "a=b,", "a b", "a in b", "a in (b", "a>b", "a=b=c", "-a", "a=b/c"])
def test_a_malformed_selector_string_is_refused(text):
    with pytest.raises(ValueError, match="is not a"):
        selectors.parse(text)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({}, "none red blue"),
        ({"matchLabels": None, "matchExpressions": None}, "none red blue"),
        ({"matchLabels": {"team": "red"}}, "red"),
        (expression("In", "red", "green"), "red"),
        (expression("NotIn", "red"), "none blue"),
        (expression("Exists"), "red blue"),
        (expression("DoesNotExist"), "none"),
        (expression("Exists") | {"matchLabels": {"n": "10"}}, "blue"),
    ],
)
def test_every_part_of_a_label_selector_must_hold(written, expected):
    assert chosen(LabelSelector.model_validate(written).compiled()) == expected


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        (expression("In"), "one or more values"),
        (expression("Exists", "red"), "no values"),
        (expression("Equals", "red"), "must be In, NotIn"),
        ({"matchLabels": {"a b": "c"}}, "not a valid key"),
        ({"matchLabels": {"a": "x" * 64}}, "not a label"),
    ],
)
def test_an_invalid_label_selector_says_why(written, complaint):
    with pytest.raises(ValidationError, match=complaint):
        LabelSelector.model_validate(written)


def test_an_annotation_selector_takes_values_that_no_label_could_have():
    annotations = {"link": "https://example.com/a b"}
    assert (
        AnnotationSelector.model_validate({"matchAnnotations": annotations}).compiled().matches(annotations)
    )
