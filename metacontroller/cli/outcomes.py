"""Print what `install` and `uninstall` do as it happens, so that a failure shows how far they came."""

from collections.abc import AsyncIterator

from rich.text import Text

from metacontroller.cli.terminal import console
from metacontroller.install.report import Caution, Outcome
from metacontroller.runtime.logs import printable

_STYLES = {"created": "green", "updated": "yellow", "deleted": "red"}


async def show(steps: AsyncIterator[Outcome | Caution]) -> None:
    async for step in steps:
        match step:
            case Outcome(subject, result):
                style = _STYLES.get(result.partition(" ")[0], "dim")
                console().print(Text.assemble(subject, " ", (printable(result), style)))
            case Caution(text):
                console(stderr=True).print(Text.assemble(("Warning: ", "yellow"), printable(text)))
