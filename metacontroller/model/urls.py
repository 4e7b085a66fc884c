"""The parts of a hook's URL that may hold its key, and so are never shown: userinfo, query and fragment."""

import base64
import re
from collections.abc import Iterator
from urllib.parse import unquote, unquote_plus

_PARTS = re.compile(
    r"(?P<scheme>[^/?#]*//)?(?:(?P<userinfo>[^/?#]*)@)?(?P<place>[^?#]*)(?P<rest>.*)", re.DOTALL
)
"""Splits a URL into its parts. It matches any text, because a malformed URL must be redacted too."""
_MIN_KEY_LENGTH = 8
"""The length from which a query value is hidden wherever it appears.

A shorter value, as in `?mode=sync`, may be an ordinary word, so it is hidden only together with its name.
"""


def public(url: str) -> str:
    """A URL, or the path of one, without its userinfo, query and fragment."""
    parts = _split(url)
    return (parts["scheme"] or "") + parts["place"]


def private_parts(url: str) -> Iterator[str]:
    """The texts to hide wherever a hook or a library may quote this URL, or a piece of it."""
    parts = _split(url)
    if userinfo := parts["userinfo"]:
        username, _, password = userinfo.partition(":")
        yield base64.b64encode(unquote(f"{username}:{password}").encode()).decode()
        for text in (userinfo, password):
            yield from (text, unquote(text))
    pieces = [parts["rest"]]
    for parameter in re.split("[?&#]", parts["rest"]):
        _, equals, value = parameter.partition("=")
        if equals or len(parameter) >= _MIN_KEY_LENGTH:
            pieces.append(parameter)
        if len(value) >= _MIN_KEY_LENGTH:
            pieces.append(value)
    for piece in pieces:
        if piece.strip("?#"):
            yield from (piece, unquote(piece), unquote_plus(piece))


def _split(url: str) -> re.Match[str]:
    parts = _PARTS.fullmatch(url)
    assert parts
    return parts
