"""Reads and writes the last-applied annotation, which tells the three-way merge what we applied before.

The annotation normally holds the whole desired child. For a Secret, or a child that is too large, it holds
only the child's shape: the same fields with null in place of each value, except for the values that identify
the object and its list items. A child under server-side apply has no annotation, and managedFields is read
instead.
"""

import base64
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from metacontroller.model import jsontext, names
from metacontroller.model.errors import SyncError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig, with_annotations
from metacontroller.model.secrets import is_secret
from metacontroller.plan.core import desired
from metacontroller.plan.fields import managed_fields
from metacontroller.plan.fields.paths import Path, is_null
from metacontroller.plan.fields.schema import GUESSED_KEYS, guess_key

SHAPE = f"{names.PREFIX}shape"
"""The key that marks a record as a shape. Its value is true, or the compressed shape if that is too large."""
_ANNOTATION_BYTES = 256 * 1024
_MAX_UNPACKED = 8 * 2**20
_KEY_FIELDS = {field for key in GUESSED_KEYS for field in key.fields}


class Applied(NamedTuple):
    """What we last applied to a child."""

    body: Object
    exact: bool
    """Whether `body` holds the values that were applied, and not only which fields were."""
    annotated: bool
    """Whether `body` comes from the annotation, and not from managedFields."""

    @property
    def is_shape(self) -> bool:
        """Whether `body` has null in place of each value."""
        return self.annotated and not self.exact


def last_applied(live: Object, field_manager: str) -> Applied | None:
    """What we last applied, under either apply strategy. Raises SyncError if the annotation is unreadable."""
    text = dig(live, "metadata", "annotations", names.LAST_APPLIED)
    if not text:
        owned = managed_fields.applied_by(live, field_manager)
        return None if owned is None else Applied(desired.cleaned(owned), exact=False, annotated=False)
    try:
        stored = msgspec.json.decode(text, type=Object)
        packed = stored.pop(SHAPE, None)
        if isinstance(packed, str):
            unpacked = zlib.decompressobj().decompress(base64.b64decode(packed), _MAX_UNPACKED)
            stored = msgspec.json.decode(unpacked, type=Object)
    except (msgspec.DecodeError, ValueError, zlib.error):
        raise SyncError(f"its annotation {names.LAST_APPLIED} is not a JSON object; remove it") from None
    # v4 recorded children exactly as the hook returned them, so the record is cleaned like a reply.
    return Applied(desired.cleaned(stored), exact=not packed, annotated=True)


def describes(last: Applied, body: Object) -> bool:
    """Whether `last` is the record of this desired body, either in full or as a shape."""
    return jsontext.same(last.body, body if last.exact else _shape_of(body))


def recorded(target: Object, body: Object) -> Object:
    """A copy of `target` whose annotation records `body`. It gets no annotation if not even a shape fits."""
    others = {**(target["metadata"].get("annotations") or {}), names.LAST_APPLIED: ""}
    room = _ANNOTATION_BYTES - sum(len(f"{name}{value}".encode()) for name, value in others.items())
    text = None if is_secret(body) else jsontext.canonical(body)
    if text is None or len(text) > room:
        shape = _shape_of(body)
        text = jsontext.canonical({**shape, SHAPE: True})
        if len(text) > room:
            packed = base64.b64encode(zlib.compress(jsontext.canonical(shape))).decode()
            text = jsontext.canonical({SHAPE: packed})
    record = text.decode() if len(text) <= room else None
    return with_annotations(target, {names.LAST_APPLIED: record})


def filled(shape: Any, desired: Any, set_by_us: Callable[[Path], bool], path: Path = ()) -> Any:
    """A shape with true in place of each null, because the merge treats a null as an omitted field.

    If the hook now returns null for a field, the shape cannot tell whether it returned a value before. We
    assume that it did only if we own the field. Otherwise the field is left out.
    """
    if isinstance(shape, dict):
        wanted = desired if isinstance(desired, dict) else {}
        result = {}
        for name, value in shape.items():
            inner = (*path, name)
            if value is not None or not is_null(wanted, (name,)) or set_by_us(inner):
                result[name] = filled(value, wanted.get(name), set_by_us, inner)
        return result
    if isinstance(shape, list) and (key := guess_key(shape)):
        wanted_items = key.by_step(desired) if isinstance(desired, list) else {}
        return [
            filled(item, wanted_items.get(step), set_by_us, (*path, step))
            for step, item in key.by_step(shape).items()
        ]
    return True if shape is None else shape


def _shape_of(body: Object) -> Object:
    shape: Object = _shape(body)
    for field in body["metadata"].keys() & {"name", "generateName", "namespace"}:
        shape["metadata"][field] = body["metadata"][field]
    return shape | {"apiVersion": body["apiVersion"], "kind": body["kind"]}


def _shape(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shape(item) for key, item in value.items()}
    if isinstance(value, list) and guess_key(value):
        return [_shape(item) | {field: item[field] for field in item.keys() & _KEY_FIELDS} for item in value]
    return None
