"""Keeps the values of Secrets out of logs, Events, status and previews."""

import base64
import binascii
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from metacontroller.model import jsontext, urls
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig, with_strings
from metacontroller.model.text_search import Needles, Span, squeezed

HIDDEN = "(hidden)"
_SHORTEST_ANYWHERE = 4
_SHORTEST_LINE_ANYWHERE = 8
_SHORTEST_WRAPPED = 16
"""A value without whitespace is broken across lines only if it is long, as base64 is."""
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
"""The word as a value, the field, and an escaped letter. Three patterns are found faster than one."""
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
    """A Secret with a misspelt kind or apiVersion is no Secret to the server, but its values are."""
    return isinstance(body, dict) and (
        str(body.get("kind")).lower() in ("secret", "secrets") or "stringData" in body
    )


def may_be_in(text: bytes) -> bool:
    """Whether a JSON text may hold a Secret, however it is spelt. That is much quicker than decoding it."""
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
    """Takes known values out of texts, however they are quoted, indented or folded there.

    Each line of a value is hidden by itself too, since a hook may copy one line of a file, or put a prefix
    before each.
    """

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.deals_with_secrets = False
        """Whether Secrets were looked for or found, so that other objects may hold values that they had."""
        self._anywhere = Needles()
        self._as_words = Needles()
        """Texts so short that they occur by chance inside ordinary words."""
        self._in_any_layout = Needles()
        self.add(values)

    def add(self, values: Iterable[str]) -> None:
        """Hide these values too, from now on."""
        for value in {value.strip() for value in values} - {""}:
            self._add(value, as_word=len(value) < _SHORTEST_ANYWHERE)
            for line in {line.strip() for line in value.splitlines()} - {value}:
                # A brace, or a key whose value is on the next line, tells nothing and is in many texts.
                if len(line) >= _SHORTEST_ANYWHERE and not _KEY_ALONE.fullmatch(line):
                    self._add(line, as_word=len(line) < _SHORTEST_LINE_ANYWHERE)

    def scrub(self, text: str) -> str:
        """The text with every known value replaced."""
        pieces = []
        shown_from = 0
        for start, end in sorted(self._spans(text)):
            # Values may overlap, and then share one mark.
            if start >= shown_from:
                pieces += [text[shown_from:start], HIDDEN]
            shown_from = max(shown_from, end)
        return "".join([*pieces, text[shown_from:]])

    def finds(self, value: str | float) -> bool:
        """Whether a string holds a known value, or a number is one. Small numbers and booleans never are."""
        if isinstance(value, str):
            return any(self._spans(value))
        digits = str(value)
        is_long = len(digits) >= _SHORTEST_ANYWHERE and not isinstance(value, bool)
        return is_long and self.scrub(digits) == HIDDEN

    def _add(self, text: str, *, as_word: bool) -> None:
        forms = {text}
        if _NEEDS_QUOTING.search(text):
            forms.update(quote(text)[1:-1] for quote in _QUOTINGS)
        for form in forms:
            if as_word and len(form) < _SHORTEST_LINE_ANYWHERE:
                self._as_words.add(form)
                continue
            self._anywhere.add(form)
            bare = squeezed(form)
            if len(bare) >= (_SHORTEST_ANYWHERE if bare != form else _SHORTEST_WRAPPED):
                self._in_any_layout.add(bare)

    def _spans(self, text: str) -> Iterator[Span]:
        yield from self._anywhere.spans(text)
        for start, end in self._as_words.spans(text):
            if _WORD_START.match(text, start) and _WORD_END.match(text, end):
                yield start, end
        yield from self._in_any_layout.spans_in_any_layout(text)


def quotable(body: bytes) -> str:
    """A hook's answer as text for an error message.

    One that shows a Secret is withheld: that Secret may be new, with values that we cannot know.
    """
    if _SHOWS_SECRET.search(body):
        return "(its words are withheld, since they show a Secret)"
    return body.decode(errors="replace").strip()


def masked(value: Any) -> Any:
    """A JSON value in which every Secret keeps its keys and loses its values.

    A controller loses the parts of its hooks' URLs that may hold a key.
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
        return with_strings(result, "annotations", dict.fromkeys(records, HIDDEN))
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
