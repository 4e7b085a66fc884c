"""Formats what a parent's children are waiting for, for its Synced condition and its Events."""

from collections.abc import Sequence

from metacontroller.model.reports import Wait
from metacontroller.model.wording import first_few

SKIPPED = "the hook answered skipChildren, so no child was written"
UNFINISHED = "the children take more than one sync to write, and some are still to come"
_MAX_NAMED = 5


def most_telling_first(waits: Sequence[Wait]) -> list[Wait]:
    """Sort the waits so that the root causes, which all other waits follow from, come first."""
    return sorted(waits, key=lambda wait: not wait.is_next)


def summary(waits: Sequence[Wait]) -> str:
    """Summarize the waits in one message that names the first few."""
    return listed([str(wait) for wait in most_telling_first(waits)])


def listed(sentences: Sequence[str]) -> str:
    """Join the first few sentences, and say how many more there are."""
    return first_few(sentences, _MAX_NAMED, "; ")
