"""Words the waits of a parent's children for its Synced condition and its Events."""

from collections.abc import Sequence

from metacontroller.model.reports import Wait
from metacontroller.model.wording import first_few

SKIPPED = "the hook answered skipChildren, so no child was written"
_MAX_NAMED = 5


def most_telling_first(waits: Sequence[Wait]) -> list[Wait]:
    """The waits in order, beginning with those that show what everything else is waiting for."""
    return sorted(waits, key=lambda wait: not wait.is_next)


def summary(waits: Sequence[Wait]) -> str:
    """One message that names the first few waits."""
    return listed([str(wait) for wait in most_telling_first(waits)])


def listed(sentences: Sequence[str]) -> str:
    """The first few of some sentences, and how many more there are."""
    return first_few(sentences, _MAX_NAMED, "; ")
