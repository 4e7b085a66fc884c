"""Finds the values of Secrets, and removes them from texts and JSON values.

There are two ways to hide a Secret. `masked` works by structure: it blanks the data of anything in a JSON
value that looks like a Secret. `Scrubber` works by value, for copies that end up elsewhere, such as in an
error message or a ConfigMap. `values_in` collects the values for it, both plain and in base64.

A copy is rarely exact, so the scrubber also matches a value's quoted forms, each of its lines, and the value
with different indentation or line breaks. Short values are matched only as whole words, because they would
otherwise garble ordinary text.

This module holds no state. runtime/redaction.py tracks which values the running sync has handled.
"""

import base64
import binascii
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from metacontroller.model import jsontext, urls
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig, with_annotations
from metacontroller.model.text_search import Needles, Span, squeezed

HIDDEN = "(hidden)"
_MIN_SUBSTRING_LENGTH = 4
_MIN_LINE_SUBSTRING_LENGTH = 8
_MIN_WRAPPED_LENGTH = 16
"""The length from which a value without whitespace, such as base64, is also matched across line breaks."""
_KEY_ALONE = re.compile(r"[-\w ]+:")
_WORD_START = re.compile(r"(?<![\w./-])")
_WORD_END = re.compile(r"(?![\w./-])")
_CONTROLLER_KINDS = ("CompositeController", "DecoratorController")
_URL_WITH_PRIVATE_PARTS = re.compile(r'"(?:url|path)"\s*:\s*"[^"]*[?#@]')
_SHOWS_SECRET = re.compile(rb"""kind\W{1,12}secret\b|string_?data""", re.IGNORECASE)
_SIGNS_OF_A_SECRET = (
    re.compile(rb'"secrets?"\s*[^\s:]'),
    re.compile(rb'"stringdata"'),
    re.compile(rb"\\u00[4-7]"),
)
"""Patterns in lowercased JSON that suggest a Secret.

They match "secret" as a value, the stringData field, and an escaped letter, which could disguise either.
Three separate searches are faster than one combined pattern.
"""
_NEEDS_QUOTING = re.compile(r"""[^ -~]|["'\\]""")
_QUOTINGS: tuple[Callable[[str], str], ...] = (
    repr,
    ascii,
    json.dumps,
    lambda text: jsontext.encode(text).decode(),
)


def is_secret(body: Any) -> bool:
    """Whether a JSON value is a Secret."""
    return isinstance(body, dict) and body.get("kind") == "Secret" and body.get("apiVersion", "v1") == "v1"


def _may_be_secret(body: Any) -> bool:
    """Whether a JSON value looks like a Secret, even with a misspelled kind or apiVersion.

    The server would not accept such an object as a Secret, but its values are still confidential.
    """
    return isinstance(body, dict) and (
        str(body.get("kind")).lower() in ("secret", "secrets") or "stringData" in body
    )


def may_be_in(text: bytes) -> bool:
    """Whether a JSON text may hold a Secret in any spelling. This check is much faster than decoding."""
    lowered = text.lower()
    return any(sign.search(lowered) for sign in _SIGNS_OF_A_SECRET)


def values_in(value: Any) -> Iterator[str]:
    """The values of every Secret anywhere in a JSON value, both encoded and decoded.

    The items of a list may be JSON texts, as bytes.
    """
    for item in value if isinstance(value, list) else [value]:
        # Searching the text is many times faster than walking a large value, and most hold no Secret.
        is_text = isinstance(item, bytes)
        if may_be_in(item if is_text else jsontext.encode(item)):
            yield from _values_in(jsontext.decode(item) if is_text else item)


def _values_in(value: Any) -> Iterator[str]:
    if _may_be_secret(value):
        for text in _strings(value.get("stringData")):
            yield text
            yield base64.b64encode(text.encode()).decode()
        for text in _strings(value.get("data")):
            yield text
            try:
                yield base64.b64decode(text).decode(errors="replace")
            except (binascii.Error, ValueError):
                continue
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            if isinstance(item, dict | list):
                yield from _values_in(item)


def _strings(data: Any) -> list[str]:
    return [str(text) for text in data.values() if text is not None] if isinstance(data, dict) else []


class Scrubber:
    """Removes known values from texts, however they are quoted, indented or folded there.

    Each line of a value is also hidden separately, because a hook may copy one line of a file, or put a
    prefix before each line.
    """

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.deals_with_secrets = False
        """Whether Secrets were looked up or found. If so, other objects may hold their former values."""
        self._anywhere = Needles()
        self._as_words = Needles()
        """Values that match only as whole words, because they are short enough to occur inside others."""
        self._in_any_layout = Needles()
        self.add(values)

    def add(self, values: Iterable[str]) -> None:
        """Hide these values too, from now on."""
        for value in {value.strip() for value in values} - {""}:
            self._add(value, as_word=len(value) < _MIN_SUBSTRING_LENGTH)
            for line in {line.strip() for line in value.splitlines()} - {value}:
                # Skip very short lines, such as a brace, and keys whose value is on the next line. They
                # reveal nothing, and occur in many unrelated texts.
                if len(line) >= _MIN_SUBSTRING_LENGTH and not _KEY_ALONE.fullmatch(line):
                    self._add(line, as_word=len(line) < _MIN_LINE_SUBSTRING_LENGTH)

    def scrub(self, text: str) -> str:
        """The text with every known value replaced."""
        pieces = []
        shown_from = 0
        for start, end in sorted(self._spans(text)):
            # Overlapping values are replaced by a single placeholder.
            if start >= shown_from:
                pieces += [text[shown_from:start], HIDDEN]
            shown_from = max(shown_from, end)
        return "".join([*pieces, text[shown_from:]])

    def finds(self, value: str | float) -> bool:
        """Whether a string contains a known value, or a number equals one.

        Booleans and short numbers never match.
        """
        if isinstance(value, str):
            return any(self._spans(value))
        digits = str(value)
        is_long = len(digits) >= _MIN_SUBSTRING_LENGTH and not isinstance(value, bool)
        return is_long and self.scrub(digits) == HIDDEN

    def _add(self, text: str, *, as_word: bool) -> None:
        forms = {text}
        if _NEEDS_QUOTING.search(text):
            forms.update(quote(text)[1:-1] for quote in _QUOTINGS)
        for form in forms:
            if as_word and len(form) < _MIN_LINE_SUBSTRING_LENGTH:
                self._as_words.add(form)
                continue
            self._anywhere.add(form)
            bare = squeezed(form)
            if len(bare) >= (_MIN_SUBSTRING_LENGTH if bare != form else _MIN_WRAPPED_LENGTH):
                self._in_any_layout.add(bare)

    def _spans(self, text: str) -> Iterator[Span]:
        yield from self._anywhere.spans(text)
        for start, end in self._as_words.spans(text):
            if _WORD_START.match(text, start) and _WORD_END.match(text, end):
                yield start, end
        yield from self._in_any_layout.spans_in_any_layout(text)


def quotable(body: bytes) -> str:
    """Convert a hook's response body to text for an error message.

    A body that appears to contain a Secret is withheld entirely. That Secret may be new, so the scrubber may
    not know its values.
    """
    if _SHOWS_SECRET.search(body):
        return "(the text is withheld because it contains a Secret)"
    return body.decode(errors="replace").strip()


def masked(value: Any) -> Any:
    """Copy a JSON value, hiding the values of every Secret in it but keeping their keys.

    In a controller object, the parts of hook URLs that may hold a key are removed.
    """
    if isinstance(value, list):
        return [masked(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("kind") in _CONTROLLER_KINDS:
        return _with_public_urls(value)
    if not _may_be_secret(value):
        return {key: masked(item) for key, item in value.items()}
    result: Object = dict(value)
    for field in value.keys() & {"data", "stringData"}:
        result[field] = dict.fromkeys(value[field], HIDDEN) if isinstance(value[field], dict) else HIDDEN
    if records := records_on(value):
        return with_annotations(result, dict.fromkeys(records, HIDDEN))
    return result


def records_on(body: Object) -> list[str]:
    """The names of the annotations into which kubectl or this program has copied the whole object."""
    annotations = dig(body, "metadata", "annotations")
    return [name for name in annotations if "last-applied" in name] if isinstance(annotations, dict) else []


def _with_public_urls(value: Any, field: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _with_public_urls(item, name) for name, item in value.items()}
    if not isinstance(value, str):
        return value
    if field in ("url", "path"):
        return urls.public(value)
    return HIDDEN if "last-applied" in field and _URL_WITH_PRIVATE_PARTS.search(value) else value
