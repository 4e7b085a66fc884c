"""The reference pages, made from the models and the command line."""

import inspect
from collections.abc import Iterator

import click

from metacontroller.cli.main import COMMANDS, metacontroller
from metacontroller.install import crds
from metacontroller.model.jsontext import Object
from metacontroller.model.specs import CompositeSpec, DecoratorSpec
from metacontroller.model.status import ControllerRevision, ControllerStatus
from metacontroller.model.webhooks import Connection, Hook


def fields() -> str:
    """The text of docs/fields.md."""
    composite = crds.schema(CompositeSpec)
    decorator = crds.schema(DecoratorSpec)
    shared = decorator["properties"].keys() & composite["properties"].keys()
    hook = crds.schema(Hook)
    connection = crds.schema(Connection)
    # These recur, and are listed once.
    folded = {
        "labelSelector",
        "namespaceSelector",
        *connection["properties"],
        *composite["properties"]["hooks"]["properties"],
    }
    sections = {
        "`spec` of both kinds": _rows(decorator, folded, only=shared),
        "`spec` of a CompositeController": _rows(
            composite, folded, only=composite["properties"].keys() - shared
        ),
        "`spec` of a DecoratorController": _rows(
            decorator, folded, only=decorator["properties"].keys() - shared
        ),
        "Each hook": _rows(hook, folded),
        "Connection fields of a webhook or an endpoint config": _rows(connection, set()),
        "`status` of both kinds": _rows(crds.schema(ControllerStatus), set()),
        "ControllerRevision": _rows(crds.schema(ControllerRevision), set()),
    }
    intro = "All kinds are `metacontroller.k8s.io/v1alpha1`. `kubectl explain cc.spec` shows the same text.\n"
    tables = (
        f"\n## {title}\n\n|Field|Type|Meaning|\n|-|-|-|\n" + "".join(rows) for title, rows in sections.items()
    )
    return f"# Fields\n\n{intro}{''.join(tables)}"


def _rows(node: Object, folded: set[str], path: str = "", only: set[str] | None = None) -> Iterator[str]:
    for name, field in node.get("properties", {}).items():
        if only is None or name in only:
            inner = field.get("items", field)
            suffix = "[]" if "items" in field else ""
            kind = ", ".join(f"`{each}`" for each in inner.get("enum", ())) or inner.get(
                "type", "integer or string"
            )
            required = ", required" if name in node.get("required", ()) else ""
            default = f" The default is {field['default']}." if "default" in field else ""
            yield f"|`{path}{name}{suffix}`|{kind}{required}|{field['description']}{default}|\n"
            if name not in folded:
                yield from _rows(inner, folded, f"{path}{name}{suffix}.")


def commands() -> str:
    """The text of docs/commands.md."""
    context = click.Context(metacontroller)
    text = "# Commands and flags\n"
    for name in COMMANDS:
        command = metacontroller.get_command(context, name)
        assert command and command.help
        usage = " ".join(command.collect_usage_pieces(context))
        about = inspect.cleandoc(command.help).replace("\b\n", "")
        text += f"\n## `metacontroller {name} {usage}`\n\n{about}\n\n|Flag|Meaning|\n|-|-|\n"
        options = [param for param in command.params if isinstance(param, click.Option)]
        records = [option.get_help_record(context) for option in options]
        for flag, meaning in filter(None, records):
            cells = [cell.replace("|", r"\|") for cell in (f"`{flag}`", meaning)]
            text += f"|{'|'.join(cells)}|\n"
    return text
