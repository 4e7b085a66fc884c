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
"""A long computation that returns a T, and yields now and then so that its caller can let other tasks run."""

STEP_BYTES = 2**16
"""Roughly how many bytes of text are processed between two yields."""

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_CHANGE_OF_DEPTH = bytes.maketrans(b"[{]},", b"\x01\x01\xff\xff\x00")


class Shape(NamedTuple):
    """How much structure a JSON text has. An empty list or object counts as having one item."""

    values: int
    """The total number of items in all lists and objects."""
    containers: int
    """The number of lists and objects."""
    depth: int
    items: int
    """The number of items in the outermost list or object."""


def measure(text: bytes | memoryview, step: int = STEP_BYTES, most_values: float = math.inf) -> Steps[Shape]:
    """Measure a text, which need not be valid JSON.

    Stops early once it has more than `most_values` values.
    """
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
    """A lower bound on the size of valid JSON once it is encoded without whitespace or needless escapes."""
    compact = msgspec.json.format(text, indent=-1)
    escapes = compact.replace(b"\\\\", b"--")
    return len(compact) - 5 * escapes.count(b"\\u") - escapes.count(b"\\/")


def _structure(text: bytes | memoryview, step: int) -> Iterator[bytes]:
    """Yield the brackets, braces and commas that are outside strings, for each slice of the text in turn."""
    unfinished = b""
    for start in range(0, len(text), step):
        piece = unfinished + text[start : start + step]
        piece = piece.replace(b"\\\\", b"").replace(b'\\"', b"")
        # Most strings have been reduced to two adjacent quotes by now. Removing those pairs does not change
        # what is inside a string, and leaves less to split.
        between_quotes = piece.translate(None, _NOT_STRUCTURE).replace(b'""', b"").split(b'"')
        # If the slice ends inside a string or an escape, reopen it at the start of the next slice.
        unfinished = b'"' if len(between_quotes) % 2 == 0 else b""
        if piece.endswith(b"\\"):
            unfinished += b"\\"
        yield b"".join(between_quotes[::2])
