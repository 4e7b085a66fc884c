"""Options and setup shared by `dev` and `test`, the two commands that run a local cluster."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from metacontroller.model.errors import InputError

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

command_option = click.option(
    "--command",
    "hook_command",
    metavar="COMMAND",
    help="A shell command that starts the hook in DIR, in place of hook.py, hook.js or hook.go.",
)


@contextmanager
def importing_dev_extra(command: str) -> Iterator[None]:
    """Turn a failed import in the block into advice on what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = "in the metacontroller checkout, run pip install '.[dev]'"
        raise InputError(f"{command} needs the package {error.name}: {remedy}") from error


def interrupt_on_signals() -> None:
    """Make SIGINT, SIGTERM and SIGHUP raise KeyboardInterrupt, so that the cluster is cleaned up."""
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)
