"""What RBAC must know about a resource, found without a cluster: its scope, and whether it has /status."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig


class ResourceInfo(NamedTuple):
    """The two facts about a resource that decide which RBAC rules it needs."""

    namespaced: bool
    has_status: bool


# A test compares this with the API server's discovery.
_BUILT_IN = {
    ResourceInfo(namespaced=True, has_status=True): {
        "": "persistentvolumeclaims pods replicationcontrollers resourcequotas services",
        "apps": "daemonsets deployments replicasets statefulsets",
        "autoscaling": "horizontalpodautoscalers",
        "batch": "cronjobs jobs",
        "metacontroller.k8s.io": "controllerrevisions",
        "networking.k8s.io": "ingresses",
        "policy": "poddisruptionbudgets",
        "resource.k8s.io": "resourceclaims",
    },
    ResourceInfo(namespaced=True, has_status=False): {
        "": "configmaps endpoints events limitranges podtemplates secrets serviceaccounts",
        "apps": "controllerrevisions",
        "coordination.k8s.io": "leases",
        "discovery.k8s.io": "endpointslices",
        "events.k8s.io": "events",
        "networking.k8s.io": "networkpolicies",
        "rbac.authorization.k8s.io": "rolebindings roles",
        "resource.k8s.io": "resourceclaimtemplates",
        "storage.k8s.io": "csistoragecapacities",
    },
    ResourceInfo(namespaced=False, has_status=True): {
        "": "namespaces nodes persistentvolumes",
        "admissionregistration.k8s.io": "validatingadmissionpolicies",
        "apiextensions.k8s.io": "customresourcedefinitions",
        "apiregistration.k8s.io": "apiservices",
        "certificates.k8s.io": "certificatesigningrequests",
        "flowcontrol.apiserver.k8s.io": "flowschemas prioritylevelconfigurations",
        "metacontroller.k8s.io": "compositecontrollers decoratorcontrollers",
        "networking.k8s.io": "servicecidrs",
        "storage.k8s.io": "volumeattachments",
    },
    ResourceInfo(namespaced=False, has_status=False): {
        "admissionregistration.k8s.io": "mutatingwebhookconfigurations validatingadmissionpolicybindings"
        " validatingwebhookconfigurations",
        "networking.k8s.io": "ingressclasses ipaddresses",
        "node.k8s.io": "runtimeclasses",
        "rbac.authorization.k8s.io": "clusterrolebindings clusterroles",
        "resource.k8s.io": "deviceclasses resourceslices",
        "scheduling.k8s.io": "priorityclasses",
        "storage.k8s.io": "csidrivers csinodes storageclasses volumeattributesclasses",
    },
}
BUILT_IN: Mapping[tuple[str, str], ResourceInfo] = {
    (group, plural): info
    for info, groups in _BUILT_IN.items()
    for group, plurals in groups.items()
    for plural in plurals.split()
}
"""By group and plural."""


def defined_resources(objects: Iterable[Object]) -> dict[tuple[str, str], ResourceInfo]:
    """What the CRDs among these objects define, by apiVersion and plural."""
    found = {}
    for obj in objects:
        spec = obj.get("spec")
        versions = dig(spec, "versions")
        if obj["kind"] != "CustomResourceDefinition" or not isinstance(versions, list):
            continue
        plural = str(dig(spec, "names", "plural"))
        namespaced = dig(spec, "scope") != "Cluster"
        for version in versions:
            api_version = f"{dig(spec, 'group')}/{dig(version, 'name')}"
            has_status = dig(version, "subresources", "status") is not None
            found[api_version, plural] = ResourceInfo(namespaced, has_status)
    return found
