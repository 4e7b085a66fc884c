"""JSON values: canonical text, comparison by value, and nesting."""

import math
import re
from decimal import Decimal
from typing import Any

import msgspec

Object = dict[str, Any]

encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder().decode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode

_ESCAPES = [(char.encode(), b"\\u%04x" % ord(char)) for char in "<>&\u2028\u2029"]
_MAYBE_FLOAT = re.compile(rb"[:,\[]-?\d(?:\d*+[.e][-+.e\d]++[,\]}]|\d{18})")
"""Finds each float or very large integer inside a list or an object, but not a string like `app:1.4.2`."""
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')


def _number(text: str) -> int | float:
    value = float(text)
    if math.isinf(value):
        raise ValueError("a number is out of range")
    if value.is_integer() and abs(value) < 2**53:
        return int(value)
    if value.is_integer() and abs(value) < 2**63:
        return int(Decimal(repr(value)))
    return value


decode_like_go = msgspec.json.Decoder(float_hook=_number).decode
"""Decodes JSON, and reads 2.0 as 2. Go would encode it as 2, and the server refuses 2.0 for an integer."""


def canonical(value: Any) -> bytes:
    """Encode a value exactly as Go does. Annotations and revision names depend on every byte of it."""
    text = _encode_sorted(value)
    if _MAYBE_FLOAT.search(text):
        text = _encode_sorted(_with_go_numbers(value))
    for char, escape in _ESCAPES:
        text = text.replace(char, escape)
    return text


def _with_go_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_go_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_go_numbers(item) for item in value]
    # Go reads an integer that does not fit 64 bits as a float.
    beyond_int64 = isinstance(value, int) and not -(2**63) <= value < 2**63 and abs(value) < 10**308
    if isinstance(value, float) or beyond_int64:
        digits = Decimal(repr(float(value))).normalize()
        plain = value == 0 or 1e-6 <= abs(value) < 1e21
        return msgspec.Raw(format(digits, "f" if plain else "e").encode())
    return value


def digest(value: Any) -> int:
    """A hash of a value that ignores the order of keys. It is valid only within this process."""
    return hash(_encode_sorted(value))


def same(left: Any, right: Any) -> bool:
    """Whether two values are equal as JSON: 1 equals 1.0, but unlike in Python it does not equal true."""
    if left != right:
        return False
    if type(left) is str or _encode_sorted(left) == _encode_sorted(right):
        return True
    if isinstance(left, dict):
        return all(same(item, right[key]) for key, item in left.items())
    if isinstance(left, list):
        return all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool)


def flattened(text: bytes, levels: int) -> bytes:
    """Replace each list or object nested deeper than `levels` with a 0 padded with spaces.

    Every other byte keeps its offset, so positions in the result are valid in the original text.
    """
    result = bytearray(text)
    depth = 0
    start = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        mark = text[token.start()]
        if mark in b"[{":
            depth += 1
            if depth == levels + 1:
                start = token.start()
        elif mark in b"]}":
            if depth == levels + 1:
                result[start : token.end()] = b"0".ljust(token.end() - start)
            depth -= 1
    return bytes(result)
