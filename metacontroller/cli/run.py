"""`metacontroller run`: the daemon."""

from typing import Any

import click

from metacontroller.cli import flags
from metacontroller.daemon import process


@click.command("run", cls=flags.GoFlags, params=flags.options())
@click.argument("stray", nargs=-1, metavar="")
def command(stray: tuple[str, ...], **values: Any) -> None:
    """Run the daemon. This is also what happens with no command.

    Flags take one or two dashes, and durations look like 300ms or 1h30m.
    """
    # Ignore empty arguments. A template may leave one behind, and v4 accepts that.
    if word := next(filter(None, stray), None):
        raise click.UsageError(f"unexpected argument {word}; a command goes first, before any flag")
    process.run(flags.settings(values))
