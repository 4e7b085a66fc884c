"""Read Kubernetes objects from users' YAML and JSON, in the forms that `kubectl apply -f` takes."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from metacontroller.manifests.scalars import KubectlLoader
from metacontroller.model import names
from metacontroller.model.errors import InputError, InvalidSpec
from metacontroller.model.objects import REVISIONS, dig
from metacontroller.model.schema import nearest
from metacontroller.plan.core.controller_types import CONTROLLER_TYPES, parse_spec

SUBDOMAIN = r"[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?"
"""A regular expression for a DNS subdomain, which is what most objects' names must be."""
_SUFFIXES = (".yaml", ".yml", ".json")
_CONTROLLER_FIELDS = ("apiVersion", "kind", "metadata", "spec", "status")


@dataclass(frozen=True)
class Document:
    """One Kubernetes object from a user's file, with the name of that file."""

    source: str
    body: dict[str, Any]

    @property
    def is_controller(self) -> bool:
        """Whether the object is a CompositeController or a DecoratorController."""
        return self.body["apiVersion"] == names.API_VERSION and self.body["kind"] in CONTROLLER_TYPES


def read_objects(paths: Iterable[str]) -> list[Document]:
    """Read every object from these files, folders and `-`, in order. Controllers are validated strictly."""
    documents: list[Document] = []
    for path in paths:
        try:
            documents += _read_path(path)
        except OSError as error:
            raise InputError(f"{error.filename or path}: cannot read it: {error.strerror}") from error
    for document in documents:
        _check_controller(document)
    return documents


def _read_path(path: str) -> Iterator[Document]:
    if path == "-":
        values = _parse("standard input", sys.stdin.buffer.read())
        yield from _objects("standard input", values)
    elif Path(path).is_dir():
        for file in sorted(Path(path).iterdir()):
            if file.suffix.lower() in _SUFFIXES and file.is_file() and not file.name.startswith("."):
                values = _parse(str(file), file.read_bytes())
                yield from _objects(str(file), [value for value in values if _is_for_a_cluster(value)])
    else:
        values = _parse(path, Path(path).read_bytes())
        yield from _objects(path, values)


def _is_for_a_cluster(value: Any) -> bool:
    """Whether a value in a folder is a Kubernetes object, unlike package.json or a Kustomization."""
    if not isinstance(value, dict) or not value.keys() & {"apiVersion", "kind"}:
        return False
    return value.get("kind") != "Kustomization"


def _parse(source: str, content: bytes) -> list[Any]:
    try:
        # JSON needs its own parser, because YAML does not read the surrogate pairs with which JSON escapes an
        # emoji.
        values = (
            [json.loads(content)] if source.endswith(".json") else list(yaml.load_all(content, KubectlLoader))
        )
        # The round trip makes keys strings and unshares anchors, as kubectl's conversion does.
        return list(json.loads(json.dumps(values, allow_nan=False)))
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = ", such as a tab" if "cannot start any token" in str(error.problem) else ""
        raise InputError(f"{source}{line}: invalid YAML: {error.problem}{hint}") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{source}, line {error.lineno}: invalid JSON: {error.msg}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{source}, byte {error.start}: {error.reason}: save it as UTF-8 text") from error
    except yaml.reader.ReaderError as error:
        raise InputError(f"{source}, byte {error.position}: {error.reason}: save it as UTF-8 text") from error
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{source}: has a value that JSON cannot represent: {error}") from error


def _objects(source: str, values: list[Any], label: str = "document") -> Iterator[Document]:
    """Yield the objects among a file's values, unpacking each List."""
    for number, value in enumerate(values, 1):
        if value is None:
            continue
        where = f"{source}, {label} {number}"
        if not isinstance(value, dict):
            raise InputError(f"{where}: expected a Kubernetes object, with apiVersion and kind")
        for field in ("apiVersion", "kind"):
            if not isinstance(value.get(field), str):
                raise InputError(f"{where}: {field} is missing, and every Kubernetes object needs it")
        if isinstance(value.get("items", ""), list | None):
            yield from _objects(source, value["items"] or [], "item")
        else:
            yield Document(source, value)


def _check_controller(document: Document) -> None:
    source = document.source
    body = document.body
    kind = body["kind"]
    api_version = body["apiVersion"]
    # A controller with a misspelled apiVersion or kind would pass for some other object and be silently
    # ignored, so refuse it.
    if kind in CONTROLLER_TYPES and api_version != names.API_VERSION:
        raise InputError(f"{source}: {kind} has apiVersion {api_version}, but needs {names.API_VERSION}")
    if api_version.partition("/")[0] != names.GROUP or kind == REVISIONS.kind:
        return
    if kind not in CONTROLLER_TYPES:
        likely = nearest(kind, CONTROLLER_TYPES) or " or ".join(CONTROLLER_TYPES)
        raise InputError(f"{source}: unknown kind {kind}; did you mean {likely}?")

    name = dig(body, "metadata", "name")
    if not name or not isinstance(name, str):
        raise InputError(f"{source}: {kind}: metadata.name is missing, or is not a string")
    if not re.fullmatch(SUBDOMAIN, name):
        raise InputError(f"{source}: {kind} {name!r}: a name has only lowercase letters, digits, - and .")
    where = f"{source}: {kind} {name}"
    for field in body:
        if field not in _CONTROLLER_FIELDS:
            suggestion = nearest(field, _CONTROLLER_FIELDS)
            remedy = f"did you mean {suggestion}?" if suggestion else "should it be indented under spec?"
            raise InputError(f"{where}: unknown field {field}; {remedy}")
    if not isinstance(body.get("spec"), dict):
        raise InputError(f"{where}: spec is missing, or is not an object")
    try:
        parse_spec(kind, body["spec"], forbid_unknown=True)
    except InvalidSpec as error:
        raise InputError(f"{where}: {error}") from error
