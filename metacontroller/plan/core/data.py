"""Identifies the objects whose deletion destroys data."""

from metacontroller.model.objects import CachedObject, Resource, dig

DATA_RESOURCES = frozenset(
    {
        "persistentvolumeclaims",
        "persistentvolumes",
        "namespaces",
        "customresourcedefinitions.apiextensions.k8s.io",
    }
)
"""The resources of which every object holds data."""
_STATEFUL_SETS = "statefulsets.apps"


def may_hold_data(resource: Resource) -> bool:
    """Whether `holds_data` can be true of an object of this kind."""
    return str(resource) in DATA_RESOURCES or str(resource) == _STATEFUL_SETS


def holds_data(resource: Resource, obj: CachedObject) -> bool:
    """Whether deleting the object destroys data, as for a StatefulSet that deletes its claims with it."""
    if str(resource) == _STATEFUL_SETS:
        policy = dig(obj.decode(), "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
        return bool(policy == "Delete")
    return str(resource) in DATA_RESOURCES
