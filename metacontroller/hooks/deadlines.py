"""The timeouts of one hook's calls, which do not count the time that the hook spends waiting for us."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from metacontroller.hooks.memory import Reservation


class Deadlines:
    """Times each call of one hook, and stops the clock while we leave one of its replies unread.

    It stops for all of the hook's calls, since a hook that serves one at a time cannot get to the others.
    Only a call whose sync has a slot runs on: the rest may be waiting for that slot, so it has to end.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._calls: dict[asyncio.Timeout, Reservation] = {}
        self._seconds_left: dict[asyncio.Timeout, float] = {}
        """Of the calls whose clock is stopped."""
        self._unread = 0
        self._stopped_at = 0.0
        self._stopped_earlier = 0.0

    @property
    def seconds_stopped(self) -> float:
        """How long the clock has stood still in all."""
        if not self._unread:
            return self._stopped_earlier
        return self._stopped_earlier + _now() - self._stopped_at

    @asynccontextmanager
    async def timeout(self, reservation: Reservation) -> AsyncIterator[None]:
        """Raise TimeoutError if the block, one call, takes the hook too long."""
        async with asyncio.timeout(self.seconds) as timeout:
            self._calls[timeout] = reservation
            if self._unread:
                self.update()
            try:
                yield
            finally:
                del self._calls[timeout]
                self._seconds_left.pop(timeout, None)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Stop the clock for a block in which a reply waits for memory."""
        self._count_unread(1)
        try:
            yield
        finally:
            self._count_unread(-1)

    def update(self) -> None:
        """Stop or start each call's clock as need be. Call this when a sync has got a slot."""
        now = _now()
        for timeout, reservation in self._calls.items():
            if timeout.expired():
                continue
            should_run = not self._unread or reservation.has_slot
            deadline = timeout.when()
            if should_run and deadline is None:
                timeout.reschedule(now + self._seconds_left.pop(timeout))
            elif not should_run and deadline is not None:
                self._seconds_left[timeout] = deadline - now
                timeout.reschedule(None)

    def _count_unread(self, change: int) -> None:
        self._stopped_earlier = self.seconds_stopped
        self._stopped_at = _now()
        self._unread += change
        self.update()


def _now() -> float:
    """The time that the event loop's timers run on."""
    return asyncio.get_running_loop().time()
