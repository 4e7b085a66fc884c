"""Logging: JSON lines, or readable ones on a terminal."""

import logging
import os
import sys
from collections.abc import Hashable
from typing import Any

import msgspec

from metacontroller.runtime import redaction, tracing
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.imports import standing_in
from metacontroller.runtime.text import printable

# structlog loads rich if it is installed, for tracebacks that we never use. Only our commands need rich.
# tests/unit/runtime/test_imports.py fails when this no longer keeps it out.
with standing_in({"rich": None}):
    import structlog
    from structlog.typing import EventDict, FilteringBoundLogger, Processor

DIFFS = 5
"""The verbosity from which each hook call and each write's diff is logged."""
BODIES = 6
"""The verbosity from which hooks' requests and replies are logged."""
log: FilteringBoundLogger = structlog.get_logger()

_verbosity = 0
_warned_of: set[Hashable] = set()
_encode = msgspec.json.Encoder(enc_hook=str).encode
_UNITS_PER_SECOND = {"epoch": 1, "millis": 1e3, "nano": 1e9, "nanos": 1e9}
_NAMED_LEVELS = {"debug": 1, "info": 0, "error": -1, "panic": -2}
_MIN_LEVELS = {0: logging.INFO, -1: logging.ERROR, -2: logging.CRITICAL}


def verbosity_of(level: str) -> int:
    """Parse the value of --zap-log-level. The result is 0 for info, and higher for more detail."""
    if level.lower() in _NAMED_LEVELS:
        return _NAMED_LEVELS[level.lower()]
    if level.removeprefix("+").isdecimal() and int(level) > 0:
        return int(level)
    raise ValueError("must be debug, info, error, panic or a positive number")


def configure(verbosity: int, clock: Clock, *, readable: bool, time_encoding: str = "rfc3339") -> None:
    """Send the log to standard error: as JSON lines, or if `readable` as text for a person."""
    global _verbosity
    _verbosity = verbosity
    rendering = _as_text() if readable else [_as_json(clock, time_encoding)]
    structlog.configure(
        processors=[structlog.processors.format_exc_info, _redact, _add_trace_id, *rendering],
        wrapper_class=structlog.make_filtering_bound_logger(_MIN_LEVELS.get(verbosity, logging.DEBUG)),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(handlers=[_LibraryHandler()], level=logging.WARNING, force=True)


def wants(verbosity: int) -> bool:
    """Whether lines of this verbosity are logged. Check this before building an expensive line."""
    return _verbosity >= verbosity


def once(message: str, about: Hashable = None, **fields: Any) -> None:
    """Log a warning only once for each `message` and `about`, such as for a missing optional permission."""
    if (message, about) not in _warned_of:
        _warned_of.add((message, about))
        log.warning(message, **fields)


def _as_json(clock: Clock, time_encoding: str) -> Processor:
    units_per_second = _UNITS_PER_SECOND.get(time_encoding)

    def render(_: Any, level: str, line: EventDict) -> str:
        now = clock.unix_time() * units_per_second if units_per_second else clock.timestamp("milliseconds")
        level = "error" if level == "exception" else level
        message = line.pop("event")
        return _encode({"level": level, "ts": now, "msg": message, **line}).decode()

    return render


def _as_text() -> list[Processor]:
    colours = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
    return [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("%H:%M:%S", utc=False),
        _escape_controls,
        # The rich formatter would print local variables, which may hold Secrets.
        structlog.dev.ConsoleRenderer(
            colors=colours, sort_keys=False, exception_formatter=structlog.dev.plain_traceback
        ),
    ]


def _redact(_: Any, __: str, line: EventDict) -> EventDict:
    return redaction.redact_fields(line) if redaction.has_secrets() else line


def _add_trace_id(_: Any, __: str, line: EventDict) -> EventDict:
    if trace := tracing.current():
        line["trace_id"] = trace.id
    return line


def _escape_controls(_: Any, __: str, line: EventDict) -> EventDict:
    return {name: printable(value) if isinstance(value, str) else value for name, value in line.items()}


class _LibraryHandler(logging.Handler):
    """Forwards to our log what libraries log through the standard `logging` module."""

    def emit(self, record: logging.LogRecord) -> None:
        log.warning(record.getMessage(), logger=record.name, exc_info=record.exc_info)
