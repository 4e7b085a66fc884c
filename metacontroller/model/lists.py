"""Cuts the objects out of the server's lists and watch events, without decoding them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from metacontroller.model.objects import CachedObject, Resource, decode_at_any_depth, parse


class _ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class _List(msgspec.Struct):
    metadata: _ListMetadata
    items: list[msgspec.Raw] | None = None


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class Page(NamedTuple):
    """One page of a list. `next_page` is the continue token, which is empty on the last."""

    version: str
    next_page: str
    size: int
    """In bytes."""
    objects: Iterator[CachedObject]
    """The page's objects.

    Each is copied out of the page on demand, so that a large page is never in memory twice, and is freed once
    it has been read.
    """


_decode_list = msgspec.json.Decoder(_List).decode
_decode_event = msgspec.json.Decoder(_Event).decode


def parse_page(resource: Resource, text: bytes) -> Page:
    """Parse the server's response to a list request."""
    page, flat = decode_at_any_depth(_decode_list, text)
    objects = (parse(resource, body) for body in _cut(page.items or (), flat, text))
    return Page(page.metadata.resource_version, page.metadata.next_page, len(text), objects)


def parse_event(text: bytes) -> tuple[str, bytes]:
    """Split a watch event into its type and its object's JSON."""
    event, flat = decode_at_any_depth(_decode_event, text)
    return event.type, next(_cut([event.object], flat, text))


def _cut(parts: Iterable[msgspec.Raw], flat: bytes, text: bytes) -> Iterator[bytes]:
    """Yield a copy of each part's original text.

    The parts are copied because a Raw would keep its whole buffer alive. They were decoded from `flat`, in
    which deeply nested values may have been blanked out. In that case the same range is taken from `text`.
    """
    end = 0
    for part in map(bytes, parts):
        if flat is text:
            yield part
        else:
            start = flat.index(part, end)
            end = start + len(part)
            yield text[start:end]
