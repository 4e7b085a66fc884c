"""`metacontroller explain`: diagnoses one object."""

import asyncio
import json

import click

from metacontroller.cli import explain_view, flags
from metacontroller.cli.options import NAMESPACE, URL, cluster_options, hook_credentials_option, output_option
from metacontroller.controller.services import Services
from metacontroller.daemon.process import open_services
from metacontroller.explain import report, request
from metacontroller.explain.facts import TypedObject
from metacontroller.explain.gather import Gatherer
from metacontroller.model.errors import InputError
from metacontroller.model.jsontext import Object
from metacontroller.runtime import logs, redaction
from metacontroller.runtime.clock import Clock


@click.command("explain")
@click.argument("target", metavar="RESOURCE/NAME")
@click.argument("name", required=False, metavar="")
@click.option("-n", "--namespace", type=NAMESPACE, help="The object's namespace. Default: the context's.")
@output_option
@click.option("--request", "wants_request", is_flag=True, help="Print only the JSON that the hook would get.")
@click.option("--controller", metavar="NAME", help="With --request: which controller, if there are several.")
@click.option("--show-secrets", is_flag=True, help="With --request: keep the values of Secrets.")
@click.option(
    "--hook-base", type=URL, help="With --request: call the customize hook there, keeping its path."
)
@hook_credentials_option
@cluster_options
def command(
    target: str,
    name: str | None,
    namespace: str | None,
    output: str,
    wants_request: bool,
    controller: str | None,
    show_secrets: bool,
    hook_base: str | None,
    hook_credentials: bool,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Say why a parent, a child or a controller is as it is, beginning with what is wrong.

    RESOURCE is spelt as for kubectl. This only reads, and calls no hook but the customize hook for --request.
    It exits 0 whatever the object's state.
    """
    word, _, object_name = (f"{target}/{name}" if name else target).partition("/")
    if not word or not object_name or "/" in object_name:
        raise click.UsageError(
            "name the object as RESOURCE/NAME, and its namespace with -n: deploy/web -n shop"
        )
    if not wants_request and (controller or show_secrets or hook_base):
        raise click.UsageError("--controller, --show-secrets and --hook-base go with --request")
    clock = Clock()
    logs.configure(-1, clock, readable=True)
    settings = flags.settings({"kubeconfig": kubeconfig, "context": context})

    async def run() -> Object:
        async with open_services(settings, clock, is_command=True) as services:
            gatherer = Gatherer(services, hook_base, keep_credentials=hook_credentials)
            subject = await gatherer.find(word, namespace, object_name)
            if wants_request:
                unredacted = await _request(services, gatherer, subject, controller)
                return unredacted if show_secrets else request.without_secrets(unredacted)
            facts = await gatherer.facts(subject)
            return report.describe(facts, gatherer.reads.unseen)

    with redaction.Scope():
        result = asyncio.run(run())
    if wants_request or output == "json":
        click.echo(json.dumps(result, indent=2))
    else:
        explain_view.show(result, clock.unix_time())


async def _request(
    services: Services, gatherer: Gatherer, subject: TypedObject, controller: str | None
) -> Object:
    matches = await gatherer.matches(subject, controller)
    if matches is None:
        raise InputError("the request includes the controller, but you may not list controllers")
    match = request.chosen(matches, subject, controller)
    return await request.hook_request(services, gatherer, match)
