"""What `install` and `uninstall` tell their user."""

from typing import NamedTuple

from metacontroller.model.errors import Error


class ObjectResult(NamedTuple):
    """What became of one object."""

    subject: str
    result: str


class CommandWarning(NamedTuple):
    """Something that the user should act on, though the command succeeds."""

    text: str


class Note(NamedTuple):
    """What an upgrade changes in an object, or why it leaves one alone."""

    text: str


class InstallRefused(Error):
    """What is in the cluster stands in the installation's way."""
