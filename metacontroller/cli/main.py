"""The `metacontroller` command. With no subcommand it is the daemon."""

import difflib
import gc
import importlib
import sys

import click

from metacontroller import __version__
from metacontroller.model.errors import Error
from metacontroller.runtime.logs import printable

COMMANDS = ("run", "dev", "plan", "status", "install", "uninstall", "rbac")
_ERROR_CODES = {"plan": 2}
"""Its 1 means that there are changes."""


class _Commands(click.Group):
    """Each command is imported when it is asked for, so that the daemon loads none of the others."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return (
            importlib.import_module(f"metacontroller.cli.{cmd_name}").command
            if cmd_name in COMMANDS
            else None
        )


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="metacontroller")
def metacontroller() -> None:
    """Write a Kubernetes controller as one HTTP function, in any language.

    With no command, or with only flags, this is the daemon: see `metacontroller run --help`.
    """


def main() -> None:
    # Imports and syncs make many containers and hardly any cycles, so the default collects far too often.
    gc.set_threshold(10_000, 10, 10)
    arguments = sys.argv[1:]
    if arguments[:1] in (["-help"], ["-version"]):
        arguments[0] = f"-{arguments[0]}"
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help", "--version")):
        arguments.insert(0, "run")
    try:
        if arguments[0] not in COMMANDS and not arguments[0].startswith("-"):
            meant = difflib.get_close_matches(arguments[0], COMMANDS, 1)
            hint = f"did you mean {meant[0]}?" if meant else f"there are {', '.join(COMMANDS)}"
            raise click.UsageError(f"there is no command {arguments[0]}; {hint}")
        code = metacontroller.main(arguments, "metacontroller", standalone_mode=False)
    except click.ClickException as error:
        code = _fail(error.format_message(), error.exit_code)
    except Error as error:
        code = _fail(str(error), _ERROR_CODES.get(arguments[0], 1))
    except click.Abort:
        code = 130
    sys.exit(code)


def _fail(message: str, code: int) -> int:
    click.echo("metacontroller: " + "\n".join(map(printable, message.split("\n"))), err=True)
    return code
