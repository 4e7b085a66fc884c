"""Parses a hook's URL so that it is sent exactly as the user wrote it.

aiohttp would normalise escapes, dot segments and a default port, which breaks a signed URL. Existing hooks
were written against Go's HTTP client, which leaves all three alone, so this module does too.
"""

import base64
import re
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import quote, unquote_to_bytes, urlsplit

from yarl import URL

_WELL_ESCAPED_PATH = re.compile(r"(?:[-\w.~!$&'()*+,;=:@/\[\]]|%[0-9A-Fa-f]{2})*", re.ASCII)
_BREAKS_A_REQUEST_LINE = re.compile("[\x00-\x20\x7f\udc80-\udcff]")
"""Spaces, control characters, and the bytes of a Location header that were not UTF-8."""


@dataclass(frozen=True)
class Address:
    """The parts of a URL that a request is made from."""

    scheme: str
    userinfo: str
    host: str
    """The host, including its port if the URL has one."""
    path: str
    query: str
    """The query string, including its question mark, which is sent even if nothing follows it."""

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Split a URL, or a relative reference to one. Raises ValueError if it is neither."""
        text, _, _ = text.partition("#")
        parts = urlsplit(text)
        userinfo, _, host = parts.netloc.rpartition("@")
        query = "?" + _BREAKS_A_REQUEST_LINE.sub(_escape_match, parts.query) if "?" in text else ""
        return cls(parts.scheme, userinfo, host, _escape_path(parts.path), query)

    @cached_property
    def url(self) -> URL:
        """The address for aiohttp, in a form that it sends unchanged."""
        # Parsing the origin converts the host to lower case and to ASCII, as DNS and TLS require.
        origin = URL(f"{self.scheme}://{self.host}")
        target = (self.path or "/") + self.query
        # The query goes in as part of the path, since yarl would drop a lone question mark.
        return URL.build(scheme=self.scheme, authority=origin.raw_authority, path=target, encoded=True)

    @cached_property
    def headers(self) -> dict[str, str]:
        """The headers that are derived from the URL: Host, and Authorization if it has a username."""
        headers = {}
        if self.host.isascii() and "%" not in self.host:
            headers["Host"] = self.host.removesuffix(":")
        if self.userinfo:
            username, _, password = self.userinfo.partition(":")
            token = base64.b64encode(_unescape(f"{username}:{password}"))
            headers["Authorization"] = f"Basic {token.decode()}"
        return headers

    def same_origin(self, other: "Address") -> bool:
        """Whether two addresses share a scheme, host and port, and so may get the same credentials."""
        return (self.scheme, self.url.host, self.url.port) == (other.scheme, other.url.host, other.url.port)

    def redirected(self, location: str) -> "Address":
        """Resolve a Location header against this address, following RFC 3986, section 5.2."""
        reference = Address.parse(location)
        if reference.scheme or reference.host:
            target = replace(reference, scheme=reference.scheme or self.scheme)
        elif reference.path.startswith("/"):
            target = replace(self, path=reference.path, query=reference.query)
        elif reference.path:
            folder, _, _ = self.path.rpartition("/")
            target = replace(self, path=f"{folder}/{reference.path}", query=reference.query)
        else:
            target = replace(self, query=reference.query or self.query)
        if target.scheme not in ("http", "https") or not target.host:
            raise ValueError("it redirected to something that is not an http or https URL")
        return replace(target, path=_without_dot_segments(target.path))

    def __str__(self) -> str:
        """The address for messages: without the password and the query, which may hold a signature."""
        return f"{self.scheme}://{self.host}{self.path}"


def _escape_path(path: str) -> str:
    """Escape a path as Go does: if any character needs escaping, unescape and escape the whole path."""
    if _WELL_ESCAPED_PATH.fullmatch(path):
        return path
    return quote(_unescape(path), safe="$&+,/:;=@")


def _escape_match(match: re.Match[str]) -> str:
    return quote(match[0], errors="surrogateescape")


def _unescape(text: str) -> bytes:
    return unquote_to_bytes(text.encode(errors="surrogateescape"))


def _without_dot_segments(path: str) -> str:
    segments = path.split("/")[1:]
    kept: list[str] = []
    for segment in segments:
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    if segments and segments[-1] in (".", ".."):
        kept.append("")
    return "/" + "/".join(kept)
