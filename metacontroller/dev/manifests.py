"""Reads the YAML of a hook's folder, and catches the mistakes that the API server would word badly."""

from pathlib import Path
from typing import Any

from metacontroller.install.files import Document, read_objects
from metacontroller.model.errors import InputError
from metacontroller.model.objects import dig
from metacontroller.model.schema import nearest

DEFINITION = "CustomResourceDefinition"
_ENVELOPE = ("apiVersion", "kind", "metadata")


def read(folder: Path) -> list[Document]:
    documents = read_objects([str(folder)])
    if not any(document.is_controller for document in documents):
        raise InputError(
            f"{folder} has no CompositeController or DecoratorController: add one in a .yaml file"
        )
    schemas = _schemas(documents)
    for document in documents:
        body = document.body
        name = dig(body, "metadata", "name")
        if not name or not isinstance(name, str):
            raise InputError(
                f"{document.source}: {body['kind']}: metadata.name is missing, or is not a string"
            )
        fields = {key: value for key, value in body.items() if key not in _ENVELOPE}
        if mistake := _unknown_field(fields, schemas.get((body["apiVersion"], body["kind"])), ""):
            raise InputError(f"{describe(document)}: {mistake}")
    return documents


def describe(document: Document) -> str:
    return f"{document.source}: {title(document)}"


def title(document: Document) -> str:
    return f"{document.body['kind']} {document.body['metadata']['name']}"


def _schemas(documents: list[Document]) -> dict[tuple[str, str], Any]:
    """The folder's own kinds. A malformed CRD is left for the API server to refuse."""
    found = {}
    for document in documents:
        spec = document.body.get("spec")
        if document.body["kind"] == DEFINITION and isinstance(versions := dig(spec, "versions"), list):
            for version in versions:
                key = f"{dig(spec, 'group')}/{dig(version, 'name')}", str(dig(spec, "names", "kind"))
                found[key] = dig(version, "schema", "openAPIV3Schema")
    return found


def _unknown_field(value: Any, schema: Any, path: str) -> str | None:
    if isinstance(value, list):
        mistakes = (
            _unknown_field(item, dig(schema, "items"), f"{path}[{n}]") for n, item in enumerate(value)
        )
        return next(filter(None, mistakes), None)
    known = dig(schema, "properties")
    if not isinstance(value, dict) or not isinstance(known, dict):
        return None
    is_open = schema.get("x-kubernetes-preserve-unknown-fields") or schema.get(
        "x-kubernetes-embedded-resource"
    )
    for key, inner in value.items():
        field = f"{path}.{key}".removeprefix(".")
        if key not in known and not is_open:
            meant = nearest(key, known)
            return f"unknown field {field}; " + (
                f"did you mean {meant}?" if meant else f"add it to the {DEFINITION}"
            )
        if mistake := _unknown_field(inner, known.get(key), field):
            return mistake
    return None
