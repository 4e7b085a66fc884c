"""Prints each step of `install` and `uninstall` at once, so that a failure shows how far they got."""

from collections.abc import AsyncIterator

from rich.text import Text

from metacontroller.cli.terminal import console, say
from metacontroller.install.report import CommandWarning, Note, ObjectResult
from metacontroller.runtime.text import printable

_STYLES = {"created": "green", "updated": "yellow", "deleted": "red"}


async def show(steps: AsyncIterator[ObjectResult | Note | CommandWarning]) -> None:
    """Print each step as it comes: results on standard output, and notes and warnings on standard error."""
    async for step in steps:
        match step:
            case ObjectResult(subject, result):
                verb, _, _ = result.partition(" ")
                style = _STYLES.get(verb, "dim")
                line = Text.assemble(subject, " ", (printable(result), style))
                say(console(), line)
            case Note(text):
                say(console(stderr=True), Text.assemble(("Note: ", "dim"), printable(text)))
            case CommandWarning(text):
                line = Text.assemble(("Warning: ", "yellow"), printable(text))
                say(console(stderr=True), line)
