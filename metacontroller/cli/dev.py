"""`metacontroller dev`: try a hook against a local control plane."""

import signal
from contextlib import suppress
from pathlib import Path

import click

from metacontroller.cli.dev_view import TerminalView
from metacontroller.model.errors import InputError
from metacontroller.runtime.clock import Clock


@click.command("dev")
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--command",
    "hook_command",
    metavar="COMMAND",
    help="A shell command that starts the hook in DIR, in place of hook.py, hook.js or hook.go.",
)
def command(folder: Path, hook_command: str | None) -> None:
    """Try the hook in DIR against a local cluster.

    Starts a control plane and the manager, applies the YAML files in DIR, and sends every hook call
    to a local process, which must listen on $PORT. Each sync is shown as it happens. Saving a file
    restarts the hook and syncs again. Ctrl-C stops everything and discards the cluster.

    No container runs: Pods are only marked ready. The first run downloads Kubernetes.
    """
    try:
        from metacontroller.dev.loop import Loop
    except ModuleNotFoundError as error:
        raise InputError(
            f"dev needs the package {error.name}: in the metacontroller checkout, run pip install '.[dev]'"
        ) from error

    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    clock = Clock()
    view = TerminalView(clock)
    with suppress(KeyboardInterrupt), Loop(folder, view, clock, hook_command) as loop:
        while True:
            loop.step()
