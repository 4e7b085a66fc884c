"""The `ObjectSource` of `explain`. It asks the API server for the objects around one parent."""

import asyncio
from collections.abc import Mapping

from metacontroller.explain.reads import Reads
from metacontroller.model import names
from metacontroller.model.objects import NAMESPACES, CachedObject, Resource
from metacontroller.model.rules import ChildRule
from metacontroller.model.selectors import Selector
from metacontroller.plan.core import claims
from metacontroller.plan.core.claims import Ownership
from metacontroller.plan.core.owner import Owner
from metacontroller.plan.related import Query


class ServerObjects:
    """Makes the narrowest reads that find a parent's objects. A kind that the user may not list is noted."""

    def __init__(self, reads: Reads) -> None:
        self._reads = reads
        self._namespaces: dict[str, Mapping[str, str]] = {}

    async def load_namespaces(self) -> None:
        """Read the labels of all namespaces. Call this before anything that needs `namespace_labels`."""
        if not self._namespaces:
            self._namespaces = {
                namespace.name: namespace.labels for namespace in await self._reads.api.list(NAMESPACES)
            }

    def namespace_labels(self, name: str) -> Mapping[str, str] | None:
        """The labels of a namespace; None if there is no such namespace."""
        return self._namespaces.get(name)

    async def possible_children(
        self, owner: Owner, resource: Resource, rule: ChildRule
    ) -> list[CachedObject]:
        """The objects that the parent's selector matches, or that are linked to the parent."""
        home = owner.parent.namespace
        candidates: list[CachedObject] = []
        if resource.namespaced or not home:
            with self._reads.optional(_described(resource, home)):
                if selector := owner.child_selector.selector:
                    candidates += await self._reads.labelled(resource, home, selector)
                else:
                    candidates += await self._reads.picked(
                        resource, home, lambda obj: claims.classify(owner, rule, obj) is not Ownership.OTHERS
                    )
        is_elsewhere = bool(rule.outside) or (not resource.namespaced and owner.tracks_by_label(rule, ""))
        if is_elsewhere or rule.retained:
            # Outside and retained children belong to the parent by their tracking label, even if the selector
            # does not match them.
            namespace = "" if is_elsewhere else home
            with self._reads.optional(_described(resource, namespace)):
                candidates += await self._tracked(owner, resource, namespace)
        return _distinct(candidates)

    async def possibly_abandoned(self, owner: Owner, resource: Resource) -> list[CachedObject]:
        """The objects of a former kind that are linked to the parent."""
        home = owner.parent.namespace
        candidates: list[CachedObject] = []
        with self._reads.optional(f"{resource}, which have left the controller's rules"):
            if resource.namespaced or not home:
                candidates += await self._reads.picked(resource, home, owner.holds)
            if owner.outside_finalizer in owner.parent.finalizers:
                candidates += await self._tracked(owner, resource, "")
        return _distinct(candidates)

    async def with_bodies(self, resource: Resource, objects: list[CachedObject]) -> list[CachedObject]:
        """Return the objects unchanged, because this source always reads their bodies."""
        return objects

    async def related(self, query: Query) -> list[CachedObject]:
        """The objects that a customize rule selects."""
        if query.namespaces is not None:
            await self.load_namespaces()
        if query.names and (query.namespace or not query.resource.namespaced):
            named = (self._reads.one(query.resource, (query.namespace, name)) for name in query.names)
            candidates = [obj for obj in await asyncio.gather(*named) if obj]
        else:
            candidates = await self._reads.labelled(query.resource, query.namespace, query.labels)
        return [obj for obj in candidates if query.matches(obj, self.namespace_labels)]

    async def _tracked(self, owner: Owner, resource: Resource, namespace: str) -> list[CachedObject]:
        return await self._reads.labelled(
            resource, namespace, Selector.of({names.PARENT_UID: owner.parent.uid})
        )


def _described(resource: Resource, namespace: str) -> str:
    return f"{resource} in {namespace}" if namespace else f"{resource} across the cluster"


def _distinct(objects: list[CachedObject]) -> list[CachedObject]:
    return list({obj.key: obj for obj in objects}.values())
