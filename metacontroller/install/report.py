"""The results, notes and warnings that `install` and `uninstall` report to the user."""

from typing import NamedTuple

from metacontroller.model.errors import Error


class ObjectResult(NamedTuple):
    """What the command did with one object."""

    subject: str
    result: str


class CommandWarning(NamedTuple):
    """A problem that the user should act on, although the command succeeds."""

    text: str


class Note(NamedTuple):
    """An explanation of what an upgrade changes in an object, or of why it leaves the object alone."""

    text: str


class InstallRefused(Error):
    """Something in the cluster prevents the installation."""
