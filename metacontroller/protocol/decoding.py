"""Turns a hook's bytes into a reply, or says exactly what is wrong with them."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from metacontroller.model import jsontext, secrets
from metacontroller.model.errors import HookFailed
from metacontroller.model.jsontext import Object
from metacontroller.model.schema import M, field_names, nearest, validate
from metacontroller.protocol.replies import Reply

MOST_LEVELS = 200
MOST_VALUES = 2_000_000
"""Three bytes of `{},` decode to seventy, so a limit on bytes alone does not bound memory."""
_MOST_WARNINGS = 5
_LONE_SURROGATE = re.compile(rb"\\ud(?:[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..\\ud)[c-f])", re.IGNORECASE)
_OTHER_CONTROLLER_TYPES_KEY = {"children": "attachments", "attachments": "children"}


def decode_reply(
    model: type[M], hook: str, body: bytes, *, strict: bool, warn: Callable[[str], None] = lambda _: None
) -> M:
    """Parse a hook's reply as `model`, or raise HookFailed with the field that is wrong.

    `strict` refuses unknown and repeated keys. Without it, `warn` is told of what is ignored and looks like a
    mistake.
    """
    try:
        value = _decode(body, strict)
        if not strict:
            for text in _drop_ignored(model, value):
                warn(f"in the {hook} hook's reply, {text}")
        return validate(model, value, HookFailed, forbid_unknown=strict)
    except HookFailed as error:
        raise HookFailed(f"the {hook} hook's reply is malformed: {error}") from None


def _decode(body: bytes, strict: bool) -> Object:
    if not body.strip():
        raise HookFailed("it is empty; return a JSON object, at least {}")
    _check_limits(body)
    try:
        value = jsontext.decode_like_go(body)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise HookFailed(_why_not_json(body, error)) from None
    if not isinstance(value, dict):
        raise HookFailed("it must be a JSON object, at least {}")
    if strict:
        _check_repeats(json.loads(body, object_pairs_hook=tuple))
    return value


def _why_not_json(text: bytes, error: Exception) -> str:
    # Broken JSON may hold a Secret. Anything else is likely an error page, which helps to see.
    if not text.lstrip().startswith((b"{", b"[")):
        return f"{error}; it begins: {secrets.quotable(text[:4096])}"
    try:
        text.decode()
    except UnicodeDecodeError:
        return "it holds broken Unicode; send UTF-8, and binary data in base64"
    if _LONE_SURROGATE.search(text.replace(b"\\\\", b"--")):
        return "it holds broken Unicode, half of a surrogate pair; cut strings only between characters"
    return str(error)


def _drop_ignored(model: type[M], reply: Object) -> Iterator[str]:
    """Take out of a loose reply what must not fail it, and yield a warning for each likely mistake."""
    known = field_names(model)
    for key in itertools.islice((key for key in reply if key not in known), _MOST_WARNINGS):
        meant = nearest(_OTHER_CONTROLLER_TYPES_KEY.get(key, key[:100]), known.keys() - reply.keys())
        if meant:
            yield f"the unknown key {key} is ignored; did you mean {meant}?"
    # A hook written for v4 may have a key of this name for ends of its own.
    if "events" in known and "events" in reply:
        try:
            validate(Reply, {"events": reply["events"]}, HookFailed)
        except HookFailed as error:
            del reply["events"]
            yield f"the key events is ignored: {error}"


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
