"""finalizerPolicy: Release. A controller that is deleted first takes its finalizers off its parents."""

from metacontroller.kube.cluster import Cluster
from metacontroller.model import names
from metacontroller.model.errors import ApiError, Forbidden, Stale
from metacontroller.model.objects import Entry, Resource, dig
from metacontroller.plan.parent import MetadataEdit, edit_metadata
from metacontroller.runtime.logs import log


async def keep_finalizer(cluster: Cluster, resource: Resource, controller: Entry, wanted: bool) -> None:
    if wanted:
        edit = MetadataEdit("finalizerPolicy is Release", add_finalizer=names.RELEASE_PARENTS)
    else:
        edit = MetadataEdit("no parent is left to release", remove_finalizers=(names.RELEASE_PARENTS,))
    await _edit(cluster, resource, controller, edit)


async def release_parents(cluster: Cluster, resource: Resource, controller: Entry) -> None:
    """Reads no more of the spec than it must, so that a broken controller can still be deleted."""
    finalizers = names.finalizer(resource.kind, controller.name), names.outside_finalizer(controller.name)
    edit = MetadataEdit("its controller is being deleted", remove_finalizers=finalizers)
    spec = controller.decode().get("spec")
    for rule in filter(None, [dig(spec, "parentResource"), *(dig(spec, "resources") or ())]):
        parents = await cluster.discovery.find(rule["apiVersion"], "plural", rule["resource"], fresh=True)
        for namespace in cluster.caches.scopes(parents) if parents else ():
            assert parents
            async for page in cluster.api.pages(parents, namespace):
                for parent in page.entries:
                    await _edit(cluster, parents, parent, edit)
    await keep_finalizer(cluster, resource, controller, wanted=False)


async def _edit(cluster: Cluster, resource: Resource, entry: Entry, edit: MetadataEdit) -> None:
    async def attempt(current: Entry) -> Entry:
        write = edit_metadata(resource, current, edit)
        if write is None:
            return current
        written = await cluster.write(write.verb, resource, write.key, write.body)
        log.info(
            "write",
            action=write.action,
            object=write.target,
            reason=write.reason,
            paths=["metadata.finalizers"],
        )
        return written.entry

    try:
        await cluster.edit(resource, entry, attempt)
    except Stale:
        if await cluster.api.read(resource, entry.key):
            raise
    except ApiError as error:
        if error.denied:
            raise Forbidden(
                f"finalizerPolicy: Release needs the right to update {resource}: {error}"
            ) from error
        raise
