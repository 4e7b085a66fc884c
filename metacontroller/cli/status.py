"""`metacontroller status`: how each controller says it is."""

import asyncio
import json

import click
from rich.table import Table
from rich.text import Text

from metacontroller.cli.options import cluster_options, output_option
from metacontroller.cli.terminal import console
from metacontroller.controller import stored
from metacontroller.controller.stored import ControllerObject
from metacontroller.kube.client import connect
from metacontroller.model.jsontext import Object
from metacontroller.model.names import APPROVE_DELETIONS
from metacontroller.model.objects import format_key
from metacontroller.model.status import condition_of
from metacontroller.runtime.logs import printable

_UNREPORTED = (
    "no daemon has reported on this spec. Is one running, may it update the status of controllers,"
    " and are the CRDs current (metacontroller install --crds-only)?"
)


@click.command("status")
@click.argument("name", required=False)
@output_option
@cluster_options
def command(name: str | None, output: str, kubeconfig: str | None, context: str | None) -> None:
    """Show each controller, its failing parents and why, and what is held.

    This reads what the daemon last wrote to each controller's status, or to that of the one called NAME.
    It exits 0 whatever their state.
    """

    async def read() -> list[ControllerObject]:
        async with connect(kubeconfig, context) as api:
            return await stored.stored_controllers(api)

    controllers = [_described(each) for each in stored.named(asyncio.run(read()), name)]
    if output == "json":
        click.echo(json.dumps(controllers, indent=2))
    elif controllers:
        _show(controllers)
    else:
        click.echo("There are no controllers.")


def _described(controller: ControllerObject) -> Object:
    status = controller.obj.decode().get("status") or {}
    current = status.get("observedGeneration") == controller.obj.generation
    ready = (condition_of(status, "Ready") if current else None) or {
        "reason": "Unknown",
        "message": _UNREPORTED,
    }
    held = condition_of(status, "DeletionsHeld") or {}
    return {
        "name": controller.obj.name,
        "kind": controller.resource.kind,
        "ready": ready.get("status") == "True",
        "state": ready["reason"],
        "message": ready["message"],
        "parents": status.get("parents", 0),
        "failing": status.get("failing", 0),
        "failingParents": status.get("failingParents", []),
        "held": held["message"] if held.get("status") == "True" else None,
    }


def _show(controllers: list[Object]) -> None:
    out = console()
    table = Table(box=None, pad_edge=False)
    for title in ("NAME", "KIND", "STATE", "PARENTS", "FAILING"):
        table.add_column(title, overflow="fold")
    for each in controllers:
        words = printable(each["state"]) + (", deletions held" if each["held"] else "")
        state = Text(words, "green" if each["ready"] and not each["held"] else "red")
        failing = Text(str(each["failing"]), "red" if each["failing"] else "")
        table.add_row(each["name"], each["kind"], state, str(each["parents"]), failing)
    out.print(table)
    for each in controllers:
        lines = [*([] if each["ready"] else [each["message"]]), *filter(None, [each["held"]])]
        lines += [
            f"{format_key((one.get('namespace', ''), one['name']))}: {one['error']}"
            for one in each["failingParents"]
        ]
        if (more := each["failing"] - len(each["failingParents"])) > 0:
            lines.append(f"and {more} more; see: kubectl get events -A --field-selector type=Warning")
        if each["held"]:
            target = f"{each['kind'].lower()} {each['name']}"
            lines.append(f'To approve: kubectl annotate {target} {APPROVE_DELETIONS}="$(date)" --overwrite')
        if lines:
            out.print(f"\n{each['kind']}/{each['name']}", style="bold")
            for line in lines:
                out.print(f"  {printable(line)}")
