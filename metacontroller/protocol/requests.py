"""Hook requests, spliced from the cache's bytes without decoding any object."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Raw

from metacontroller.model import jsontext
from metacontroller.model.objects import CachedObject, Resource, format_key
from metacontroller.model.webhooks import Version

Groups = Mapping[Resource, Sequence[CachedObject]]


class Vocabulary(NamedTuple):
    """What a kind of controller calls a parent and its children."""

    parent: str
    children: str


def sync_request(
    words: Vocabulary,
    version: Version,
    controller: bytes,
    parent: CachedObject,
    children: Groups,
    related: Groups,
    finalizing: bool,
) -> bytes:
    home = parent.namespace if version == "v1" else ""
    return jsontext.encode(
        {
            "controller": Raw(controller),
            words.parent: _raw(parent),
            words.children: _grouped(children, home),
            "related": _grouped(related, home),
            "finalizing": finalizing,
        }
    )


def customize_request(controller: bytes, parent: CachedObject) -> bytes:
    return jsontext.encode({"controller": Raw(controller), "parent": _raw(parent)})


def visible(version: Version, parent: CachedObject, related: Iterable[CachedObject]) -> list[CachedObject]:
    """A v1 hook of a namespaced parent is sent related objects from that namespace only."""
    confined = version == "v1" and parent.namespace
    return [obj for obj in related if not confined or obj.namespace == parent.namespace]


def _grouped(groups: Groups, home: str) -> dict[str, dict[str, Raw]]:
    # Sorted, because some hooks depend on the order and some hash the request.
    return {
        f"{resource.kind}.{resource.api_version}": dict(
            sorted(
                (each.name if each.namespace == home else format_key(each.key), _raw(each))
                for each in entries
            )
        )
        for resource, entries in groups.items()
    }


def _raw(obj: CachedObject) -> Raw:
    assert obj.body is not None, "a slim entry must be filled before it is sent"
    return Raw(obj.body)
