"""Reads kubeconfig files, and picks one context's cluster and user from them as kubectl does."""

import base64
import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import yaml

from metacontroller.model.jsontext import Object

Files = dict[Path, Object]
"""The content of each file, in order of precedence."""


class Entry(NamedTuple):
    """One cluster, user or context of a kubeconfig."""

    fields: Object
    """The entry's non-empty fields. Go treats an empty field as absent, so we do too."""
    folder: Path
    """The folder of the kubeconfig file. Paths in the entry are relative to it."""

    def pem(self, field: str) -> bytes | None:
        """Read a certificate or a key, which is either inline or in a separate file."""
        if inline := self.fields.get(f"{field}-data"):
            return base64.b64decode(inline)
        if field in self.fields:
            file: Path = self.folder / self.fields[field]
            return file.read_bytes()
        return None


class Context(NamedTuple):
    """The entries that one context names."""

    cluster: Entry
    user: Entry
    namespace: str | None


def read(paths: Iterable[Path]) -> Files:
    """Read the kubeconfig files, skipping any that are missing or empty."""
    contents = {path: _parse(path) for path in paths if path.exists()}
    return {path: content for path, content in contents.items() if content}


def choose(files: Files, name: str | None) -> Context:
    """Find the named context, or else the current one. If several files define a name, the first wins."""
    if not files:
        raise ValueError("it is missing or empty; pass --kubeconfig or set KUBECONFIG")
    current = (content.get("current-context") for content in files.values())
    name = name or next(filter(None, current), None)
    if not name:
        raise ValueError("it has no current-context; pass --context")
    context = _entry(files, "context", name)
    cluster = _entry(files, "cluster", context.fields["cluster"])
    user = Entry({}, context.folder)
    if "user" in context.fields:
        user = _entry(files, "user", context.fields["user"])
    return Context(cluster, user, context.fields.get("namespace"))


def _parse(path: Path) -> Object | None:
    try:
        # Try JSON first, because it may be indented with tabs, which the YAML parser refuses.
        content = json.loads(path.read_bytes())
    except ValueError:
        # Pass a stream, so that the parser's errors do not quote a line that might hold a token.
        with path.open("rb") as stream:
            content = next(filter(None, yaml.safe_load_all(stream)), None)
    if content is not None and not isinstance(content, dict):
        raise ValueError(f"{path} is not a kubeconfig, which is a mapping with clusters, users and contexts")
    return content


def _entry(files: Files, kind: str, name: str) -> Entry:
    others = []
    for path, content in files.items():
        for entry in content.get(f"{kind}s") or ():
            if entry["name"] == name:
                fields = entry.get(kind) or {}
                given = {field: value for field, value in fields.items() if value}
                return Entry(given, path.absolute().parent)
            others.append(entry["name"])
    raise ValueError(f"it has no {kind} {name!r}, only {others}")
