"""A small OpenAPI document, written as the server writes them."""

import json

from metacontroller.plan.fields.schema import Document
from tests.builders import STATEFUL_SETS


def keyed(*keys, item=None):
    return {"items": item or {}, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys}


CONTAINER = {"allOf": [{"$ref": "#/components/schemas/Container"}], "description": "One of a Pod's."}
FIELDS = {
    "options": {"additionalProperties": {"type": "string"}},
    "hosts": {"items": {"type": "string"}, "x-kubernetes-list-type": "set"},
    "routes": keyed("id", "way", item={"properties": {"way": {"default": "in"}}}),
    "containers": keyed("name", item=CONTAINER),
    "initContainers": keyed("name", item=CONTAINER),
    "steps": {"items": {}, "x-kubernetes-list-type": "atomic"},
}
DEFINITIONS = {
    "Container": {"properties": {"env": keyed("name")}},
    "StatefulSet": {
        "properties": FIELDS | {"spec": {"properties": FIELDS}},
        "x-kubernetes-group-version-kind": [{"group": "apps", "version": "v1", "kind": "StatefulSet"}],
    },
}
SCHEMA = Document(json.dumps({"components": {"schemas": DEFINITIONS}}).encode()).schema_of(STATEFUL_SETS)
