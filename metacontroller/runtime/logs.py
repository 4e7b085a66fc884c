"""Logging: JSON lines, or readable ones on a terminal."""

import logging
import os
import sys
from collections.abc import Hashable
from typing import Any

import msgspec

from metacontroller.runtime import redaction
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.imports import standing_in

with standing_in({"rich": None}):
    import structlog
    from structlog.typing import EventDict, FilteringBoundLogger, Processor

DIFFS = 5
BODIES = 6
log: FilteringBoundLogger = structlog.get_logger()

_verbosity = 0
_said: set[Hashable] = set()
_encode = msgspec.json.Encoder(enc_hook=str).encode
_UNITS_A_SECOND = {"epoch": 1, "millis": 1e3, "nano": 1e9, "nanos": 1e9}
_NAMED_LEVELS = {"debug": 1, "info": 0, "error": -1, "panic": -2}


def verbosity_of(level: str) -> int:
    if level.lower() in _NAMED_LEVELS:
        return _NAMED_LEVELS[level.lower()]
    if level.isdecimal() and int(level) > 0:
        return int(level)
    raise ValueError("must be debug, info, error, panic or a positive number")


def configure(verbosity: int, clock: Clock, *, readable: bool, time_encoding: str = "rfc3339") -> None:
    global _verbosity
    _verbosity = verbosity

    def as_json(_: Any, level: str, line: EventDict) -> str:
        unit = _UNITS_A_SECOND.get(time_encoding)
        at = clock.unix_time() * unit if unit else clock.timestamp("milliseconds")
        level = "error" if level == "exception" else level
        return _encode({"level": level, "ts": at, "msg": line.pop("event"), **line}).decode()

    processors: list[Processor] = [as_json]
    if readable:
        colours = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
        processors = [
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("%H:%M:%S", utc=False),
            _escape_controls,
            # The rich formatter would print local variables, which may hold Secrets.
            structlog.dev.ConsoleRenderer(
                colors=colours, sort_keys=False, exception_formatter=structlog.dev.plain_traceback
            ),
        ]
    least = {0: logging.INFO, -1: logging.ERROR, -2: logging.CRITICAL}.get(verbosity, logging.DEBUG)
    structlog.configure(
        processors=[structlog.processors.format_exc_info, _redact, *processors],
        wrapper_class=structlog.make_filtering_bound_logger(least),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(handlers=[_Libraries()], level=logging.WARNING, force=True)


def wants(verbosity: int) -> bool:
    return _verbosity >= verbosity


def once(message: str, about: Hashable = None, **fields: Any) -> None:
    """Warn of a lasting circumstance, such as a missing optional right, one time only."""
    if (message, about) not in _said:
        _said.add((message, about))
        log.warning(message, **fields)


def printable(text: str) -> str:
    """Users' text, with whatever a terminal would act on spelled out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _redact(_: Any, __: str, line: EventDict) -> EventDict:
    return redaction.redact_fields(line) if redaction.has_secrets() else line


def _escape_controls(_: Any, __: str, line: EventDict) -> EventDict:
    return {name: printable(value) if isinstance(value, str) else value for name, value in line.items()}


class _Libraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log.warning(record.getMessage(), logger=record.name, exc_info=record.exc_info)
