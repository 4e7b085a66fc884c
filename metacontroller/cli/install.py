"""`metacontroller install`: put the CRDs, RBAC and the daemon in a cluster."""

import asyncio

import click

from metacontroller.cli.install_view import show
from metacontroller.cli.names import IMAGE, NAMESPACE
from metacontroller.cli.options import cluster_options
from metacontroller.install import crds
from metacontroller.install.apply import install
from metacontroller.install.objects import DEFAULT_IMAGE, DEFAULT_NAMESPACE, installation
from metacontroller.kube.client import connect


@click.command("install")
@click.option(
    "--image", type=IMAGE, default=DEFAULT_IMAGE, show_default=True, help="The image that you built."
)
@click.option(
    "-n",
    "--namespace",
    type=NAMESPACE,
    default=DEFAULT_NAMESPACE,
    show_default=True,
    help="Where the daemon runs.",
)
@click.option("--crds-only", is_flag=True, help="Install or upgrade only the CRDs.")
@click.option(
    "--error-on-existing",
    is_flag=True,
    help="Fail, and write nothing, if any object but the Namespace exists.",
)
@click.option("--dry-run", is_flag=True, help="Report what would change, and write nothing.")
@cluster_options
def command(
    image: str,
    namespace: str,
    crds_only: bool,
    error_on_existing: bool,
    dry_run: bool,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Install or upgrade the CRDs, RBAC and the daemon.

    It works like an apply: run it again after a failure, or with a new image.
    """
    objects = crds.definitions()
    if not crds_only:
        objects += installation(namespace, image)

    async def run() -> None:
        async with connect(kubeconfig, context) as api:
            steps = install(api, objects, error_on_existing=error_on_existing, dry_run=dry_run)
            await show(steps)

    asyncio.run(run())
