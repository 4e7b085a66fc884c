"""The daemon's settings as command-line options, which may be spelled as Go's flags are."""

from collections.abc import Collection, Mapping
from typing import Any

import click

from metacontroller.daemon.settings import Settings
from metacontroller.model.errors import InputError
from metacontroller.model.schema import validate


class GoFlags(click.Command):
    """Takes -name as well as --name."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        known = {name for param in self.get_params(ctx) for name in param.opts}
        return super().parse_args(
            ctx, [f"-{arg}" if f"-{arg}".partition("=")[0] in known else arg for arg in args]
        )


def options(only: Collection[str] | None = None) -> list[click.Parameter]:
    found: list[click.Parameter] = []
    for name, field in Settings.model_fields.items():
        if only is None or name in only:
            default = shown_default(name)
            about = f"{field.description} Default: {default}." if default else field.description
            shape: dict[str, Any] = {"metavar": "VALUE", "multiple": field.default == ()}
            if field.annotation is bool:
                shape = {"metavar": "[=false]", "is_flag": False, "flag_value": "true"}
            found.append(click.Option([f"--{field.alias}"], help=about, **shape))
    return found


def shown_default(name: str) -> str:
    default = Settings.model_fields[name].default
    return "" if not default else f"{default:.2g}" if isinstance(default, float) else str(default)


def settings(values: Mapping[str, Any]) -> Settings:
    given = {name.replace("_", "-"): value for name, value in values.items() if value is not None}
    try:
        return validate(Settings, given, InputError)
    except InputError as error:
        raise click.UsageError("--" + str(error).removeprefix("--")) from None
