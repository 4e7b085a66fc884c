"""Keeps the local cluster in step with a folder's objects, touching only those that changed on disk."""

from collections.abc import Callable

from metacontroller.dev import objects
from metacontroller.dev.control_plane import ControlPlane
from metacontroller.dev.manifests import DEFINITION, title
from metacontroller.dev.redirect import redirected
from metacontroller.install.files import Document
from metacontroller.kube import requests
from metacontroller.model import names
from metacontroller.model.objects import NAMESPACES

_CONTROLLER_MANAGER = "kube-controller-manager"


class Mirror:
    """Applies a folder's objects, with every hook pointed at `hook_port`, and tells `say` what it does."""

    def __init__(self, plane: ControlPlane, hook_port: int, say: Callable[[str], None]) -> None:
        self._plane = plane
        self._admin = plane.admin
        self._hook_port = hook_port
        self._say = say
        self._applied: dict[str, tuple[objects.Target, Document]] = {}
        """By the object's path, which stays the same when its CRD changes."""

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
        with objects.blaming(document):
            target = objects.locate(self._admin, document.body)
            _, previous = self._applied.get(target.path, (None, None))
            if previous is None or previous.body != document.body:
                body = redirected(document.body, self._hook_port) if document.is_controller else document.body
                objects.apply(self._admin, target, body)
                self._applied[target.path] = target, document
                self._say(f"applied {title(document)}")
        return target.path

    def _delete(self, path: str) -> None:
        target, document = self._applied.pop(path)
        # A Namespace stays, since it would take the objects still in it along.
        if target.resource.kind != NAMESPACES.kind:
            objects.delete(self._admin, target)
            self._say(f"deleted {title(document)}")
