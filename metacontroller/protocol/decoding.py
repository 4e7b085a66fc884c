"""Turns a hook's bytes into a reply, or says exactly what is wrong with them."""

import json
from collections import Counter
from typing import Any

import msgspec

from metacontroller.model import jsontext
from metacontroller.model.errors import HookFailed
from metacontroller.model.schema import M, validate

MOST_LEVELS = 200
MOST_VALUES = 2_000_000
"""Three bytes of `{},` decode to seventy, so a limit on bytes alone does not bound memory."""


def decode_reply(model: type[M], hook: str, body: bytes, *, strict: bool) -> M:
    try:
        return _decode(model, body, strict)
    except HookFailed as error:
        raise HookFailed(f"the {hook} hook's reply is malformed: {error}") from None


def _decode(model: type[M], body: bytes, strict: bool) -> M:
    if not body.strip():
        raise HookFailed("it is empty; return a JSON object, at least {}")
    _check_limits(body)
    try:
        value = jsontext.decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        # Whatever has a brace may be JSON with a new Secret in it, whose values we cannot know to hide.
        words = body.partition(b"{")[0][:4096].decode(errors="replace").strip()
        raise HookFailed(f"{error}; it begins: {words}" if words else str(error)) from None
    if not isinstance(value, dict):
        raise HookFailed("it must be a JSON object, at least {}")
    if strict:
        _check_repeats(json.loads(body, object_pairs_hook=tuple))
    return validate(model, value, HookFailed, forbid_unknown=strict)


def _check_limits(body: bytes) -> None:
    if len(body) < MOST_VALUES and body.count(b"{") + body.count(b"[") <= MOST_LEVELS:
        return
    marks = jsontext.structure(body)
    if len(marks) - marks.count(b"]") > MOST_VALUES:
        raise HookFailed(f"it holds more than {MOST_VALUES:,} values")
    if jsontext.deeper_than(marks, MOST_LEVELS):
        raise HookFailed(f"it nests more than {MOST_LEVELS} levels deep")


def _check_repeats(value: Any, path: str = "") -> None:
    """Objects are tuples of pairs here. Children are the server's business, and are not looked into."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            _check_repeats(item, f"{path}[{index}]")
    elif isinstance(value, tuple):
        for key, count in Counter(key for key, _ in value).most_common(1):
            if count > 1:
                raise HookFailed(f"{path}.{key}: this key is repeated".lstrip("."))
        for key, item in value:
            if path or key not in ("children", "attachments"):
                _check_repeats(item, f"{path}.{key}")
