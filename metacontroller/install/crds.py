"""Our CustomResourceDefinitions, generated from the models."""

from pydantic import BaseModel

from metacontroller.model import names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import REVISIONS, Resource
from metacontroller.model.status import ControllerRevision, ControllerStatus
from metacontroller.model.webhooks import STORED_DEFAULT
from metacontroller.plan.core.controller_types import CONTROLLER_TYPES

_AGE = {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}
_COLUMNS: list[Object] = [
    {"name": "Ready", "type": "string", "jsonPath": '.status.conditions[?(@.type=="Ready")].status'},
    {"name": "Parents", "type": "integer", "jsonPath": ".status.parents"},
    {"name": "Failing", "type": "integer", "jsonPath": ".status.failing"},
    {"name": "Seen", "type": "date", "jsonPath": ".status.lastSeen"},
    {
        "name": "Reason",
        "type": "string",
        "jsonPath": '.status.conditions[?(@.type=="Ready")].reason',
        "priority": 1,
    },
    _AGE,
]


def definitions() -> list[Object]:
    """Build the CRDs of each controller type, and of ControllerRevision."""
    controller_crds = []
    for controller_type in CONTROLLER_TYPES.values():
        spec = controller_type.SPEC
        properties = {"spec": schema(spec), "status": schema(ControllerStatus)}
        root = {
            "description": properties["spec"]["description"],
            "required": ["spec"],
            "properties": properties,
        }
        controller_crds.append(
            _definition(spec.RESOURCE, short_names=spec.SHORT_NAMES, root=root, columns=_COLUMNS)
        )
    return [
        *controller_crds,
        _definition(REVISIONS, short_names=(), root=schema(ControllerRevision), columns=[_AGE]),
    ]


def _definition(
    resource: Resource, short_names: tuple[str, ...], root: Object, columns: list[Object]
) -> Object:
    envelope = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}
    root = {**root, "type": "object", "properties": envelope | root["properties"]}
    _group, _, version_name = resource.api_version.partition("/")
    version = {
        "name": version_name,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [dict(column) for column in columns],
        "schema": {"openAPIV3Schema": root},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": str(resource),
            "annotations": {"api-approved.kubernetes.io": "unapproved, request not yet submitted"},
        },
        "spec": {
            "group": names.GROUP,
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "names": {
                "kind": resource.kind,
                "listKind": f"{resource.kind}List",
                "plural": resource.plural,
                "singular": resource.kind.lower(),
                **({"shortNames": list(short_names)} if short_names else {}),
            },
            "versions": [version],
        },
    }


def schema(model: type[BaseModel]) -> Object:
    """Build a model's structural schema, which has no references and no unions.

    A default goes into the field's description, so that the API server does not write it into stored objects.
    Only a field marked STORED_DEFAULT keeps a real default.
    """
    generated = model.model_json_schema()
    known = generated.pop("$defs", {})
    return _structural(generated, known)


def _structural(node: Object, known: Object) -> Object:
    node = dict(node)
    if "anyOf" in node:
        alternatives = node.pop("anyOf")
        not_null = next(option for option in alternatives if option != {"type": "null"})
        node = not_null | node
    if "$ref" in node:
        name = node.pop("$ref").removeprefix("#/$defs/")
        node = known[name] | node
    node.pop("title", None)
    default = node.pop("default", None)
    if node.pop(STORED_DEFAULT, False):
        node["default"] = default
    elif default and isinstance(default, str | int):
        node["description"] += f" The default is {default}."
    if "exclusiveMinimum" in node:
        node |= {"minimum": node["exclusiveMinimum"], "exclusiveMinimum": True}
    if node.get("additionalProperties") is True:
        node["x-kubernetes-preserve-unknown-fields"] = node.pop("additionalProperties")
    if "items" in node:
        node["items"] = _structural(node["items"], known)
    if "properties" in node:
        node["properties"] = {name: _structural(field, known) for name, field in node["properties"].items()}
    return node
