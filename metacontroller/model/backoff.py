"""How long to wait after failures."""

from typing import NamedTuple

_JITTER = 0.1


class Backoff(NamedTuple):
    """A delay in seconds that doubles with each failure in a row."""

    initial: float
    maximum: float

    def delay(self, failures: int, chance: float) -> float:
        """The delay after this many consecutive failures.

        `chance` is a random number from 0 to 1. It adds jitter, which only ever shortens the delay.
        """
        doubled = self.initial * 2.0 ** min(failures - 1, 64)
        return min(doubled, self.maximum) * (1 - _JITTER * chance)
