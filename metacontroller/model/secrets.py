"""Keeps the values of Secrets out of logs, Events, status and previews."""

import base64
import binascii
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from metacontroller.model import jsontext
from metacontroller.model.jsontext import Object

HIDDEN = "(hidden)"
_SHORTEST_ANYWHERE = 4
_QUOTINGS: tuple[Callable[[str], str], ...] = (
    repr,
    ascii,
    json.dumps,
    lambda text: jsontext.encode(text).decode(),
)


def is_secret(body: Any) -> bool:
    return isinstance(body, dict) and body.get("kind") == "Secret" and body.get("apiVersion", "v1") == "v1"


def values_in(value: Any) -> Iterator[str]:
    """The values of every Secret anywhere in a JSON value, both encoded and decoded."""
    if is_secret(value):
        for text in _strings(value.get("stringData")):
            yield from (text, base64.b64encode(text.encode()).decode())
        for text in _strings(value.get("data")):
            yield text
            try:
                yield base64.b64decode(text).decode(errors="replace")
            except (binascii.Error, ValueError):
                continue
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from values_in(item)


def _strings(data: Any) -> list[str]:
    return [str(text) for text in data.values() if text is not None] if isinstance(data, dict) else []


def scrub(text: str, values: Iterable[str]) -> str:
    """The text without any of these values, whether plain or quoted as JSON or Python would."""
    forms = {
        form
        for value in map(str.strip, values)
        for form in (value, *(quote(value)[1:-1] for quote in _QUOTINGS))
    }
    for form in sorted(filter(None, forms), key=len, reverse=True):
        if len(form) >= _SHORTEST_ANYWHERE:
            text = text.replace(form, HIDDEN)
        else:
            # So short a value occurs by chance inside ordinary words.
            text = re.sub(rf"(?<![\w./-]){re.escape(form)}(?![\w./-])", HIDDEN, text)
    return text


def masked(value: Any) -> Any:
    """A JSON value in which every Secret keeps its keys and loses its values."""
    if isinstance(value, list):
        return [masked(item) for item in value]
    if not isinstance(value, dict):
        return value
    if not is_secret(value):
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
