"""Reads a folder's cases: their steps, and what each step is expected to bring about."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from metacontroller.dev import manifests
from metacontroller.dev.hook import find_command
from metacontroller.install.files import Document, read_objects
from metacontroller.model import names
from metacontroller.model.errors import InputError
from metacontroller.model.objects import dig

DELETE = f"{names.PREFIX}delete"
"""The annotation with which a step deletes an object, and an expected file says that it must be gone."""
_SUFFIXES = (".yaml", ".yml")
_EXPECTED = ".expected"


class Project(NamedTuple):
    """A hook's folder."""

    folder: Path
    command: list[str | Path]
    documents: list[Document]


class Step(NamedTuple):
    """One file of objects to apply, with the objects that must exist afterwards."""

    path: Path
    documents: list[Document]
    expected_path: Path
    expected: list[Document] | None
    """None if that file is missing, or is about to be rewritten."""


class Case(NamedTuple):
    """One folder of steps."""

    project: Project
    name: str
    steps: list[Step]


def read_cases(
    folders: Sequence[Path], command: str | None, only: Collection[str], *, update: bool
) -> list[Case]:
    """The cases of these folders, or `only` those of some names. Raises InputError at the first mistake."""
    found: list[tuple[Project, Path]] = []
    for folder in folders:
        documents = manifests.read(folder)
        project = Project(folder, find_command(folder, command), documents)
        cases = [path for path in _visible(folder / "tests") if path.is_dir()]
        if not cases:
            raise InputError(
                f"{folder} has no case: put a parent in {folder / 'tests/NAME/1.yaml'}, and run with --update"
            )
        found += [(project, path) for path in cases]
    known = dict.fromkeys(path.name for _, path in found)
    for name in only:
        if name not in known:
            raise InputError(f"there is no case {name}; there are {', '.join(known)}")
    return [
        Case(project, path.name, _read_steps(path, update))
        for project, path in found
        if not only or path.name in only
    ]


def is_deletion(document: Document) -> bool:
    """Whether an object is annotated as one to delete."""
    return str(dig(document.body, "metadata", "annotations", DELETE)).lower() == "true"


def _read_steps(folder: Path, update: bool) -> list[Step]:
    files = [path for path in _visible(folder) if path.suffix.lower() in _SUFFIXES]
    expectations = {
        path.stem.removesuffix(_EXPECTED): path for path in files if path.stem.endswith(_EXPECTED)
    }
    steps: list[Step] = []
    for path in files:
        if path.stem.endswith(_EXPECTED):
            continue
        if any(step.path.stem == path.stem for step in steps):
            raise InputError(f"{path}: another step is also named {path.stem}; rename one")
        expected_path = expectations.pop(path.stem, path.with_name(f"{path.stem}{_EXPECTED}.yaml"))
        expected = _read_expected(expected_path) if expected_path.exists() and not update else None
        documents = read_objects([str(path)])
        manifests.check_names(documents)
        for document in documents:
            if not isinstance(document.body.get("status"), dict | None):
                raise InputError(f"{manifests.describe(document)}: status is not an object")
        steps.append(Step(path, documents, expected_path, expected))
    for name, path in expectations.items():
        raise InputError(f"{path} belongs to no step: add {name}.yaml, or remove it")
    if not steps:
        raise InputError(f"{folder} has no step: add 1.yaml with the objects to apply")
    return steps


def _read_expected(path: Path) -> list[Document]:
    documents = read_objects([str(path)])
    for document in documents:
        metadata = document.body.setdefault("metadata", {})
        if not isinstance(metadata, dict) or not isinstance(metadata.get("name", ""), str):
            raise InputError(f"{path}: {document.body['kind']}: metadata.name is not a string")
    return documents


def _visible(folder: Path) -> list[Path]:
    """What a folder holds, in natural order: 2 comes before 10."""
    paths = [path for path in folder.glob("*") if not path.name.startswith((".", "__"))]
    return sorted(paths, key=_natural)


def _natural(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.stem)
    return [int(part) if part.isdecimal() else part for part in parts], path.name
