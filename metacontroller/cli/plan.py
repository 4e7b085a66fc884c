"""`metacontroller plan`: what a sync would do."""

import asyncio
import json
from collections import Counter
from typing import Any

import click
from rich.progress import MofNCompleteColumn, Progress
from rich.text import Text

from metacontroller.cli import flags
from metacontroller.cli.options import output_option
from metacontroller.cli.terminal import coloured_diff, console
from metacontroller.controller import stored
from metacontroller.controller.preview import preview_controller
from metacontroller.controller.stored import ControllerObject
from metacontroller.daemon.process import open_services
from metacontroller.daemon.settings import Settings
from metacontroller.install.files import read_objects
from metacontroller.model.errors import InputError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig
from metacontroller.runtime import logs
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.logs import printable

_DAEMON_FLAGS = {
    *("kubeconfig", "context", "watch_namespace", "target_label_selector", "revision_namespace"),
    *("workers", "apply_strategy", "apply_strategy_ssa_field_manager", "max_reply_size", "max_children"),
}
_MARKS = {
    "create": ("+", "green"),
    "update": ("~", "yellow"),
    "status": ("~", "yellow"),
    "adopt": (">", "cyan"),
    "release": ("<", "cyan"),
    "recreate": ("!", "red"),
    "delete": ("-", "red"),
}


@click.command("plan", cls=flags.GoFlags, params=flags.options(_DAEMON_FLAGS))
@click.argument("name", required=False)
@click.option(
    "-f", "--filename", "files", multiple=True, metavar="FILE", help="Preview the controllers in FILE."
)
@click.option("--parent", metavar="NS/NAME", help="Only this parent; NAME alone if it is cluster-scoped.")
@click.option("--hook-url", metavar="URL", help="Call this in place of the sync hook.")
@click.option("--fail-on", type=click.Choice(["delete"]), help="Exit 1 only for deletions and recreations.")
@output_option
def command(
    name: str | None,
    files: tuple[str, ...],
    parent: str | None,
    hook_url: str | None,
    fail_on: str | None,
    output: str,
    **daemon_flags: Any,
) -> int:
    """Call the hooks, write nothing, and show what a sync would do.

    Previews every controller, or the one called NAME. Hooks are really called, from here, so they must be
    reachable and safe to call once more. Exits 0 for no changes, 1 for changes, 2 for an error.
    """
    if hook_url and not hook_url.startswith(("http://", "https://")):
        raise click.BadParameter("it must begin with http:// or https://", param_hint="--hook-url")
    if name and name.endswith((".yaml", ".yml")):
        raise click.UsageError(f"NAME is a controller in the cluster; for a file, write: plan -f {name}")
    logs.configure(-1, Clock(), readable=True)
    parents = asyncio.run(_preview(flags.settings(daemon_flags), name, files, parent, hook_url))
    counts = Counter(write["action"] for each in parents for write in each["writes"])
    summary = {action: counts[action] for action in _MARKS} | {
        "held": sum(len(each["held"]) for each in parents),
        "waiting": sum(len(each["waiting"]) for each in parents),
        "paused": sum(each["paused"] for each in parents),
        "errors": sum(len(each["errors"]) for each in parents),
        "parents": sum(each["parent"] is not None for each in parents),
    }
    if output == "json":
        click.echo(json.dumps({"parents": parents, "summary": summary}, indent=2))
    else:
        _show(parents, summary)
        if not hook_url and any("could not be called" in text for each in parents for text in each["errors"]):
            console(stderr=True).print(
                "Hooks are called from here. Use --hook-url for an address that this machine reaches."
            )
    if summary["errors"]:
        return 2
    # What waits will be done too, with no further change to the parent or the hook.
    actions = {*counts, *(waiting["action"] for each in parents for waiting in each["waiting"])}
    if fail_on:
        actions &= {"delete", "recreate"}
    return 1 if actions or summary["held"] else 0


async def _preview(
    settings: Settings, name: str | None, files: tuple[str, ...], parent: str | None, hook_url: str | None
) -> list[Object]:
    bodies = [document.body for document in read_objects(files)] if files else []
    async with open_services(settings, Clock()) as services:
        controllers = await stored.stored_controllers(services.cluster.api)
        if files and not (controllers := stored.proposed(bodies, controllers)):
            raise InputError(
                f"{', '.join(files)}: there is no CompositeController or DecoratorController in it"
            )
        controllers = [each for each in stored.named(controllers, name) if _runs(each, settings, name)]
        if hook_url:
            if len(controllers) != 1:
                raise InputError(
                    f"--hook-url is for one controller, and there are {len(controllers)}; give its NAME"
                )
            controllers = [stored.with_sync_hook(controllers[0], hook_url)]
        errors = console(stderr=True)
        found = []
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
            task = bar.add_task("Calling hooks", total=0)

            def progress(more: int, done: int) -> None:
                bar.update(task, total=(bar.tasks[0].total or 0) + more, advance=done)

            for controller in controllers:
                found += await preview_controller(services, controller, parent, progress)
    if parent and not found:
        raise InputError(
            f"no controller has the parent {parent}"
            + ("" if "/" in parent else "; write it as NAMESPACE/NAME")
        )
    return found


def _runs(controller: ControllerObject, settings: Settings, name: str | None) -> bool:
    """A suspended controller is previewed only by name, to see what resuming it would do."""
    if not name and dig(controller.obj.decode(), "spec", "suspend"):
        console(stderr=True).print(f"{controller} is suspended; give its name to preview it")
        return False
    return settings.target_label_selector.matches(controller.obj.labels)


def _show(parents: list[Object], summary: dict[str, int]) -> None:
    out = console()
    notes = (
        ("held", "held by deletionLimit", "red"),
        ("errors", "error", "red"),
        ("warnings", "warning", "yellow"),
    )
    for each in parents:
        if not any(each[part] for part in ("writes", "waiting", "held", "errors", "warnings")):
            continue
        out.print(printable(": ".join(filter(None, (each["controller"], each["parent"])))), style="bold")
        for write in each["writes"]:
            mark, colour = _MARKS[write["action"]]
            title = Text(printable(f"  {mark} {write['action']} {write['object']}"), f"bold {colour}")
            out.print(Text.assemble(title, printable(f": {write['reason']}")))
            for line in coloured_diff(write["diff"]).split("\n") if write["diff"] else ():
                out.print(Text.assemble("      ", line))
        for waiting in each["waiting"]:
            title = Text(printable(f"  . later {waiting['action']} {waiting['object']}"), "bold blue")
            out.print(Text.assemble(title, printable(f": {waiting['reason']}")))
        for part, label, colour in notes:
            for text in each[part]:
                out.print(Text.assemble((f"  {label}: ", f"bold {colour}"), printable(text)))
        out.print()
    words = {
        "status": "status to write",
        "held": "held",
        "waiting": "waiting",
        "paused": "paused and not previewed",
        "errors": "failed",
    }
    told = [
        f"{count} {words.get(what, f'to {what}')}"
        for what, count in summary.items()
        if count and what != "parents"
    ]
    plural = "" if summary["parents"] == 1 else "s"
    out.print(
        f"{summary['parents']} parent{plural}: {', '.join(told) or 'nothing would change'}.", style="bold"
    )
