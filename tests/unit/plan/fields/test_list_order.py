"""Where a hook's new order of a list counts."""

import pytest

from metacontroller.plan.fields.merge import in_applied_order
from metacontroller.plan.fields.schema import UNKNOWN, Document
from tests.builders import STATEFUL_SETS
from tests.unit.plan.fields.schemas import SCHEMA


def named(names):
    return [{"name": name} for name in names]


@pytest.mark.parametrize(
    ("field", "last", "desired", "result"),
    [
        ("containers", "abc", "cab", "abc"),
        ("containers", "abc", "cXa", "aXc"),
        ("initContainers", "abc", "cab", "cab"),
        ("steps", "abc", "cab", "cab"),
        ("undeclared", "abc", "cab", "cab"),
    ],
)
def test_only_a_declared_map_keeps_the_order_that_was_applied(field, last, desired, result):
    assert in_applied_order({field: named(desired)}, {field: named(last)}, SCHEMA) == {field: named(result)}


@pytest.mark.parametrize(
    ("desired", "result"),
    [
        pytest.param("BAR", "ABR", id="R still follows A"),
        pytest.param("ARB", "ABR", id="R does not use B"),
        pytest.param("RAB", "RAB", id="R would no longer be expanded"),
    ],
)
def test_variables_move_only_if_that_changes_what_they_expand_to(desired, result):
    def pod(names):
        env = [{"name": name, "value": "$(A)/x" if name == "R" else "1"} for name in names]
        return {"initContainers": [{"name": "app", "env": env}]}

    assert in_applied_order(pod(desired), pod("ABR"), SCHEMA) == pod(result)


@pytest.mark.parametrize("text", [b"<html>", b"{}", b'{"components":{"schemas":{"A":{"items":[]}}}}'])
def test_a_document_that_cannot_be_read_says_nothing(text):
    assert Document(text).schema_of(STATEFUL_SETS) is UNKNOWN
