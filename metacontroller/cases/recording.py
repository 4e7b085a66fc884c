"""Makes an expected file out of the cluster's objects, without what is secret or differs between runs."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from metacontroller.cases import family
from metacontroller.cases.matching import ANY, narrowed
from metacontroller.dev.admin import Listing
from metacontroller.model import jsontext, names, secrets
from metacontroller.model.errors import Error
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig
from metacontroller.plan import paths
from metacontroller.plan.apply import managed_fields
from metacontroller.plan.apply.applied import last_applied

_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_UNICODE_LINE_BREAK = re.compile(r"[\x85\u2028\u2029]")
_BOOKKEEPING = (
    ("metadata", "ownerReferences"),
    ("metadata", "labels", names.CONTROLLER_UID),
    ("metadata", "annotations", names.DECORATOR),
)
_FIRST_FIELDS = ("apiVersion", "kind", "metadata")


class Unrepeatable(Error):
    """Two runs of a case have ended with different objects."""


class _Dumper(yaml.SafeDumper):
    """Writes a text of several lines as a block, so that a diff shows the line that differs."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        if _UNICODE_LINE_BREAK.search(value):
            # Only an escape keeps these as they are.
            style = '"'
        elif "\n" in value:
            style = "|"
        return super().represent_scalar(tag, value, style)


def record(listing: Listing, scrubber: secrets.Scrubber) -> list[Object]:
    """What the hooks have brought about: each parent's status, the children, and patches to other objects."""
    found = family.find(listing)
    children = found.children | found.retained
    recorded: dict[str, Object] = {}
    for resource in sorted(listing, key=lambda each: (each.kind, each.api_version)):
        for obj in listing[resource]:
            live = obj.decode()
            parts = list(_patched_fields(live))
            if obj.uid in children:
                parts.append(_returned_fields(live))
            if obj.uid in found.parents:
                parts.append(_parent_fields(live, resource.built_in))
            if parts:
                recorded.setdefault(obj.uid, _entry(live, parts, scrubber))
    return [recorded[uid] for uid in sorted(recorded, key=lambda uid: uid not in found.parents)]


def common(first: list[Object], second: list[Object]) -> list[Object]:
    """What the records of two runs agree on. That leaves out UIDs, addresses and whatever else is random."""
    named = {_identity(entry): entry for entry in second}
    renamed = [entry for entry in first if _identity(entry) not in named]
    result = [_agreed(entry, named.pop(_identity(entry))) for entry in first if entry not in renamed]
    others = sorted(named.values(), key=_without_name)
    renamed.sort(key=_without_name)
    if [entry["kind"] for entry in renamed] != [entry["kind"] for entry in others]:
        odd = ", ".join(f"{entry['kind']} {entry['metadata']['name']}" for entry in (*renamed, *others))
        raise Unrepeatable(f"only one of two runs ended with {odd}; make the hook's reply repeatable")
    return result + [_agreed(*pair) for pair in zip(renamed, others, strict=True)]


def as_yaml(entries: list[Object]) -> str:
    """Objects as the text of a YAML file."""
    # Through JSON, so that no value is shared and YAML writes no aliases.
    unshared = jsontext.decode(jsontext.encode(entries))
    return yaml.dump_all(unshared, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**31)


def timeless(body: Object) -> Object:
    """An object without the times and observed generations in its metadata and status. Others are data."""
    return body | {field: _without_times(body[field]) for field in ("metadata", "status") if field in body}


def scrubbed(value: Any, scrubber: secrets.Scrubber) -> Any:
    """A JSON value without the text of Secrets. Once YAML has indented their lines, they cannot be found."""
    if isinstance(value, dict):
        return {name: scrubbed(item, scrubber) for name, item in value.items()}
    if isinstance(value, list):
        return [scrubbed(item, scrubber) for item in value]
    return scrubber.scrub(value) if isinstance(value, str) else value


def _returned_fields(child: Object) -> Object:
    applied = last_applied(child, names.COMPONENT)
    fields: Object = paths.without(narrowed(child, applied.body if applied else {}), _BOOKKEEPING)
    return fields


def _parent_fields(parent: Object, built_in: bool) -> Object:
    fields: Object = {"metadata": {}}
    for field in ("labels", "annotations"):
        strings = parent["metadata"].get(field) or {}
        fields["metadata"][field] = {
            name: text
            for name, text in strings.items()
            if _is_ours(parent, ("metadata", field, name)) and not name.startswith(names.PREFIX)
        }
    # Most of a built-in kind's status is the work of Kubernetes, and differs between its versions.
    status = parent.get("status") or {}
    fields["status"] = {
        name: value for name, value in status.items() if not built_in or _is_ours(parent, ("status", name))
    }
    return fields


def _is_ours(live: Object, path: paths.Path) -> bool:
    return managed_fields.set_by_us(live, names.COMPONENT, path)


def _patched_fields(live: Object) -> Iterator[Object]:
    managers = {entry.get("manager", "") for entry in live["metadata"].get("managedFields") or ()}
    for manager in sorted(managers):
        if manager.startswith(f"{names.COMPONENT}/") and (fields := managed_fields.applied_by(live, manager)):
            yield fields


def _entry(live: Object, parts: list[Object], scrubber: secrets.Scrubber) -> Object:
    fields: Object = {"metadata": {}}
    for part in parts:
        fields = _merged(fields, part)
    fields = timeless(fields | {"kind": live["kind"]})
    fields = _tidy(scrubbed(secrets.masked(fields), scrubber))
    metadata = {"name": live["metadata"]["name"]}
    if dig(live, "metadata", "namespace") not in (None, "default"):
        metadata["namespace"] = live["metadata"]["namespace"]
    for name, value in sorted(fields["metadata"].items()):
        if value and name not in ("name", "namespace"):
            metadata[name] = value
    rest = {
        name: value for name, value in sorted(fields.items()) if name not in _FIRST_FIELDS and value != {}
    }
    return {"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": metadata, **rest}


def _merged(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {name: _merged(first.get(name), value) for name, value in second.items()}
    if isinstance(first, list) and isinstance(second, list):
        return first + [item for item in second if item not in first]
    return second


def _tidy(value: Any) -> Any:
    """A value with its fields sorted, without nulls, and with ANY in place of what is hidden."""
    if isinstance(value, dict):
        return {name: _tidy(item) for name, item in sorted(value.items()) if item is not None}
    if isinstance(value, list):
        return [_tidy(item) for item in value]
    return value.replace(secrets.HIDDEN, ANY) if isinstance(value, str) else value


def _without_times(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            name: _without_times(item)
            for name, item in value.items()
            if name != "observedGeneration" and not _is_time(item)
        }
    if isinstance(value, list):
        return [ANY if _is_time(item) else _without_times(item) for item in value]
    return value


def _is_time(value: Any) -> bool:
    return isinstance(value, str) and _TIME.search(value) is not None


def _agreed(first: Any, second: Any) -> Any:
    """None where the two differ."""
    if isinstance(first, dict) and isinstance(second, dict):
        fields = {name: _agreed(value, second[name]) for name, value in first.items() if name in second}
        return {name: value for name, value in fields.items() if value is not None}
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        items = [_agreed(*pair) for pair in zip(first, second, strict=True)]
        return [ANY if item is None else item for item in items]
    return first if jsontext.same(first, second) else None


def _identity(entry: Object) -> tuple[str, str, str, str]:
    metadata = entry["metadata"]
    return entry["apiVersion"], entry["kind"], metadata.get("namespace", ""), metadata["name"]


def _without_name(entry: Object) -> tuple[str, bytes]:
    return entry["kind"], jsontext.canonical(paths.without(entry, [("metadata", "name")]))
