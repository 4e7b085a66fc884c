"""A token bucket, for limiting the rate of API requests and Events."""

from metacontroller.runtime.clock import Clock


class TokenBucket:
    """Allows `burst` uses at once, and `rate` a second in the long run."""

    __slots__ = ("_burst", "_clock", "_filled_at", "_rate", "_tokens")

    def __init__(self, rate: float, burst: int, clock: Clock) -> None:
        self._rate = rate
        self._burst = burst
        self._clock = clock
        self._tokens = float(burst)
        self._filled_at = clock.now()

    def tokens(self) -> float:
        """How many uses are allowed right now."""
        now = self._clock.now()
        self._tokens = min(self._burst, self._tokens + (now - self._filled_at) * self._rate)
        self._filled_at = now
        return self._tokens

    def take(self, needs: float) -> bool:
        """Take one token if at least `needs` are available, and return whether one was taken."""
        if self.tokens() < needs:
            return False
        self._tokens -= 1
        return True

    def reserve(self) -> float:
        """Take a token even if none is available yet, and return the seconds to wait before using it."""
        self._tokens = self.tokens() - 1
        return max(0.0, -self._tokens / self._rate)
