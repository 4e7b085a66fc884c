"""Finds where any of many known strings occurs in a text, exactly or in another layout."""

import re
from collections import defaultdict
from collections.abc import Iterator

Span = tuple[int, int]
"""The start and the end of a match, as for a slice."""

_MAX_NEEDLES_FOR_SCAN = 200
_PREFIX = 8
_LAYOUT = r"""\\+[nrt]?|[\s"']"""
"""What indenting, folding and quoting add to a text: whitespace, its escapes, backslashes and quotes."""
_LAYOUT_PATTERN = re.compile(_LAYOUT)
_CHARACTER = re.compile(f"{_LAYOUT}|(.)")


def squeezed(text: str) -> str:
    """Remove whitespace, quotes and backslashes, so that differently formatted copies compare equal."""
    return _LAYOUT_PATTERN.sub("", text)


class Needles:
    """A growing set of strings to search texts for."""

    def __init__(self) -> None:
        self._needles: set[str] = set()
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)
        """The lengths of the needles that begin with each prefix."""
        self._prefix_sizes: set[int] = set()

    def add(self, needle: str) -> None:
        """Search for this string too. It must not be empty."""
        prefix = needle[:_PREFIX]
        self._needles.add(needle)
        self._lengths[prefix].add(len(needle))
        self._prefix_sizes.add(len(prefix))

    def spans(self, text: str) -> Iterator[Span]:
        """Each place where a needle occurs, in no order."""
        if len(self._needles) <= _MAX_NEEDLES_FOR_SCAN:
            for needle in self._needles:
                start = text.find(needle)
                while start >= 0:
                    yield start, start + len(needle)
                    start = text.find(needle, start + len(needle))
            return
        # Scanning the text once for each of thousands of needles is slow. Instead, look up the prefix at each
        # position of the text.
        for size in self._prefix_sizes:
            for start in range(len(text) - size + 1):
                for length in self._lengths.get(text[start : start + size], ()):
                    if start + length <= len(text) and text[start : start + length] in self._needles:
                        yield start, start + length

    def spans_in_any_layout(self, text: str) -> list[Span]:
        """Each place where a needle occurs once the layout is ignored. The needles must be `squeezed`."""
        spans = list(self.spans(squeezed(text))) if self._needles else []
        if not spans:
            return []
        offsets = [match.start() for match in _CHARACTER.finditer(text) if match[1]]
        return [(offsets[start], offsets[end - 1] + 1) for start, end in spans]
