"""Implements finalizerPolicy: Release, under which a deleted controller first removes its finalizers."""

from metacontroller.kube.cluster import Cluster
from metacontroller.model import names
from metacontroller.model.declared_rules import DeclaredRules
from metacontroller.model.errors import ApiError, Conflict, Forbidden
from metacontroller.model.objects import CachedObject, Resource, dig
from metacontroller.plan.core.parent_edits import MetadataEdit, edit_metadata
from metacontroller.sync.events import log_write
from metacontroller.sync.snapshots import find_namesake


class Release:
    """Carries out the finalizerPolicy of one controller object."""

    def __init__(self, cluster: Cluster, resource: Resource, controller: CachedObject) -> None:
        self._cluster = cluster
        self._resource = resource
        self._controller = controller
        # Read without the model, so that a controller with a broken spec can still be deleted.
        self.wanted = dig(controller.decode(), "spec", "finalizerPolicy") == "Release"

    async def keep_finalizer(self) -> None:
        """Add our finalizer to the controller object if the policy is Release, and otherwise remove it."""
        if self.wanted:
            edit = MetadataEdit("finalizerPolicy is Release", add_finalizer=names.RELEASE_PARENTS)
            await self._edit(self._resource, self._controller, edit)
        else:
            await self._remove_own_finalizer()

    async def release_parents(self) -> None:
        """Remove the controller's finalizers from every parent, and then its own finalizer."""
        cluster = self._cluster
        name = self._controller.name
        for rule in DeclaredRules.of(self._controller).parents:
            resource = await cluster.discovery.find(rule.api_version, "plural", rule.resource, fresh=True)
            if resource is None:
                continue
            kind = self._resource.kind
            finalizers = [names.finalizer(kind, name), names.patch_finalizer(kind, name)]
            if not await find_namesake(cluster.api, self._resource, name, resource):
                finalizers.append(names.outside_finalizer(name))
            edit = MetadataEdit("its controller is being deleted", remove_finalizers=tuple(finalizers))
            for namespace in cluster.informers.scopes(resource):
                async for page in cluster.api.pages(resource, namespace):
                    for parent in page.objects:
                        await self._edit(resource, parent, edit)
        await self._remove_own_finalizer()

    async def _remove_own_finalizer(self) -> None:
        edit = MetadataEdit("no parent is left to release", remove_finalizers=(names.RELEASE_PARENTS,))
        await self._edit(self._resource, self._controller, edit)

    async def _edit(self, resource: Resource, obj: CachedObject, edit: MetadataEdit) -> None:
        async def attempt(current: CachedObject) -> CachedObject:
            write = edit_metadata(resource, current, edit)
            if write is None:
                return current
            written = await self._cluster.client.write(write, writer=None)
            log_write(f"{self._resource.kind}/{self._controller.name}", write.target, write, write.target)
            return written.obj

        try:
            await self._cluster.edit(resource, obj, attempt)
        except Conflict:
            if await self._cluster.api.read(resource, obj.key):
                raise
        except ApiError as error:
            if error.denied:
                raise Forbidden(f"finalizerPolicy: Release needs to update {resource}: {error}") from error
            raise
