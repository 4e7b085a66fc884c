"""The daemon's settings as command-line options, which may be spelled as Go's flags are."""

from collections.abc import Collection, Mapping
from typing import Any

import click

from metacontroller.daemon.settings import Settings
from metacontroller.model.errors import InputError
from metacontroller.model.schema import validate

_METAVARS = {
    "FILE": ("kubeconfig",),
    "NAMESPACE": ("namespace",),
    "SELECTOR": ("selector",),
    "DURATION": ("period", "interval", "backoff_initial", "backoff_max"),
    "NUMBER": ("workers", "children", "qps", "burst"),
    "SIZE": ("size",),
    "ADDRESS": ("address",),
    "LEVEL": ("level",),
    "FORMAT": ("encoder", "encoding"),
}
"""What the help calls a flag's value, by the end of the setting's name. Any other value is a NAME."""


class GoFlags(click.Command):
    """A command that takes -name as well as --name, as Go programs do."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Give each flag that has one dash its second, and parse as usual."""
        known = {name for param in self.get_params(ctx) for name in param.opts}
        respelled = []
        for arg in args:
            name = arg.partition("=")[0]
            respelled.append(f"-{arg}" if f"-{name}" in known else arg)
        return super().parse_args(ctx, respelled)


def options(only: Collection[str] | None = None) -> list[click.Parameter]:
    """An option for each setting, or for `only` these. They pass text on, which `settings` parses."""
    return [_option(name) for name in Settings.model_fields if only is None or name in only]


def shown_default(name: str) -> str:
    """A setting's default as the help shows it. Empty if there is nothing to say."""
    default = Settings.model_fields[name].default
    if not default:
        return ""
    return f"{default:.2g}" if isinstance(default, float) else str(default)


def settings(values: Mapping[str, Any]) -> Settings:
    """Parse the options' values, or raise a usage error that names the flag."""
    given = {name.replace("_", "-"): value for name, value in values.items() if value is not None}
    try:
        return validate(Settings, given, InputError)
    except InputError as error:
        raise click.UsageError("--" + str(error).removeprefix("--")) from None


def _option(name: str) -> click.Option:
    field = Settings.model_fields[name]
    flag = f"--{field.alias}"
    default = shown_default(name)
    about = f"{field.description} Default: {default}." if default else field.description
    if field.annotation is bool:
        return click.Option([flag], help=about, metavar="[=false]", is_flag=False, flag_value="true")
    return click.Option([flag], help=about, metavar=_metavar(name), multiple=field.default == ())


def _metavar(name: str) -> str:
    return next((metavar for metavar, endings in _METAVARS.items() if name.endswith(endings)), "NAME")
