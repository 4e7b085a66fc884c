"""JSON Schemas of every hook request and reply, for editors and code generators."""

from typing import Annotated, Any

from pydantic import ConfigDict, WithJsonSchema

from metacontroller.model.jsontext import Object
from metacontroller.model.schema import Model
from metacontroller.protocol.replies import CompositeReply, CustomizeReply, DecoratorReply

Observed = Annotated[
    dict[str, Any],
    WithJsonSchema(
        {
            "type": "object",
            "required": ["apiVersion", "kind", "metadata"],
            "properties": {
                "apiVersion": {"type": "string"},
                "kind": {"type": "string"},
                "metadata": {"type": "object", "required": ["name"]},
            },
        }
    ),
]
Groups = dict[str, dict[str, Observed]]


class _Request(Model):
    model_config = ConfigDict(extra="forbid")

    controller: Observed
    """The controller object, as it was when the controller started."""


class _SyncRequest(_Request):
    related: Groups
    """The related objects, by Kind.apiVersion and then by name or namespace/name."""
    finalizing: bool
    """Whether this is a call to the finalize hook."""


class CompositeRequest(_SyncRequest):
    """The request to a CompositeController's sync or finalize hook."""

    parent: Observed
    """The parent."""
    children: Groups
    """The parent's children, by Kind.apiVersion and then by name or namespace/name."""


class DecoratorRequest(_SyncRequest):
    """The request to a DecoratorController's sync or finalize hook."""

    object: Observed
    """The object to decorate."""
    attachments: Groups
    """The object's attachments, by Kind.apiVersion and then by name or namespace/name."""


class CustomizeRequest(_Request):
    """The request to a customize hook."""

    parent: Observed
    """The parent, for either kind of controller."""


_MODELS: dict[str, type[Model]] = {
    "composite-request": CompositeRequest,
    "composite-reply": CompositeReply,
    "decorator-request": DecoratorRequest,
    "decorator-reply": DecoratorReply,
    "customize-request": CustomizeRequest,
    "customize-reply": CustomizeReply,
}


def schemas() -> dict[str, Object]:
    """The JSON Schema of each request and reply, by the name of its file."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {name: dialect | model.model_json_schema() for name, model in _MODELS.items()}
