"""Takes the cluster back to how it was before the first case, which is far quicker than starting another."""

from collections.abc import Sequence

from metacontroller.dev import objects
from metacontroller.dev.admin import Admin, ControlPlaneError, Listing
from metacontroller.dev.manifests import DEFINITION
from metacontroller.kube import requests
from metacontroller.model.objects import NAMESPACES, CachedObject, Resource, with_metadata
from metacontroller.plan.apply.desired import cleaned
from metacontroller.plan.types import CONTROLLER_RESOURCES

_MOST_ROUNDS = 500


class Baseline:
    """Remembers every object of a cluster, and can undo whatever has happened since."""

    def __init__(self, admin: Admin) -> None:
        self._admin = admin
        # The same Events are served in two groups.
        self._resources = [each for each in admin.all_resources() if each.group != "events.k8s.io"]
        listing = admin.listing(self._resources)
        self._known = {(resource, obj.key): obj for resource in listing for obj in listing[resource]}

    def remove_controllers(self) -> None:
        """Delete every controller object. They must have stopped before `restore`, or they interfere."""
        self._remove_new(CONTROLLER_RESOURCES)

    def restore(self) -> None:
        """Delete what is new, whatever its finalizers, and put back what was changed or deleted."""
        listing = self._admin.listing(self._resources)
        self._remove_new([each for each in listing if each != NAMESPACES and self._new_in(listing, each)])
        # Last: a namespace that is removed with objects in it would hand them to the next of its name.
        self._remove_new([NAMESPACES])
        present = {(resource, obj.key): obj for resource in listing for obj in listing[resource]}
        for (resource, key), old in self._known.items():
            live = present.get((resource, key))
            if live is None:
                self._admin.send(requests.write("create", resource, key, cleaned(old.decode())))
            elif live.version != old.version and not _only_kubernetes_wrote(live):
                body = with_metadata(old.decode(), uid=live.uid, resourceVersion=live.version)
                self._admin.send(requests.write("update", resource, key, body))

    def _remove_new(self, resources: Sequence[Resource]) -> None:
        """Repeats itself, since a StatefulSet, for one, replaces its Pods and claims until it is gone."""
        for _ in range(_MOST_ROUNDS):
            listing = self._admin.listing(resources)
            workloads_first = sorted(resources, key=lambda each: each.group not in ("apps", "batch"))
            new = [(resource, obj) for resource in workloads_first for obj in self._new_in(listing, resource)]
            if not new:
                return
            for resource, obj in new:
                self._remove(resource, obj)
        resource, obj = new[0]
        raise ControlPlaneError(f"cannot remove {resource.describe(obj.key)}, which the last case has left")

    def _new_in(self, listing: Listing, resource: Resource) -> list[CachedObject]:
        unknown = [obj for obj in listing[resource] if (resource, obj.key) not in self._known]
        return [obj for obj in unknown if _managers(obj) != {"kube-apiserver"}]

    def _remove(self, resource: Resource, obj: CachedObject) -> None:
        target = objects.Target(resource, obj.key)
        objects.delete(self._admin, target)
        # The server itself removes a CRD's objects, and then its own finalizer.
        if obj.finalizers and resource.kind != DEFINITION:
            self._admin.send(requests.write("patch", *target, {"metadata": {"finalizers": None}}))
        if resource == NAMESPACES:
            # It is empty by now, and the namespace controller would take five seconds to find that out.
            emptied = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": obj.name}}
            self._admin.send(requests.write("update", *target, emptied, subresource="finalize"))


def _managers(obj: CachedObject) -> set[str]:
    return {entry.get("manager", "") for entry in obj.decode()["metadata"].get("managedFields") or ()}


def _only_kubernetes_wrote(obj: CachedObject) -> bool:
    prefixes = ("kube-", "api-priority-and-fairness", "clusterrole-aggregation")
    managers = _managers(obj)
    return bool(managers) and all(manager.startswith(prefixes) for manager in managers)
