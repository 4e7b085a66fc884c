"""Put objects in a cluster so that any run, after any interruption, leads to the same state."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from metacontroller.install import existing, store
from metacontroller.install.objects import describe
from metacontroller.install.releases import warn_of_helm_releases
from metacontroller.install.report import CommandWarning, ObjectResult
from metacontroller.kube.client import Client
from metacontroller.model.errors import ApiError, Error
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig, with_metadata

_ESTABLISH_SECONDS = 60


class InstallRefused(Error):
    """What is in the cluster stands in the installation's way."""


async def install(
    api: Client, objects: Sequence[Object], *, error_on_existing: bool, dry_run: bool
) -> AsyncIterator[ObjectResult | CommandWarning]:
    """Create or update these objects in order, and report on each. A refusal comes before any write."""
    pairs = [(await store.read(api, ours), ours) for ours in objects]
    present = [(live, ours) for live, ours in pairs if live]
    _refuse_if_in_the_way(present, error_on_existing)
    for live, ours in pairs:
        result = await _put(api, live, ours, dry_run)
        yield ObjectResult(describe(ours), f"{result} (dry run)" if dry_run else result)
        others = existing.other_installations(live, ours) if live else []
        for namespace in others:
            yield CommandWarning(
                f"namespace {namespace} has another installation, and both would run every controller."
                f" Remove it with `metacontroller uninstall --namespace {namespace}`."
            )
    if any(ours["kind"] == "StatefulSet" for ours in objects):
        remedy = "and both would run every controller. To keep only Helm's, run `metacontroller uninstall`."
        async for warning in warn_of_helm_releases(api, remedy):
            yield warning
    if not dry_run:
        # A script's next line is likely to create a controller.
        for ours in objects:
            if ours["kind"] == "CustomResourceDefinition":
                await _wait_until_served(api, ours)


def _refuse_if_in_the_way(pairs: Sequence[tuple[Object, Object]], error_on_existing: bool) -> None:
    # A namespace is often made beforehand, for its labels, its quota or a pull secret.
    taken = [describe(ours) for _, ours in pairs if ours["kind"] != "Namespace"]
    if error_on_existing and taken:
        raise InstallRefused(
            f"{', '.join(taken)}: already there, so nothing was written;"
            " leave out --error-on-existing to update"
        )
    for live, ours in pairs:
        if reason := existing.why_not_ours(live, ours):
            raise InstallRefused(
                f"{describe(ours)} is not ours to update: {reason}. Nothing was written. Remove it, or"
                " upgrade it the way it was installed and run `metacontroller install --crds-only`."
            )
        if "deletionTimestamp" in live["metadata"]:
            raise InstallRefused(
                f"{describe(ours)} is being deleted, so nothing was written; run again once it is gone"
            )


async def _put(api: Client, live: Object | None, ours: Object, dry_run: bool) -> str:
    """Bring one object to our state. Returns created, updated or unchanged."""
    if live is None:
        if not dry_run:
            await store.apply(api, ours)
        return "created"
    if ours["kind"] == "Namespace":
        # It may be anyone's, such as kube-system, so it does not get our label.
        return "unchanged"
    if live.get("roleRef") != ours.get("roleRef"):
        await _recreate(api, live, existing.replacement(live, ours), dry_run)
        return "updated"

    wanted = existing.with_their_additions(live, ours)
    # Only the server knows what an apply would change, and even an idle one records its manager.
    applied = await store.apply(api, wanted, dry_run=True)
    if _content(applied) == _content(live):
        return "unchanged"
    if not dry_run:
        await store.apply(api, wanted)
    return "updated"


async def _recreate(api: Client, live: Object, replacement: Object, dry_run: bool) -> None:
    """Replace a binding, since its roleRef cannot be changed."""
    try:
        await store.create(api, replacement, dry_run=True)
    except ApiError as error:
        # "Already exists" comes last, so it shows that we may create the binding once the old one is gone.
        if error.code != 409:
            raise
    if not dry_run:
        await store.delete(api, live)
        # An apply would make the labels of others ours, and the next run would remove them.
        await store.create(api, replacement)


def _content(obj: Object) -> Object:
    return with_metadata(obj, managedFields=None, resourceVersion=None, generation=None) | {"status": None}


async def _wait_until_served(api: Client, definition: Object) -> None:
    for _ in range(_ESTABLISH_SECONDS * 10):
        live = await store.read(api, definition)
        found = dig(live, "status", "conditions") or ()
        conditions = {each["type"]: each for each in found}
        if dig(conditions, "NamesAccepted", "status") == "False":
            clash = conditions["NamesAccepted"]["message"]
            raise InstallRefused(
                f"{describe(definition)} is not served: {clash}; remove the CRD that has that name"
            )
        if dig(conditions, "Established", "status") == "True":
            return
        await asyncio.sleep(0.1)
    raise InstallRefused(
        f"{describe(definition)} was not established within {_ESTABLISH_SECONDS} s; run again"
    )
