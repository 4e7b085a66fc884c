"""Narrows `plan --parent` to the controllers that can have that parent, so that others cannot fail it."""

from collections.abc import Sequence

from metacontroller.controller.services import Services
from metacontroller.manifests.files import Document
from metacontroller.model.declared_rules import DeclaredRule, DeclaredRules
from metacontroller.model.errors import Error
from metacontroller.model.objects import Key, Resource, dig
from metacontroller.preview.stored import ControllerObject


async def concerned(
    services: Services, controllers: list[ControllerObject], parent: str, documents: Sequence[Document]
) -> list[ControllerObject]:
    """The controllers whose parent resource may have an object named `parent`.

    If there is none, all are returned, because one of them may have misspelled its resource.
    """
    matching = [
        controller for controller in controllers if await _may_have(services, controller, parent, documents)
    ]
    return matching or controllers


def key_in(resource: Resource, parent: str) -> Key | None:
    """Parse NAMESPACE/NAME or NAME into a key. Returns None if the form does not fit the resource's scope."""
    namespace, _, name = parent.rpartition("/")
    return (namespace, name) if resource.namespaced == bool(namespace) else None


async def _may_have(
    services: Services, controller: ControllerObject, parent: str, documents: Sequence[Document]
) -> bool:
    rules = DeclaredRules.of(controller.obj).parents
    try:
        for rule in rules:
            if await _holds(services, rule, parent, documents):
                return True
    except Error:
        # We cannot tell, so keep the controller. Its preview will report the error.
        return True
    return not rules


async def _holds(services: Services, rule: DeclaredRule, parent: str, documents: Sequence[Document]) -> bool:
    resource = await services.cluster.discovery.find(rule.api_version, "plural", rule.resource)
    key = key_in(resource, parent) if resource else None
    if resource is None or key is None:
        return False
    in_files = [(document.body["kind"], dig(document.body, "metadata", "name")) for document in documents]
    if (resource.kind, key[1]) in in_files:
        return True
    return await services.cluster.api.read(resource, key) is not None
