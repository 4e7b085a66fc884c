"""Builds the values that the tests without a cluster work on."""

from metacontroller.model import jsontext, objects
from metacontroller.model.objects import CONFIG_MAPS, Resource
from metacontroller.model.rules import ChildResource
from metacontroller.plan.core import desired
from metacontroller.plan.core.owner import ChildSelector, Owner

PREFIX = "metacontroller.k8s.io/"
LAST_APPLIED = f"{PREFIX}last-applied-configuration"
OUTSIDE_FINALIZER = "metacontroller.io/outside-sites"
TERMINATING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}

SITES = Resource("example.com/v1", "sites", "Site", True, True)
CLAIMS = Resource("v1", "persistentvolumeclaims", "PersistentVolumeClaim", True, True)
VOLUMES = Resource("v1", "persistentvolumes", "PersistentVolume", False, True)
CRDS = Resource("apiextensions.k8s.io/v1", "customresourcedefinitions", "CustomResourceDefinition", False)
STATEFUL_SETS = Resource("apps/v1", "statefulsets", "StatefulSet", True, True)
NAMESPACE_LABELS = {"shop": {}, "open": {"shared": "yes"}, "closed": {"shared": "no"}}


def body(resource=CONFIG_MAPS, name="a", meta=None, **fields):
    """An object as a hook would return it."""
    place = {"name": name, "namespace": "shop"} if resource.namespaced else {"name": name}
    head = {"apiVersion": resource.api_version, "kind": resource.kind}
    return {**head, "metadata": place | (meta or {}), **fields}


def stored(value, resource=CONFIG_MAPS):
    """The cache's entry for an object that the server has accepted."""
    given = {"uid": f"uid-{value['metadata']['name']}", "resourceVersion": "1"}
    return objects.parse(resource, jsontext.encode({**value, "metadata": given | value["metadata"]}))


def cached_object(resource=CONFIG_MAPS, name="a", meta=None, **fields):
    return stored(body(resource, name, meta, **fields), resource)


def owned(**changes):
    """The metadata of a child of the parent that `owner` makes."""
    owner = {"apiVersion": "example.com/v1", "kind": "Site", "name": "web", "uid": "uid-web"}
    return {"ownerReferences": [owner | {"controller": True, "blockOwnerDeletion": True} | changes]}


def tracked(uid="uid-web", address="Site.example.com/shop/web"):
    return {"labels": {f"{PREFIX}parent-uid": uid}, "annotations": {f"{PREFIX}parent": address}}


def owner(meta=None, child_selector=None, server_side=False, **fields):
    parent = cached_object(SITES, "web", meta, **fields)
    return Owner(
        SITES,
        parent,
        child_selector or ChildSelector(),
        OUTSIDE_FINALIZER,
        NAMESPACE_LABELS.get,
        server_side,
        "metacontroller",
    )


def rule(resource=CONFIG_MAPS, strategy=None, **fields):
    kind = {"apiVersion": resource.api_version, "resource": resource.plural}
    return ChildResource.model_validate({**kind, "updateStrategy": strategy or {}, **fields})


def wanted(resource=CONFIG_MAPS, name="a", meta=None, **fields):
    return desired.prepare(owner(), resource, rule(resource), body(resource, name, meta, **fields))


def nested(levels):
    return b"[" * levels + b"]" * levels
