"""`metacontroller dev`: try a hook against a local control plane."""

from contextlib import suppress
from pathlib import Path

import click

from metacontroller.cli import local_cluster
from metacontroller.cli.dev_view import TerminalView
from metacontroller.runtime.clock import Clock


@click.command("dev")
@click.argument("folder", metavar="DIR", type=local_cluster.FOLDER)
@local_cluster.command_option
@click.option(
    "-v", "--verbose", is_flag=True, help="Also show syncs that change nothing, and show diffs in full."
)
def command(folder: Path, hook_command: str | None, verbose: bool) -> None:
    """Try the hook in DIR against a local cluster.

    Starts a control plane and metacontroller, applies the YAML files in DIR, and sends every hook call
    to a local process, which must listen on $PORT. Each change is shown as it happens. Saving a file
    restarts the hook and syncs again. Ctrl-C stops everything and discards the cluster.

    No container runs: Pods are only marked ready. The first run downloads Kubernetes.
    """
    with local_cluster.importing_dev_extra("dev"):
        from metacontroller.dev.loop import Loop

    local_cluster.interrupt_on_signals()
    clock = Clock()
    view = TerminalView(clock, verbose=verbose)
    with suppress(KeyboardInterrupt), Loop(folder, view, clock, hook_command) as loop:
        while True:
            loop.step()
