"""`metacontroller run`: the daemon."""

from typing import Any

import click

from metacontroller.cli import flags
from metacontroller.daemon import process


@click.command("run", cls=flags.GoFlags, params=flags.options())
def command(**values: Any) -> None:
    """Run the daemon. This is also what happens with no command.

    Flags take one or two dashes, and durations look like 300ms or 1h30m.
    """
    process.run(flags.settings(values))
