"""Turns a hook's bytes into a reply, or says exactly what is wrong with them.

A reply is first cut into its fields and children, still as text. Each is then refused if it is too large to
store, or else decoded by itself, so that no one step is long.
"""

import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Raw
from pydantic import BaseModel

from metacontroller.model import jsonshape, jsontext, secrets
from metacontroller.model.errors import HookFailed
from metacontroller.model.jsonshape import STEP_BYTES, Shape, Steps
from metacontroller.model.jsontext import Object
from metacontroller.model.schema import M, field_names, nearest, validate
from metacontroller.protocol.limits import (
    LARGEST_OBJECT,
    MIB,
    MOST_CONTAINERS_IN_AN_OBJECT,
    MOST_KEYS,
    MOST_VALUES_IN_A_FIELD,
    MOST_VALUES_IN_AN_OBJECT,
    ReplyLimits,
)
from metacontroller.protocol.replies import CHILD_CHECKS, CustomizeReply, Reply, ReturnedChild, check_filters

_MOST_WARNINGS = 5
_LONGEST_NAME = 253
_CONTAINERS_IN_A_STEP = 5000
_MAIN_KEYS = ("children", "attachments", "relatedResources")
_EMPTY = re.compile(rb'null|""|\[\s*\]|\{\s*\}')
_OTHER_CONTROLLER_TYPES_KEY = {"children": "attachments", "attachments": "children"}
_LONE_SURROGATE = re.compile(rb"\\ud(?:[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..\\ud)[c-f])", re.IGNORECASE)


class _Refused(HookFailed):
    """A reply that is well formed, but past a limit."""


class _Key:
    """A key that equals no other, so that a repeated one can be seen."""

    def __init__(self, name: str) -> None:
        self.name = name[:_LONGEST_NAME]


class _Metadata(msgspec.Struct):
    name: str = ""


class _Head(msgspec.Struct):
    kind: str
    metadata: _Metadata


_cut_object = msgspec.json.Decoder(dict[_Key, Raw], dec_hook=lambda _, name: _Key(name)).decode
_cut_list = msgspec.json.Decoder(list[Raw] | None).decode


def decode_reply(
    model: type[M],
    hook: str,
    body: bytes,
    shape: Shape,
    limits: ReplyLimits,
    *,
    strict: bool,
    warn: Callable[[str], None],
    known: Container[int] = (),
    in_use: Collection[str] = (),
) -> Steps[M]:
    """Parse a hook's reply as `model`, or raise HookFailed with the field that is wrong.

    Its `shape` must have passed `check_shapes`. `strict` refuses unknown and repeated keys. Without it,
    `warn` is told of what is ignored and looks like a mistake. A child whose digest is `known` has
    passed these checks before, and is left as text. `in_use` has the keys whose absence would take
    something from the parent: that of its children, and `patches`.
    """

    def ignore(text: str) -> None:
        warn(f"in the {hook} hook's reply, {text}")

    try:
        fields = _cut_fields(body, shape, strict)
        reply = yield from _decode_fields(model, fields, limits, strict, ignore, known)
        _check_is_an_answer(reply, fields, in_use)
        return reply
    except _Refused as error:
        message = f"the {hook} hook's reply is refused: {error}"
    except HookFailed as error:
        message = f"the {hook} hook's reply is malformed: {error}"
    # Out here, the error does not keep the first one's frames, which hold all that was decoded.
    raise HookFailed(message)


def _cut_fields(body: bytes, shape: Shape, strict: bool) -> dict[str, Raw]:
    if not body or body.isspace():
        raise HookFailed("it is empty; return a JSON object, at least {}")
    if shape.items > MOST_KEYS and body.lstrip().startswith(b"{"):
        raise _Refused(f"it has more than {MOST_KEYS:,} keys")
    try:
        fields = _cut_object(body)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise HookFailed(_why_not_an_object(body, error)) from None
    if strict:
        _check_keys([key.name for key in fields], "")
    return {key.name: text for key, text in fields.items()}


def _decode_fields(
    model: type[M],
    fields: Mapping[str, Raw],
    limits: ReplyLimits,
    strict: bool,
    ignore: Callable[[str], None],
    known: Container[int],
) -> Steps[M]:
    declared = field_names(model)
    if not strict:
        for warning in _misspellings(model, fields):
            ignore(warning)
    values: Object = {}
    children = {}
    for key, text in fields.items():
        if key not in declared:
            values[key] = None
        elif key in CHILD_CHECKS:
            children[key] = yield from _decode_children(key, text, limits, known)
        elif key == "events" and not strict:
            values[key] = yield from _decode_events_loosely(text, ignore)
        else:
            values[key] = yield from _decode_field(key, text, strict)
    reply = validate(model, values, HookFailed, forbid_unknown=strict)
    if isinstance(reply, CustomizeReply):
        check_filters(values.get("relatedResources") or [])
    return reply.model_copy(update=children)


def _decode_children(
    key: str, text: Raw, limits: ReplyLimits, known: Container[int]
) -> Steps[list[ReturnedChild] | None]:
    if (yield from _is_longer_list(text, limits.children)):
        raise _Refused(f"it has more than {limits.children:,} {key}; return fewer, or raise --max-children")
    try:
        texts = _cut_list(text)
    except msgspec.ValidationError:
        raise HookFailed(f"{key}: must be a valid list") from None
    if texts is None:
        return None
    children = []
    since_yield = 0
    for index, child_text in enumerate(texts):
        copy = bytes(child_text)
        digest = hash(copy)
        content = copy if digest in known else (yield from _decode_child(key, index, child_text))
        children.append(ReturnedChild(digest, content))
        since_yield += len(child_text)
        if since_yield > STEP_BYTES:
            since_yield = 0
            yield
    return children


def _decode_child(key: str, index: int, text: Raw) -> Steps[Object]:
    excess = yield from _excess(text, MOST_VALUES_IN_AN_OBJECT)
    if excess:
        raise _Refused(f"{key}[{index}]{_name_of(text)} {excess}; make it smaller")
    child: Object = _decode(text)
    try:
        CHILD_CHECKS[key](child)
    except ValueError as error:
        raise HookFailed(f"{key}[{index}]: {error}") from None
    return child


def _decode_field(key: str, text: Raw, strict: bool) -> Steps[Any]:
    most_values = MOST_VALUES_IN_AN_OBJECT if key == "status" else MOST_VALUES_IN_A_FIELD
    excess = yield from _excess(text, most_values)
    if excess:
        raise _Refused(f"{key} {excess}; make it smaller")
    value = _decode(text)
    if len(text) > STEP_BYTES:
        yield
    if strict:
        yield from _check_repeats(key, text)
    return value


def _decode_events_loosely(text: Raw, ignore: Callable[[str], None]) -> Steps[Any]:
    """A hook written for v4 may have a key of this name for ends of its own, which must not fail it."""
    try:
        events = yield from _decode_field("events", text, strict=False)
        validate(Reply, {"events": events}, HookFailed)
    except HookFailed as error:
        ignore(f"the key events is ignored: {error}")
        return None
    return events


def _decode(text: Raw) -> Any:
    try:
        return jsontext.decode_like_go(text)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise HookFailed(_broken_unicode(bytes(text)) or str(error)) from None


def _is_longer_list(text: Raw, most: int) -> Steps[bool]:
    if len(text) <= 2 * most or memoryview(text)[0] != ord("["):
        return False
    shape = yield from jsonshape.measure(memoryview(text))
    return shape.items > most


def _excess(text: Raw, most_values: int) -> Steps[str | None]:
    """Say how a child or a field is too large, if it is."""
    if len(text) > LARGEST_OBJECT and jsonshape.content_size(text) > LARGEST_OBJECT:
        return f"is over {LARGEST_OBJECT // MIB} MiB, more than the API server accepts"
    # Each value takes at least a byte.
    if len(text) > min(most_values, MOST_CONTAINERS_IN_AN_OBJECT):
        shape = yield from jsonshape.measure(memoryview(text))
        if shape.values > most_values:
            return f"holds more than {most_values:,} values"
        if shape.containers > MOST_CONTAINERS_IN_AN_OBJECT:
            return f"holds more than {MOST_CONTAINERS_IN_AN_OBJECT:,} lists and objects"
    return None


def _name_of(child: Raw) -> str:
    try:
        head = msgspec.json.decode(child, type=_Head)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return ""
    name = f"{head.kind} {head.metadata.name}".strip()
    return f" ({name[:_LONGEST_NAME]})"


def _why_not_an_object(body: bytes, error: Exception) -> str:
    # Broken JSON may hold a Secret. Anything else is likely an error page, which helps to see.
    beginning = body.lstrip()[:4096]
    if beginning.startswith(b"{"):
        return _broken_unicode(body) or str(error)
    if beginning.startswith(b"["):
        return "it must be a JSON object, at least {}"
    return f"it must be a JSON object, at least {{}}; it begins: {secrets.quotable(beginning)}"


def _broken_unicode(text: bytes) -> str | None:
    try:
        text.decode()
    except UnicodeDecodeError:
        return "it holds broken Unicode; send UTF-8, and binary data in base64"
    if _LONE_SURROGATE.search(text.replace(b"\\\\", b"--")):
        return "it holds broken Unicode, half of a surrogate pair; cut strings only between characters"
    return None


def _check_is_an_answer(reply: BaseModel, fields: Mapping[str, Raw], in_use: Collection[str]) -> None:
    """Refuse an error body or a misspelt main key, which would otherwise read as "I want nothing"."""
    declared = field_names(type(reply))
    main_key = next(key for key in _MAIN_KEYS if key in declared)
    if main_key in fields:
        return
    unknown = [key for key, text in fields.items() if key not in declared and not _EMPTY.fullmatch(text)]
    is_harmless = all(key in fields for key in in_use) or (isinstance(reply, Reply) and reply.skip_children)
    if not unknown or (is_harmless and not declared.keys().isdisjoint(fields)):
        return
    misspelt = (key for key in unknown[:_MOST_WARNINGS] if _meant_by(key, [main_key]))
    if key := next(misspelt, None):
        raise HookFailed(f"it has the unknown key {key} and no {main_key}; did you mean {main_key}?")
    raise HookFailed(
        f"it has the unknown key {', '.join(unknown[:_MOST_WARNINGS])} and no {main_key}; report an error"
        f" with an HTTP status other than 200, or return {main_key}: [] if there should be none"
    )


def _meant_by(key: str, candidates: Iterable[str]) -> str | None:
    return nearest(_OTHER_CONTROLLER_TYPES_KEY.get(key, key), candidates)


def _misspellings(model: type[M], fields: Mapping[str, Raw]) -> Iterator[str]:
    known = field_names(model)
    unknown = (key for key in fields if key not in known)
    for key in itertools.islice(unknown, _MOST_WARNINGS):
        meant = _meant_by(key, known.keys() - fields.keys())
        if meant:
            yield f"the unknown key {key} is ignored; did you mean {meant}?"


def _check_repeats(field: str, text: Raw) -> Steps[None]:
    """Refuse a key that is repeated anywhere in a field. Objects are tuples of pairs here."""
    pending = [(field, json.loads(bytes(text), object_pairs_hook=tuple))]
    for count in itertools.count(1):
        if not pending:
            return
        path, value = pending.pop()
        if isinstance(value, tuple):
            _check_keys([key for key, _ in value], f"{path}.")
            pending += [(f"{path}.{key[:_LONGEST_NAME]}", item) for key, item in value if _has_items(item)]
        elif isinstance(value, list):
            pending += [(f"{path}[{index}]", item) for index, item in enumerate(value) if _has_items(item)]
        if count % _CONTAINERS_IN_A_STEP == 0:
            yield


def _has_items(value: Any) -> bool:
    return isinstance(value, tuple | list) and bool(value)


def _check_keys(keys: list[str], prefix: str) -> None:
    if len(set(keys)) < len(keys):
        [(key, _)] = Counter(keys).most_common(1)
        raise HookFailed(f"{prefix}{key}: this key is repeated")
