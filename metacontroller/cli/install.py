"""`metacontroller install`: put the CRDs, RBAC and the daemon in a cluster."""

import asyncio

import click

from metacontroller.cli.install_view import show
from metacontroller.cli.options import IMAGE, NAMESPACE, cluster_options
from metacontroller.install.apply import InstallOptions, install
from metacontroller.install.objects import DEFAULT_IMAGE, DEFAULT_NAMESPACE
from metacontroller.kube.client import connect


@click.command("install")
@click.option(
    "--image",
    type=IMAGE,
    help=f"The image that you built. Default: the one that you chose before, or else {DEFAULT_IMAGE}.",
)
@click.option(
    "-n",
    "--namespace",
    type=NAMESPACE,
    help=f"Where the daemon runs. Default: where it is installed, or else {DEFAULT_NAMESPACE}.",
)
@click.option("--crds-only", is_flag=True, help="Install or upgrade only the CRDs.")
@click.option(
    "--restore-rbac",
    is_flag=True,
    help="Put back the default roles and binding, which give the daemon every right.",
)
@click.option(
    "--error-on-existing",
    is_flag=True,
    help="Fail, and write nothing, if any object but the Namespace exists.",
)
@click.option("--dry-run", is_flag=True, help="Report what would change, and write nothing.")
@cluster_options
def command(
    image: str | None,
    namespace: str | None,
    crds_only: bool,
    restore_rbac: bool,
    error_on_existing: bool,
    dry_run: bool,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Install or upgrade the CRDs, RBAC and the daemon.

    Run it again after a failure, or to upgrade. It keeps what you have set on the installation, such as the
    image, the daemon's flags and narrowed rights.
    """
    options = InstallOptions(
        image=image,
        namespace=namespace,
        crds_only=crds_only,
        restore_rbac=restore_rbac,
        error_on_existing=error_on_existing,
        dry_run=dry_run,
    )

    async def run() -> None:
        async with connect(kubeconfig, context) as api:
            await show(install(api, options))

    asyncio.run(run())
