"""Polling assertions and free ports."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

from metacontroller.dev.ports import claim_port

T = TypeVar("T")
NOT_THERE_YET = (KeyError, IndexError, TypeError, OSError)
_claims = ExitStack()


def eventually(check: Callable[[], T], what: str, timeout: float = 30) -> T:
    """Return the first truthy result of `check`, or fail naming `what`."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            last: object = check()
            if last:
                return last
        except NOT_THERE_YET as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"not within {timeout}s: {what} (last: {last!r})")
        time.sleep(0.05)


def steadily(check: Callable[[], object], what: str, seconds: float = 1.5) -> None:
    """Fail if `check` is ever falsy during `seconds`."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert check(), f"stopped holding: {what}"
        time.sleep(0.05)


def free_port() -> int:
    """A port that no other test, in this worker or another, is given before this process ends."""
    return _claims.enter_context(claim_port())
