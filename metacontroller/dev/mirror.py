"""Keeps the local cluster in step with a folder's objects, touching only those that changed on disk."""

import time
from collections.abc import Callable
from urllib.parse import quote

from metacontroller.dev.control_plane import ControlPlane, ControlPlaneError, api_path
from metacontroller.dev.manifests import DEFINITION, describe, title
from metacontroller.dev.redirect import redirected
from metacontroller.install import crds
from metacontroller.install.files import Document
from metacontroller.model import names
from metacontroller.model.errors import InputError
from metacontroller.model.jsontext import Object
from metacontroller.model.schema import nearest

_APPLY = "?fieldManager=metacontroller-dev&force=true&fieldValidation=Strict"


class Mirror:
    def __init__(self, plane: ControlPlane, hook_port: int, say: Callable[[str], None]) -> None:
        self._plane, self._hook_port, self._say = plane, hook_port, say
        self._applied: dict[str, Document] = {}

    def install_definitions(self) -> None:
        for definition in crds.definitions():
            self._apply(self._path(definition), definition)
        self._plane.wait_for_definitions()

    def update(self, documents: list[Document]) -> None:
        """Apply what is new or changed, and delete what has left the folder."""
        definitions = [document for document in documents if document.body["kind"] == DEFINITION]
        before = set(self._applied)
        wanted = {self._mirror(document) for document in definitions}
        self._plane.wait_for_definitions()
        if "kube-controller-manager" not in self._plane.processes:
            self._plane.start_controllers()
        elif wanted - before:
            # A new garbage collector knows the new kinds at once.
            self._plane.kill("kube-controller-manager")
            self._plane.start_controllers()

        # Controllers go last, so that they find the objects that they are to adopt.
        others = [document for document in documents if document.body["kind"] != DEFINITION]
        wanted |= {self._mirror(each) for each in sorted(others, key=lambda each: each.is_controller)}
        for path in [path for path in reversed(self._applied) if path not in wanted]:
            # A Namespace stays, since it would take the objects still in it along.
            if (document := self._applied.pop(path)).body["kind"] != "Namespace":
                self._plane.request("DELETE", path, {"propagationPolicy": "Background"})
                self._say(f"deleted {title(document)}")

    def resync(self) -> None:
        stamp = {"metadata": {"annotations": {names.RESYNC_AT: str(time.time())}}}
        for path, document in self._applied.items():
            if document.is_controller:
                self._plane.request("PATCH", path, stamp, "merge-patch+json")

    def _mirror(self, document: Document) -> str:
        try:
            path = self._path(document.body)
            previous = self._applied.get(path)
            if previous is None or previous.body != document.body:
                body = redirected(document.body, self._hook_port) if document.is_controller else document.body
                self._apply(path, body)
                self._applied[path] = document
                self._say(f"applied {title(document)}")
        except ControlPlaneError as error:
            raise InputError(f"{describe(document)}: {error}") from error
        return path

    def _apply(self, path: str, body: Object) -> None:
        # The real cluster may have got the namespace from somewhere other than this folder.
        if namespace := body["metadata"].get("namespace"):
            self._ensure_namespace(str(namespace))
        if self._plane.request("PATCH", path + _APPLY, body, "apply-patch+yaml") is None:
            raise ControlPlaneError(f"the API server has no {path}: check its name and namespace")

    def _ensure_namespace(self, name: str) -> None:
        if self._plane.request("GET", f"/api/v1/namespaces/{quote(name, safe='')}") is None:
            self._plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})

    def _path(self, body: Object) -> str:
        api_version, kind, metadata = body["apiVersion"], body["kind"], body["metadata"]
        served = {resource["kind"]: resource for resource in self._plane.resources(api_version)}
        if kind not in served:
            meant = nearest(kind, served)
            remedy = (
                f"did you mean {meant}?"
                if meant
                else f"check apiVersion, or put its {DEFINITION} in the folder"
            )
            raise ControlPlaneError(f"{api_version} has no kind {kind}; {remedy}")
        namespace = quote(str(metadata.get("namespace") or "default"), safe="")
        scope = f"/namespaces/{namespace}" if served[kind]["namespaced"] else ""
        return f"{api_path(api_version)}{scope}/{served[kind]['name']}/{quote(metadata['name'], safe='')}"
