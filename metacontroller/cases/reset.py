"""Takes the cluster back to how it was before the first case, which is far quicker than starting another."""

from collections.abc import Iterable

from metacontroller.dev import objects
from metacontroller.dev.admin import Admin
from metacontroller.dev.manifests import DEFINITION
from metacontroller.kube import requests
from metacontroller.model.objects import NAMESPACES, CachedObject, Key, Resource, with_metadata
from metacontroller.plan.apply.desired import cleaned
from metacontroller.plan.types import CONTROLLER_RESOURCES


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
        present = self._remove_new(self._resources)
        for (resource, key), old in self._known.items():
            live = present.get((resource, key))
            if live is None:
                self._admin.send(requests.write("create", resource, key, cleaned(old.decode())))
            elif live.version != old.version and not _only_kubernetes_wrote(live):
                body = with_metadata(old.decode(), uid=live.uid, resourceVersion=live.version)
                self._admin.send(requests.write("update", resource, key, body))

    def _remove_new(self, resources: Iterable[Resource]) -> dict[tuple[Resource, Key], CachedObject]:
        """Returns the objects that stay."""
        kept = {}
        # Namespaces last: one that is removed with objects in it would hand them to the next of its name.
        listing = self._admin.listing(resources)
        for resource in sorted(listing, key=lambda each: each == NAMESPACES):
            for obj in listing[resource]:
                if (resource, obj.key) in self._known:
                    kept[resource, obj.key] = obj
                elif _managers(obj) != {"kube-apiserver"}:
                    self._remove(resource, obj)
        return kept

    def _remove(self, resource: Resource, obj: CachedObject) -> None:
        target = objects.Target(resource, obj.key)
        objects.delete(self._admin, target)
        # The server itself removes a CRD's objects, and then its own finalizer.
        if resource.kind != DEFINITION:
            self._admin.send(requests.write("patch", *target, {"metadata": {"finalizers": None}}))
        if resource == NAMESPACES:
            # It is empty by now, and the namespace controller would take five seconds to find that out.
            emptied = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": obj.name}}
            self._admin.send(requests.write("update", *target, emptied, subresource="finalize"))


def _managers(obj: CachedObject) -> set[str]:
    return {entry.get("manager", "") for entry in obj.decode()["metadata"].get("managedFields") or ()}


def _only_kubernetes_wrote(obj: CachedObject) -> bool:
    ours = ("kube-", "api-priority-and-fairness", "clusterrole-aggregation")
    managers = _managers(obj)
    return bool(managers) and all(manager.startswith(ours) for manager in managers)
