"""Keeps the values of Secrets out of the text that leaves the process.

A sync runs inside `scope()`, and whatever enters it is shown to `learn`. The exits (the log, the Event
recorder, conditions and previews) call `redact` themselves, so code that words a message need not.
Learning only keeps a reference. Nothing is decoded or searched until there is something to show.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from metacontroller.model import secrets
from metacontroller.model.objects import SECRETS, CachedObject, Resource

_NAMES = frozenset({"controller", "parent", "object", "action", "hook", "event"})
"""Fields that only name things. A Secret may hold the name of its namespace, which must still show."""
_OBJECTS = frozenset({"diff", "request", "reply"})
"""Fields that hold serialized objects, whose values were concealed beforehand with `scrubber()`.

A second pass would garble their structure: `apiVersion: v1` is also a line of a kubeconfig in a Secret.
"""
_LEFT_ALONE = _NAMES | _OBJECTS


class _Seen:
    """What one sync has handled. It is searched for Secrets only once there is text to redact."""

    __slots__ = ("deals_with_secrets", "scrubber", "unsearched", "values")

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.deals_with_secrets = False
        self.unsearched: list[Any] = []
        self.values: list[Collection[str]] = []
        self.scrubber: secrets.Scrubber | None = None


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
        seen.clear()


def learn_objects(resource: Resource, objects: Iterable[CachedObject]) -> None:
    """Hide the values of these objects, if they are Secrets. Call it for an empty result too."""
    if resource.kind == SECRETS.kind and (seen := _seen.get()):
        seen.deals_with_secrets = True
        seen.unsearched.extend(each for each in objects if each.body)


def learn_json(value: Any) -> None:
    """Hide the values of every Secret anywhere in a JSON value."""
    if seen := _seen.get():
        seen.unsearched.append(value)


def learn_values(values: Collection[str]) -> None:
    """Hide these very strings, such as a hook's token."""
    if values and (seen := _seen.get()):
        seen.values.append(values)


def scrubber() -> secrets.Scrubber:
    """A scrubber that knows every value which the current scope has learnt so far."""
    seen = _seen.get() or _Seen()
    seen.scrubber = seen.scrubber or secrets.Scrubber()
    while seen.values:
        seen.scrubber.add(seen.values.pop())
    while seen.unsearched:
        source = seen.unsearched.pop()
        value = source.decode() if isinstance(source, CachedObject) else source
        if found := list(secrets.values_in(value)):
            seen.deals_with_secrets = True
            seen.scrubber.add(found)
    seen.scrubber.deals_with_secrets = seen.deals_with_secrets
    return seen.scrubber


def redact(text: str) -> str:
    """The text without the values that the current scope has learnt."""
    return scrubber().scrub(text) if has_secrets() else text


def redact_fields(value: Any) -> Any:
    """A log line or a JSON document with all of its text redacted, but for names and serialized objects."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, list):
        return [redact_fields(item) for item in value]
    if isinstance(value, dict):
        return {name: item if name in _LEFT_ALONE else redact_fields(item) for name, item in value.items()}
    return value


def has_secrets() -> bool:
    """Whether `redact` may change anything here."""
    seen = _seen.get()
    return seen is not None and bool(seen.unsearched or seen.values or seen.scrubber)
