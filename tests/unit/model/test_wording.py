"""How a long list is shortened for a message."""

import pytest

from metacontroller.model.wording import first_few


@pytest.mark.parametrize(
    ("items", "text"),
    [([], ""), (["a"], "a"), (["a", "b"], "a, b"), (["a", "b", "c"], "a, b and 1 more")],
)
def test_items_beyond_the_limit_are_counted(items, text):
    assert first_few(items, 2) == text


def test_the_separator_can_be_chosen():
    assert first_few(["a", "b", "c", "d"], 2, separator="; ") == "a; b; and 2 more"
