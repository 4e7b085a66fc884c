"""Remove an installation, but nothing that holds users' data or that another installation needs."""

from collections.abc import AsyncIterator

from metacontroller.install import existing, store
from metacontroller.install.daemons import warn_of_helm_releases
from metacontroller.install.finalizers import remaining_finalizers
from metacontroller.install.objects import describe, installation
from metacontroller.install.report import CommandWarning, ObjectResult
from metacontroller.kube.client import Client


async def uninstall(
    api: Client, namespace: str, *, dry_run: bool = False
) -> AsyncIterator[ObjectResult | CommandWarning]:
    """Delete the daemon in this namespace and its RBAC, and report on each object."""
    # In reverse, so that the daemon is told to stop before it loses its rights.
    objects = [ours for ours in reversed(installation(namespace)) if ours["kind"] != "Namespace"]
    pairs = [(await store.read(api, ours), ours) for ours in objects]
    others: list[str] = []
    for live, ours in pairs:
        if live is None:
            result = "absent"
        elif reason := existing.why_not_ours(live, ours):
            result = f"kept: {reason}"
        else:
            others += existing.other_installations(live, ours)
            if others and "namespace" not in ours["metadata"]:
                result = f"kept: the installation in namespace {others[0]} needs it"
                if "subjects" in ours and not dry_run:
                    subjects = [each for each in live["subjects"] if each not in ours["subjects"]]
                    await store.update(api, live | {"subjects": subjects})
            else:
                result = "deleted"
                if not dry_run:
                    await store.delete(api, live)
        yield ObjectResult(describe(ours), f"{result} (dry run)" if dry_run else result)
    async for warning in warn_of_helm_releases(api, "which stays. Remove it with `helm uninstall`."):
        yield warning
    if not others:
        async for warning in remaining_finalizers(api):
            yield warning
