"""A write that is put off because of another child, and how that is worded."""

from collections.abc import Sequence
from typing import NamedTuple

# `explain` reads these sentences back from conditions and Events.
STILL_DEPENDS = "still depends on it"
UNREADY_BY_HOOK = "is not ready, says the hook"
OUTDATED = "is not up to date yet"
SKIPPED = "the hook answered skipChildren, so no child was written"
_MOST_NAMED = 5


class Waiting(NamedTuple):
    """One child that stays as it is for now."""

    target: str
    action: str
    """What is put off: create, update, adopt, recreate or delete."""
    why: str
    """Completes "it waits for …"."""
    is_next: bool = True
    """Whether what it waits for is not itself waiting."""

    def __str__(self) -> str:
        return f"{self.target} waits for {self.why}"


def summary(waiting: Sequence[Waiting]) -> str:
    """The first few, beginning with those that show what everything is waiting for."""
    return listed([str(each) for each in sorted(waiting, key=lambda each: not each.is_next)])


def listed(sentences: Sequence[str]) -> str:
    """The first few of some sentences, and how many more there are."""
    more = len(sentences) - _MOST_NAMED
    return "; ".join(sentences[:_MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")
