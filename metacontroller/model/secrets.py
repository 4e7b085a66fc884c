"""Keeps the values of Secrets out of logs, Events, status and previews."""

import base64
import binascii
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from metacontroller.model import jsontext
from metacontroller.model.jsontext import Object

HIDDEN = "(hidden)"
_SHORTEST_ANYWHERE = 4
_MOST_SEARCHED_FOR = 200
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
    """Takes values out of texts, whether plain or quoted as JSON or Python would."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._forms: defaultdict[int, set[str]] = defaultdict(set)
        """Each way in which a value may be written, by its length."""
        self.add(values)

    def add(self, values: Iterable[str]) -> None:
        """Hide these values too, from now on."""
        for value in {value.strip() for value in values} - {""}:
            self._forms[len(value)].add(value)
            if _NEEDS_QUOTING.search(value):
                for quote in _QUOTINGS:
                    quoted = quote(value)[1:-1]
                    self._forms[len(quoted)].add(quoted)

    def scrub(self, text: str) -> str:
        """The text with every known value replaced."""
        # The longest first, since one value may contain another.
        for length in sorted(self._forms, reverse=True):
            for form in self._found_in(text, length):
                if length >= _SHORTEST_ANYWHERE:
                    text = text.replace(form, HIDDEN)
                else:
                    # So short a value occurs by chance inside ordinary words.
                    text = re.sub(rf"(?<![\w./-]){re.escape(form)}(?![\w./-])", HIDDEN, text)
        return text

    def _found_in(self, text: str, length: int) -> list[str]:
        forms = self._forms[length]
        if len(forms) <= _MOST_SEARCHED_FOR:
            return [form for form in forms if form in text]
        # With thousands of Secrets, it is quicker to look up each part of the text.
        parts = (text[start : start + length] for start in range(len(text) - length + 1))
        return list(forms.intersection(parts))


def quotable(body: bytes) -> str:
    """A hook's answer as text for an error message.

    One that shows a Secret is withheld: that Secret may be new, with values that we cannot know.
    """
    if _SHOWS_SECRET.search(body):
        return "(its words are withheld, since they show a Secret)"
    return body.decode(errors="replace").strip()


def masked(value: Any) -> Any:
    """A JSON value in which every Secret keeps its keys and loses its values."""
    if isinstance(value, list):
        return [masked(item) for item in value]
    if not isinstance(value, dict):
        return value
    if not _may_be_secret(value):
        return {key: masked(item) for key, item in value.items()}
    result: Object = dict(value)
    for field in value.keys() & {"data", "stringData"}:
        result[field] = dict.fromkeys(value[field], HIDDEN) if isinstance(value[field], dict) else HIDDEN
    meta = value.get("metadata")
    if isinstance(meta, dict) and isinstance(meta.get("annotations"), dict):
        # kubectl, and v4 of this program, copy a whole Secret into an annotation.
        copies = {name: HIDDEN for name in meta["annotations"] if "last-applied" in name}
        result["metadata"] = {**meta, "annotations": meta["annotations"] | copies}
    return result
