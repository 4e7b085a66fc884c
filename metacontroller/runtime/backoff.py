"""How long to wait: after failures, and between requests."""

import random
import time
from typing import NamedTuple

_JITTER = 0.1


class Backoff(NamedTuple):
    initial: float
    maximum: float

    def delay(self, failures: int) -> float:
        """The wait after so many failures in a row. Jitter only shortens it, so the maximum holds."""
        doubled = self.initial * 2.0 ** min(failures - 1, 64)
        return min(doubled, self.maximum) * (1 - _JITTER * random.random())


class TokenBucket:
    __slots__ = ("_burst", "_filled_at", "_rate", "_tokens")

    def __init__(self, rate: float, burst: int) -> None:
        self._rate, self._burst = rate, burst
        self._tokens, self._filled_at = float(burst), time.monotonic()

    def tokens(self) -> float:
        now = time.monotonic()
        self._tokens = min(self._burst, self._tokens + (now - self._filled_at) * self._rate)
        self._filled_at = now
        return self._tokens

    def reserve(self) -> float:
        """Take a token, on credit if need be, and say how long to wait before using it."""
        self._tokens = self.tokens() - 1
        return max(0.0, -self._tokens / self._rate)
