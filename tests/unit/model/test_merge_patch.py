"""A merge patch names what changes and nothing else."""

import pytest

from metacontroller.model import merge_patch


@pytest.mark.parametrize(
    ("before", "after", "patch"),
    [
        ({"a": 1}, {"a": 1}, {}),
        ({"a": 1}, {"a": True}, {"a": True}),
        ({"a": {"b": 1, "c": 2}, "d": 3}, {"a": {"b": 1, "e": 4}, "d": 3}, {"a": {"c": None, "e": 4}}),
        ({"a": [1, 2]}, {"a": [1]}, {"a": [1]}),
        ({"a": 1}, {"a": {"b": 1}}, {"a": {"b": 1}}),
    ],
)
def test_a_patch_leaves_a_field_that_its_maker_did_not_see(before, after, patch):
    assert merge_patch.between(before, after) == patch
    assert merge_patch.applied(before | {"unseen": 1}, patch) == after | {"unseen": 1}
