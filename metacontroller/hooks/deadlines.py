"""Timeouts for one hook's calls, which exclude the time that the hook spends waiting for us.

When a large reply has to wait for memory (see hooks/memory.py), we stop reading it. That delay is not the
hook's fault, so it must not make a call time out.
"""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from metacontroller.hooks.memory import Reservation

T = TypeVar("T")


class Deadlines:
    """Times each call to one hook, and pauses the timeouts while one of its replies waits for memory.

    All of the hook's calls are paused, because a hook that serves one request at a time cannot answer the
    others until we read that reply. The exception is a call whose sync holds a memory slot. Other replies may
    be waiting for that slot, so its timeout keeps running and guarantees that the slot is released.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._calls: dict[asyncio.Timeout, Reservation] = {}
        self._seconds_left: dict[asyncio.Timeout, float] = {}
        """The time that remains for each call whose timeout is paused."""
        self._waiting_replies = 0
        self._stopped_at = 0.0
        self._stopped_earlier = 0.0

    @property
    def seconds_stopped(self) -> float:
        """The total time for which the timeouts have been paused, including a pause in progress."""
        if not self._waiting_replies:
            return self._stopped_earlier
        return self._stopped_earlier + _now() - self._stopped_at

    async def within_timeout(self, call: Awaitable[T], reservation: Reservation) -> T:
        """Await one call, and raise TimeoutError if it takes too long, not counting pauses."""
        async with asyncio.timeout(self.seconds) as timeout:
            self._calls[timeout] = reservation
            if self._waiting_replies:
                self.update()
            try:
                return await call
            finally:
                del self._calls[timeout]
                self._seconds_left.pop(timeout, None)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Pause the timeouts for the duration of a block in which a reply waits for memory."""
        self._count_waiting_replies(1)
        try:
            yield
        finally:
            self._count_waiting_replies(-1)

    def update(self) -> None:
        """Pause or resume each call's timeout as needed. Call this after a sync acquires a slot."""
        now = _now()
        for timeout, reservation in self._calls.items():
            if timeout.expired():
                continue
            should_run = not self._waiting_replies or reservation.has_slot
            deadline = timeout.when()
            if should_run and deadline is None:
                timeout.reschedule(now + self._seconds_left.pop(timeout))
            elif not should_run and deadline is not None:
                self._seconds_left[timeout] = deadline - now
                timeout.reschedule(None)

    def _count_waiting_replies(self, change: int) -> None:
        self._stopped_earlier = self.seconds_stopped
        self._stopped_at = _now()
        self._waiting_replies += change
        self.update()


def _now() -> float:
    """The event loop's time, which its timers use."""
    return asyncio.get_running_loop().time()
