"""Applies users' objects to the local cluster, as `kubectl apply --server-side` would."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from metacontroller.dev.admin import AdminClient, ControlPlaneError
from metacontroller.dev.folder import DEFINITION, describe
from metacontroller.kube import requests
from metacontroller.manifests.files import Document
from metacontroller.model.errors import InputError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import NAMESPACES, Key, Resource
from metacontroller.model.schema import nearest

_FIELD_MANAGER = "metacontroller-dev"


class Target(NamedTuple):
    """The resource and key that locate an object in the API."""

    resource: Resource
    key: Key

    @property
    def path(self) -> str:
        """The object's URL path."""
        return requests.path(self.resource, *self.key)


def locate(admin: AdminClient, body: Object) -> Target:
    """Find an object's resource and key. A namespaced object without a namespace goes in `default`."""
    api_version = body["apiVersion"]
    kind = body["kind"]
    served = {resource.kind: resource for resource in admin.resources(api_version)}
    if kind not in served:
        remedy = f"check apiVersion, or put its {DEFINITION} in the folder"
        if suggestion := nearest(kind, served):
            remedy = f"did you mean {suggestion}?"
        raise ControlPlaneError(f"{api_version} has no kind {kind}; {remedy}")
    resource = served[kind]
    namespace = str(body["metadata"].get("namespace") or "default") if resource.namespaced else ""
    return Target(resource, (namespace, body["metadata"].get("name", "")))


def apply(admin: AdminClient, target: Target, body: Object) -> None:
    """Create or change an object, and create its namespace if that is missing."""
    # In the real cluster the namespace may be created by something other than this folder.
    if namespace := body["metadata"].get("namespace"):
        _ensure_namespace(admin, str(namespace))
    request = requests.write("apply", *target, body, field_manager=_FIELD_MANAGER, strict=True)
    if admin.send(request) is None:
        raise ControlPlaneError(f"the API server has no {target.path}: check its name and namespace")


def delete(admin: AdminClient, target: Target) -> bool:
    """Delete an object, and leave its children to the garbage collector. Returns whether it existed."""
    request = requests.write("delete", *target, {"propagationPolicy": "Background"})
    return admin.send(request) is not None


@contextmanager
def errors_naming(document: Document) -> Iterator[None]:
    """Turn a ControlPlaneError in the block into an InputError that names this object and its file."""
    try:
        yield
    except ControlPlaneError as error:
        raise InputError(f"{describe(document)}: {error}") from error


def _ensure_namespace(admin: AdminClient, name: str) -> None:
    if admin.send(requests.get(requests.path(NAMESPACES, name=name))) is None:
        admin.send(requests.write("create", NAMESPACES, ("", name), {"metadata": {"name": name}}))
