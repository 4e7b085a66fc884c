"""A controller as a user would write it, and a stand-in for an installation of the Go metacontroller."""

from metacontroller.install import crds
from tests.rig.api import RBAC, obj

NAME_LABEL = "app.kubernetes.io/name"
CONTROLLER = """\
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  name: shop
spec:
  parentResource: {apiVersion: lab.test/v1, resource: things}
  childResources:
    - {apiVersion: apps/v1, resource: deployments}
  hooks:
    sync:
      webhook: {url: "http://shop.hooks/sync"}
"""


def role_ref(name):
    return {"apiGroup": RBAC.split("/")[0], "kind": "ClusterRole", "name": name}


def earlier_crds():
    """CRDs with our names and, like those of v4, no status fields and no columns."""
    schema = {"type": "object", "properties": {"spec": {"type": "object"}, "status": {"type": "object"}}}
    version = {"name": "v1alpha1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return [each | {"spec": each["spec"] | {"versions": [version]}} for each in crds.definitions()]


def earlier_installation(namespace, name, container, selector):
    """The names and immutable fields that an installation of v4 has."""
    probe = {"httpGet": {"path": "/healthz", "port": 8081}}
    containers = [{"name": container, "image": "localhost/earlier:v4", "livenessProbe": probe}]
    template = {
        "metadata": {"labels": selector},
        "spec": {"serviceAccountName": name, "containers": containers},
    }
    workload = {"replicas": 1, "serviceName": "", "selector": {"matchLabels": selector}, "template": template}
    subject = {"kind": "ServiceAccount", "name": name, "namespace": namespace}
    return [
        obj("ServiceAccount", name, namespace=namespace),
        obj("ClusterRole", name, rules=[{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]),
        obj("ClusterRoleBinding", name, roleRef=role_ref(name), subjects=[subject]),
        obj("StatefulSet", name, namespace=namespace, spec=workload),
    ]


def earlier_manifests(namespace="metacontroller"):
    name = "metacontroller"
    return earlier_installation(namespace, name, name, {NAME_LABEL: name})
