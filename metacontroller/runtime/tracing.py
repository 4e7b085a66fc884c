"""Gives each sync a trace: an ID for its log lines and hook calls, and an account of where its time went.

The ID and the times need no library, and are always kept. If OpenTelemetry's variables name a collector,
`telemetry.py` installs an `Exporter`, and each sync, hook call and API request also becomes a span. Nothing
of OpenTelemetry is imported otherwise.

A span holds only names, and an error message that has been redacted. It never holds a body or a query.
"""

import random
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Protocol, Self

from metacontroller.model.errors import ApiError
from metacontroller.runtime.clock import Clock

Attributes = Mapping[str, str | int]


class Span(Protocol):
    """A span that has begun."""

    @property
    def traceparent(self) -> str:
        """The span's identity, as the W3C header has it."""

    def end(self, attributes: Attributes, error: str | None) -> None:
        """End the span. `error` marks it as failed."""


class Exporter(Protocol):
    """Begins the spans that are sent to a collector."""

    def begin(self, name: str, parent: Span | None) -> Span:
        """Begin the span of a sync or, within `parent`, of a request."""


exporter: Exporter | None = None
_current: ContextVar["Trace | None"] = ContextVar("trace", default=None)


class _Account:
    """The number of requests of one kind, and for how long at least one of them was under way."""

    __slots__ = ("_busy_since", "_clock", "_running", "_seconds", "count")

    def __init__(self, clock: Clock) -> None:
        self.count = self._running = 0
        self._seconds = self._busy_since = 0.0
        self._clock = clock

    def begin(self) -> None:
        if not self._running:
            self._busy_since = self._clock.now()
        self.count += 1
        self._running += 1

    def end(self) -> None:
        self._running -= 1
        if not self._running:
            self._seconds += self._clock.now() - self._busy_since

    @property
    def seconds(self) -> float:
        """The time so far. A request may outlast the sync, as the first list of a related kind can."""
        return self._seconds + (self._clock.now() - self._busy_since if self._running else 0)


class Trace:
    """A context manager around one sync. It covers the tasks that the sync starts, until the sync ends."""

    __slots__ = ("_began", "_names", "_token", "api", "clock", "hooks", "id", "is_open", "span")

    def __init__(self, clock: Clock, controller: str, parent: object) -> None:
        self.clock = clock
        self.hooks, self.api = _Account(clock), _Account(clock)
        self.span = exporter.begin(f"sync {controller}", None) if exporter else None
        self.id = self.span.traceparent[3:35] if self.span else _new_id(128)
        self.is_open = True
        self._names = controller, parent
        self._began = clock.now()

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)
        self.conclude((), "the sync was cancelled")
        # A watch that the sync has started keeps its context, and must not add to the trace any longer.
        self.is_open = False

    def conclude(self, triggers: Sequence[str], error: str | None) -> None:
        """End the sync's span, unless it has ended. `error` must already be redacted."""
        if self.span:
            controller, parent = self._names
            attributes = {"controller": controller, "parent": str(parent), "trigger": ", ".join(triggers)}
            self.span.end({f"metacontroller.{name}": value for name, value in attributes.items()}, error)
            self.span = None

    @property
    def seconds(self) -> float:
        """How long the sync has taken."""
        return self.clock.now() - self._began

    def breakdown(self) -> dict[str, float]:
        """The fields of a log line that says where the time went. Requests that overlap count once."""
        seconds = self.seconds
        return {
            "seconds": round(seconds, 3),
            "hookCalls": self.hooks.count,
            "secondsInHooks": round(self.hooks.seconds, 3),
            "apiRequests": self.api.count,
            "secondsInApi": round(self.api.seconds, 3),
            "secondsInDaemon": round(max(0, seconds - self.hooks.seconds - self.api.seconds), 3),
        }


class Request:
    """A context manager around one hook call or API request. Outside a sync it records nothing."""

    __slots__ = ("_account", "_method", "_span", "_target", "_trace", "status")

    def __init__(self, method: str, target: str, *, hook: str = "") -> None:
        """`target` is the URL or its path, and `hook` the name of the hook that is called, if one is."""
        self.status = 0
        """The HTTP status of the answer, once there is one."""
        self._trace = trace = current()
        self._account = trace and (trace.hooks if hook else trace.api)
        self._method, self._target = method, target
        self._span = None
        if exporter and trace and trace.span:
            self._span = exporter.begin(f"{hook} hook" if hook else method, trace.span)

    @property
    def traceparent(self) -> str:
        """The header that makes the receiver's spans part of this trace."""
        if self._span:
            return self._span.traceparent
        # The flag says "sampled". OpenTelemetry's default sampler follows it, so a hook that exports its own
        # spans would otherwise drop all of them only because the daemon exports none.
        return f"00-{self._trace.id if self._trace else _new_id(128)}-{_new_id(64)}-01"

    def __enter__(self) -> Self:
        if self._account:
            self._account.begin()
        return self

    def __exit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, _: object
    ) -> None:
        if self._account:
            self._account.end()
        if self._span:
            status = error.code if isinstance(error, ApiError) else self.status
            attributes: dict[str, str | int] = {
                "http.request.method": self._method,
                "url.path" if self._target.startswith("/") else "url.full": self._target.partition("?")[0],
            }
            if status:
                attributes["http.response.status_code"] = status
            self._span.end(attributes, error_type.__name__ if error_type else None)


def current() -> Trace | None:
    """The trace of the sync that is running, if there is one."""
    trace = _current.get()
    return trace if trace and trace.is_open else None


def _new_id(bits: int) -> str:
    return (random.getrandbits(bits) or 1).to_bytes(bits // 8).hex()
