"""Keeps the values of Secrets out of the text that leaves the process.

A sync runs inside `scope()`, and whatever enters it is shown to `learn`. The exits (the log, the Event
recorder, conditions and previews) call `redact` themselves, so code that words a message need not.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from metacontroller.model import secrets
from metacontroller.model.objects import SECRETS, CachedObject, Resource

_NAMES = frozenset({"controller", "parent", "object", "action", "hook", "event"})
"""Fields that only name things. A Secret may hold the name of its namespace, which must still show."""


class _Seen:
    """What one sync has handled. It is searched for Secrets only once there is text to redact."""

    __slots__ = ("scrubber", "unsearched")

    def __init__(self) -> None:
        self.unsearched: list[Any] = []
        self.scrubber: secrets.Scrubber | None = None

    def hide(self, values: Iterable[str]) -> None:
        self.scrubber = self.scrubber or secrets.Scrubber()
        self.scrubber.add(values)


_seen: ContextVar[_Seen | None] = ContextVar("seen", default=None)


@contextmanager
def scope() -> Iterator[None]:
    """Within the block, and in the tasks that it starts, `redact` hides every value that was learnt there."""
    seen = _Seen()
    token = _seen.set(seen)
    try:
        yield
    finally:
        _seen.reset(token)
        # Timers and connections that began in the block keep a copy of its context.
        seen.unsearched.clear()
        seen.scrubber = None


def learn_objects(resource: Resource, objects: Iterable[CachedObject]) -> None:
    """Hide the values of these objects, if they are Secrets."""
    if resource.kind == SECRETS.kind and (seen := _seen.get()):
        seen.unsearched.extend(each for each in objects if each.body)


def learn_json(value: Any) -> None:
    """Hide the values of every Secret anywhere in a JSON value."""
    if seen := _seen.get():
        seen.unsearched.append(value)


def learn_values(values: Iterable[str]) -> None:
    """Hide these very strings, such as a hook's token."""
    if seen := _seen.get():
        seen.hide(values)


def redact(text: str) -> str:
    """The text without the values that the current scope has learnt."""
    seen = _seen.get()
    if seen is None:
        return text
    while seen.unsearched:
        source = seen.unsearched.pop()
        value = source.decode() if isinstance(source, CachedObject) else source
        if found := list(secrets.values_in(value)):
            seen.hide(found)
    return seen.scrubber.scrub(text) if seen.scrubber else text


def redact_fields(value: Any) -> Any:
    """A log line or a JSON document with all of its text redacted, but for the fields that hold names."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, list):
        return [redact_fields(item) for item in value]
    if isinstance(value, dict):
        return {name: item if name in _NAMES else redact_fields(item) for name, item in value.items()}
    return value


def has_secrets() -> bool:
    """Whether `redact` may change anything here."""
    seen = _seen.get()
    return seen is not None and bool(seen.unsearched or seen.scrubber)
