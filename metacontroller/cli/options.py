"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

output_option = click.option(
    "-o", "--output", type=click.Choice(["text", "json"]), default="text", help="The format of the result."
)


def cluster_options(command: F) -> F:
    """Give a command --kubeconfig and --context."""
    context = click.option(
        "--context", metavar="NAME", help="The kubeconfig context. Default: the current one."
    )
    kubeconfig = click.option(
        "--kubeconfig",
        metavar="FILE",
        help="Default: KUBECONFIG, then the Pod's account, then ~/.kube/config.",
    )
    return kubeconfig(context(command))
