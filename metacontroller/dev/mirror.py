"""Keeps the local cluster in step with a folder's objects, touching only those that changed on disk."""

from collections.abc import Callable
from typing import NamedTuple

from metacontroller.dev.admin import ControlPlaneError
from metacontroller.dev.control_plane import ControlPlane
from metacontroller.dev.manifests import DEFINITION, describe, title
from metacontroller.dev.redirect import redirected
from metacontroller.install import crds
from metacontroller.install.files import Document
from metacontroller.kube import requests
from metacontroller.model import names
from metacontroller.model.errors import InputError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import NAMESPACES, Key, Resource
from metacontroller.model.schema import nearest

_FIELD_MANAGER = "metacontroller-dev"
_CONTROLLER_MANAGER = "kube-controller-manager"


class _Target(NamedTuple):
    resource: Resource
    key: Key


class Mirror:
    """Applies a folder's objects, with every hook pointed at `hook_port`, and tells `say` what it does."""

    def __init__(self, plane: ControlPlane, hook_port: int, say: Callable[[str], None]) -> None:
        self._plane = plane
        self._admin = plane.admin
        self._hook_port = hook_port
        self._say = say
        self._applied: dict[str, tuple[_Target, Document]] = {}
        """By the object's path, which stays the same when its CRD changes."""

    def install_definitions(self) -> None:
        """Install our own CRDs."""
        for definition in crds.definitions():
            self._apply(self._target(definition), definition)
        self._plane.wait_for_definitions()

    def update(self, documents: list[Document]) -> None:
        """Apply what is new or changed, and delete what has left the folder."""
        before = set(self._applied)
        definitions = [document for document in documents if document.body["kind"] == DEFINITION]
        wanted = {self._mirror(document) for document in definitions}
        self._plane.wait_for_definitions()
        if _CONTROLLER_MANAGER not in self._plane.processes:
            self._plane.start_controllers()
        elif wanted - before:
            # A new garbage collector knows the new kinds at once.
            self._plane.kill(_CONTROLLER_MANAGER)
            self._plane.start_controllers()

        others = [document for document in documents if document.body["kind"] != DEFINITION]
        # Controllers go last, so that they find the objects that they are to adopt.
        others.sort(key=lambda document: document.is_controller)
        wanted |= {self._mirror(document) for document in others}
        for path in reversed(list(self._applied)):
            if path not in wanted:
                self._delete(path)

    def resync(self) -> None:
        """Have every controller sync all of its parents."""
        stamp = {"metadata": {"annotations": {names.RESYNC_AT: str(self._plane.clock.unix_time())}}}
        for target, document in self._applied.values():
            if document.is_controller:
                self._admin.send(requests.write("patch", target.resource, target.key, stamp))

    def _mirror(self, document: Document) -> str:
        try:
            target = self._target(document.body)
            path = requests.path(target.resource, *target.key)
            _, previous = self._applied.get(path, (None, None))
            if previous is None or previous.body != document.body:
                body = redirected(document.body, self._hook_port) if document.is_controller else document.body
                self._apply(target, body)
                self._applied[path] = target, document
                self._say(f"applied {title(document)}")
        except ControlPlaneError as error:
            raise InputError(f"{describe(document)}: {error}") from error
        return path

    def _apply(self, target: _Target, body: Object) -> None:
        # The real cluster may have got the namespace from somewhere other than this folder.
        if namespace := body["metadata"].get("namespace"):
            self._ensure_namespace(str(namespace))
        resource, key = target
        request = requests.write("apply", resource, key, body, field_manager=_FIELD_MANAGER, strict=True)
        if self._admin.send(request) is None:
            path = requests.path(resource, *key)
            raise ControlPlaneError(f"the API server has no {path}: check its name and namespace")

    def _delete(self, path: str) -> None:
        target, document = self._applied.pop(path)
        # A Namespace stays, since it would take the objects still in it along.
        if target.resource.kind != NAMESPACES.kind:
            options = {"propagationPolicy": "Background"}
            self._admin.send(requests.write("delete", target.resource, target.key, options))
            self._say(f"deleted {title(document)}")

    def _ensure_namespace(self, name: str) -> None:
        if self._admin.send(requests.get(requests.path(NAMESPACES, name=name))) is None:
            self._admin.send(requests.write("create", NAMESPACES, ("", name), {"metadata": {"name": name}}))

    def _target(self, body: Object) -> _Target:
        api_version = body["apiVersion"]
        kind = body["kind"]
        served = {resource.kind: resource for resource in self._admin.resources(api_version)}
        if kind not in served:
            remedy = f"check apiVersion, or put its {DEFINITION} in the folder"
            if meant := nearest(kind, served):
                remedy = f"did you mean {meant}?"
            raise ControlPlaneError(f"{api_version} has no kind {kind}; {remedy}")
        namespace = str(body["metadata"].get("namespace") or "default")
        return _Target(served[kind], (namespace, body["metadata"]["name"]))
