"""Reads the YAML of a hook's folder, and catches mistakes for which the API server's error is unclear."""

from pathlib import Path
from typing import Any

from metacontroller.manifests.files import Document, read_objects
from metacontroller.model.errors import InputError
from metacontroller.model.objects import dig
from metacontroller.model.schema import nearest

DEFINITION = "CustomResourceDefinition"
_ENVELOPE = ("apiVersion", "kind", "metadata")
_OPEN_MARKS = ("x-kubernetes-preserve-unknown-fields", "x-kubernetes-embedded-resource")


def read_folder(folder: Path) -> list[Document]:
    """Read the objects of a hook's folder. The first mistake raises an InputError that names the file."""
    documents = read_objects([str(folder)])
    if not any(document.is_controller for document in documents):
        raise InputError(
            f"{folder} has no CompositeController or DecoratorController: add one in a .yaml file"
        )
    check_names(documents)
    schemas = _schemas(documents)
    for document in documents:
        body = document.body
        fields = {key: value for key, value in body.items() if key not in _ENVELOPE}
        schema = schemas.get((body["apiVersion"], body["kind"]))
        if mistake := _unknown_field(fields, schema, ""):
            raise InputError(f"{describe(document)}: {mistake}")
    return documents


def check_names(documents: list[Document]) -> None:
    """Raise InputError for an object that has no name, or whose labels or annotations are not a map."""
    for document in documents:
        name = dig(document.body, "metadata", "name")
        if not name or not isinstance(name, str):
            kind = document.body["kind"]
            raise InputError(f"{document.source}: {kind}: metadata.name is missing, or is not a string")
        for field in ("labels", "annotations"):
            if not isinstance(document.body["metadata"].get(field), dict | None):
                raise InputError(f"{describe(document)}: metadata.{field} is not a map of names to values")


def describe(document: Document) -> str:
    """Name an object and its file, for errors: `example.yaml: Website hello`."""
    return f"{document.source}: {title(document)}"


def title(document: Document) -> str:
    """Name an object by kind and name: `Website hello`."""
    return f"{document.body['kind']} {document.body['metadata'].get('name', '')}".rstrip()


def _schemas(documents: list[Document]) -> dict[tuple[str, str], Any]:
    """Return the schemas of the folder's CRDs, by apiVersion and kind.

    A malformed CRD is skipped, and left for the API server to refuse.
    """
    schemas = {}
    for document in documents:
        spec = document.body.get("spec")
        versions = dig(spec, "versions")
        if document.body["kind"] != DEFINITION or not isinstance(versions, list):
            continue
        kind = str(dig(spec, "names", "kind"))
        for version in versions:
            api_version = f"{dig(spec, 'group')}/{dig(version, 'name')}"
            schemas[api_version, kind] = dig(version, "schema", "openAPIV3Schema")
    return schemas


def _unknown_field(value: Any, schema: Any, path: str) -> str | None:
    """Describe the first field that the schema would prune. Returns None if there is none."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            if mistake := _unknown_field(item, dig(schema, "items"), f"{path}[{index}]"):
                return mistake
        return None
    known = dig(schema, "properties")
    if not isinstance(value, dict) or not isinstance(known, dict):
        return None
    is_open = any(schema.get(mark) for mark in _OPEN_MARKS)
    for key, inner in value.items():
        field = f"{path}.{key}".removeprefix(".")
        if key not in known and not is_open:
            suggestion = nearest(key, known)
            remedy = f"did you mean {suggestion}?" if suggestion else f"add it to the {DEFINITION}"
            return f"unknown field {field}; {remedy}"
        if mistake := _unknown_field(inner, known.get(key), field):
            return mistake
    return None
