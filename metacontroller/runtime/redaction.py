"""Keeps the values of Secrets out of the text that leaves the process.

A Secret's value can turn up in almost any message: a hook may quote its request in an error, and the API
server may quote a field that it refuses. Instead of trusting every piece of code that builds a message, we
collect the values that a sync has handled, and remove them where text leaves the process.

Each sync runs inside a `Scope`. Code that reads objects, decodes a reply or uses a credential passes it to
`learn_objects`, `learn_json` or `learn_values`. The exits (the log, the Event recorder, conditions and
previews) then call `redact` or `redact_fields`. The scope is a context variable, so it covers the tasks that
the sync starts, and concurrent syncs do not share values. model/secrets.py does the actual matching.

Learning only stores a reference. Nothing is decoded or searched until there is text to redact, so a sync that
reports nothing pays almost nothing.

Only values that the current scope has learned are hidden, and outside a scope nothing is. New code that reads
a Secret must therefore call a `learn_` function, and text must be redacted before the scope ends.
"""

from collections.abc import Collection, Iterable
from contextvars import ContextVar
from typing import Any

from metacontroller.model import secrets
from metacontroller.model.objects import SECRETS, CachedObject, Resource

_NAME_FIELDS = frozenset({"controller", "parent", "object", "action", "hook", "event"})
"""Fields that hold only names, and are not redacted.

A Secret's value may equal a name, such as that of its namespace, and the name must still be readable.
"""
_OBJECT_FIELDS = frozenset({"diff", "request", "reply"})
"""Fields that hold serialized objects, whose values were already hidden with `scrubber()`.

Redacting the serialized text would garble its structure. For example, `apiVersion: v1` is also a line of any
kubeconfig that is stored in a Secret.
"""
_UNREDACTED_FIELDS = _NAME_FIELDS | _OBJECT_FIELDS


class Scope:
    """In this block and in the tasks that it starts, `redact` hides the values that were learned there."""

    __slots__ = ("_token", "deals_with_secrets", "scrubber", "unsearched", "values")

    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self.deals_with_secrets = False
        self.unsearched: list[Any] = []
        self.values: list[Collection[str]] = []
        self.scrubber: secrets.Scrubber | None = None

    def __enter__(self) -> None:
        self._token = _current_scope.set(self)

    def __exit__(self, *_: object) -> None:
        _current_scope.reset(self._token)
        # Timers and connections that were created in the block keep a copy of its context. Empty the scope,
        # or they would keep the sync's objects in memory.
        self._clear()


_current_scope: ContextVar[Scope | None] = ContextVar("redaction_scope", default=None)


def learn_objects(resource: Resource, objects: Iterable[CachedObject]) -> None:
    """Hide the values of these objects, if they are Secrets.

    Call this for an empty result too. A Secret that has been deleted may have left copies of its values in
    other objects: see `Scrubber.deals_with_secrets`.
    """
    if resource.kind == SECRETS.kind and (state := _current_scope.get()):
        state.deals_with_secrets = True
        state.unsearched.extend(obj for obj in objects if obj.body)


def learn_json(value: Any) -> None:
    """Hide the values of every Secret anywhere in a JSON value."""
    if state := _current_scope.get():
        state.unsearched.append(value)


def learn_values(values: Collection[str]) -> None:
    """Hide these exact strings, such as a hook's token."""
    if values and (state := _current_scope.get()):
        state.values.append(values)


def scrubber() -> secrets.Scrubber:
    """Return a scrubber for every value that the current scope has learned so far."""
    state = _current_scope.get() or Scope()
    state.scrubber = state.scrubber or secrets.Scrubber()
    while state.values:
        state.scrubber.add(state.values.pop())
    while state.unsearched:
        source = state.unsearched.pop()
        value = source.decode() if isinstance(source, CachedObject) else source
        if secret_values := list(secrets.values_in(value)):
            state.deals_with_secrets = True
            state.scrubber.add(secret_values)
    state.scrubber.deals_with_secrets = state.deals_with_secrets
    return state.scrubber


def redact(text: str) -> str:
    """Replace every value that the current scope has learned with a placeholder."""
    return scrubber().scrub(text) if has_secrets() else text


def redact_fields(value: Any) -> Any:
    """Redact every string in a log line or JSON document, except for names and serialized objects."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, list):
        return [redact_fields(item) for item in value]
    if isinstance(value, dict):
        return {
            name: item if name in _UNREDACTED_FIELDS else redact_fields(item) for name, item in value.items()
        }
    return value


def has_secrets() -> bool:
    """Whether the current scope has learned anything that `redact` might have to hide."""
    state = _current_scope.get()
    return state is not None and bool(state.unsearched or state.values or state.scrubber)
