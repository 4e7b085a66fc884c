"""Measures a JSON text without decoding it, so that one too costly to decode can be refused."""

import math
from array import array
from collections.abc import Generator, Iterator
from itertools import accumulate, compress
from operator import countOf, not_
from typing import NamedTuple, TypeVar

import msgspec

T = TypeVar("T")
Steps = Generator[None, None, T]
"""Long work that yields now and then, so that its caller can let other tasks run. It returns a T."""

STEP_BYTES = 2**16
"""About how much text is worked through between two yields."""

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_CHANGE_OF_DEPTH = bytes.maketrans(b"[{]},", b"\x01\x01\xff\xff\x00")


class Shape(NamedTuple):
    """How much structure a JSON text has. An empty list or object counts as having one item."""

    values: int
    """The items of all its lists and objects."""
    containers: int
    """Its lists and objects."""
    depth: int
    items: int
    """The items of the outermost list or object."""


def measure(text: bytes | memoryview, step: int = STEP_BYTES, most_values: float = math.inf) -> Steps[Shape]:
    """Count what a text holds, but stop once that is over `most_values`. It need not be valid JSON."""
    containers = 0
    commas = 0
    outermost_commas = 0
    depth = 0
    deepest = 0
    for count, marks in enumerate(_structure(text, step)):
        if count:
            yield
        changes = array("b", marks.translate(_CHANGE_OF_DEPTH))
        depths = list(accumulate(changes, initial=depth))
        depths_of_commas = compress(depths, map(not_, changes))
        containers += marks.count(b"[") + marks.count(b"{")
        commas += marks.count(b",")
        outermost_commas += countOf(depths_of_commas, 1)
        deepest = max(deepest, max(depths))
        depth = depths[-1]
        if containers + commas > most_values:
            break
    return Shape(containers + commas, containers, deepest, outermost_commas + 1)


def content_size(text: bytes | msgspec.Raw) -> int:
    """The fewest bytes in which valid JSON could be sent on: without whitespace, and with short escapes."""
    compact = msgspec.json.format(text, indent=-1)
    escapes = compact.replace(b"\\\\", b"--")
    return len(compact) - 5 * escapes.count(b"\\u") - escapes.count(b"\\/")


def _structure(text: bytes | memoryview, step: int) -> Iterator[bytes]:
    """The brackets, braces and commas outside strings, for one slice of the text after another."""
    unfinished = b""
    for start in range(0, len(text), step):
        piece = unfinished + text[start : start + step]
        piece = piece.replace(b"\\\\", b"").replace(b'\\"', b"")
        # Two quotes in a row enclose nothing, and most strings have come down to that.
        between_quotes = piece.translate(None, _NOT_STRUCTURE).replace(b'""', b"").split(b'"')
        # A string or an escape that the slice cuts is opened again in the next.
        unfinished = b'"' if len(between_quotes) % 2 == 0 else b""
        if piece.endswith(b"\\"):
            unfinished += b"\\"
        yield b"".join(between_quotes[::2])
