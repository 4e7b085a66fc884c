"""The form of each answer to "what is wrong?"."""

from typing import NamedTuple


class Finding(NamedTuple):
    """One thing that is wrong, or that keeps an object from being as its user expects."""

    reason: str
    message: str
    remedy: str = ""
    """Empty if the message has it."""
    command: str = ""
    """A shell command that applies the remedy, or shows more."""
