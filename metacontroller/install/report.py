"""What `install` and `uninstall` tell their user."""

from typing import NamedTuple


class ObjectResult(NamedTuple):
    """What became of one object."""

    subject: str
    result: str


class CommandWarning(NamedTuple):
    """Something that the user should act on, though the command succeeds."""

    text: str
