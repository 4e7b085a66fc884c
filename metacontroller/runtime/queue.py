"""The work queue: each key is in one sync at a time, and changes go ahead of resyncs."""

import asyncio
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, NamedTuple, TypeVar

from metacontroller.runtime.clock import Clock

K = TypeVar("K", bound=Hashable)
_RESYNC_SHARE = 10
"""Every tenth key that is taken is a resync, so that a stream of changes cannot starve them."""
_TIMER_ERROR = 0.003
"""uvloop counts whole milliseconds on a coarse clock. A sync that came early would be followed by another."""


class Taken(NamedTuple, Generic[K]):
    """A key that a worker is to sync."""

    key: K
    triggers: tuple[str, ...]
    """Why it was added, each reason once."""
    waited: float
    """Seconds for which it was ready."""


class Statistics(NamedTuple):
    """A queue's state at one moment, for metrics."""

    changes: int
    resyncs: int
    adds: int
    running_for: list[float]
    """The age in seconds of each sync that is running."""

    @property
    def ready(self) -> int:
        """How many keys wait for a worker."""
        return self.changes + self.resyncs


class Queue(Generic[K]):
    """Hands keys to workers. A worker calls `take`, syncs the key, and calls `release`."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._changes: OrderedDict[K, float] = OrderedDict()
        self._resyncs: OrderedDict[K, float] = OrderedDict()
        self._triggers: dict[K, tuple[str, ...]] = {}
        self._running: dict[K, float] = {}
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._ready = asyncio.Semaphore(0)
        self._adds = 0
        self._takes = 0
        self._closed = False

    def add(self, key: K, trigger: str, urgent: bool = True) -> None:
        """Ask for a sync. However often that happens during one, exactly one more follows.

        A change is `urgent`, and a resync is not.
        """
        known = self._triggers.get(key, ())
        if trigger not in known:
            self._triggers[key] = (*known, trigger)
        if not known:
            self._adds += 1
            if key not in self._running:
                self._enqueue(key, urgent)
        elif urgent and key in self._resyncs:
            del self._resyncs[key]
            self._changes[key] = self._clock.now()

    def withdraw(self, key: K, trigger: str) -> None:
        """Take back a trigger that a running sync caused itself."""
        assert key in self._running
        triggers = self._triggers.pop(key, ())
        if others := tuple(each for each in triggers if each != trigger):
            self._triggers[key] = others

    def schedule(self, key: K, delay: float, trigger: str, urgent: bool) -> None:
        """Add the key after a delay. It has one timer, which this replaces and any earlier sync cancels."""
        self._cancel_timer(key)
        if not self._closed:
            loop = asyncio.get_running_loop()
            self._timers[key] = loop.call_later(delay + _TIMER_ERROR, self.add, key, trigger, urgent)

    async def take(self) -> Taken[K] | None:
        """Wait for the next key, which the caller must release. None once the queue is closed."""
        await self._ready.acquire()
        if self._closed:
            self._ready.release()
            return None
        self._takes += 1
        key, since = self._next_line().popitem(last=False)
        self._cancel_timer(key)
        now = self._clock.now()
        self._running[key] = now
        return Taken(key, self._triggers.pop(key), now - since)

    def release(self, key: K, rest: float = 0.0) -> None:
        """End a key's sync. It gets no other for `rest` seconds, whatever happens."""
        if rest:
            asyncio.get_running_loop().call_later(rest, self.release, key)
            return
        del self._running[key]
        if key in self._triggers:
            self._enqueue(key, urgent=True)

    def close(self) -> None:
        """Hand out no more keys, and wake the workers that wait for one."""
        self._closed = True
        self._ready.release()
        for key in list(self._timers):
            self._cancel_timer(key)

    def statistics(self) -> Statistics:
        """Describe the queue as it is now."""
        now = self._clock.now()
        running_for = [now - since for since in self._running.values()]
        return Statistics(len(self._changes), len(self._resyncs), self._adds, running_for)

    def _next_line(self) -> OrderedDict[K, float]:
        resync_is_due = self._resyncs and self._takes % _RESYNC_SHARE == 0
        return self._resyncs if resync_is_due or not self._changes else self._changes

    def _enqueue(self, key: K, urgent: bool) -> None:
        line = self._changes if urgent else self._resyncs
        line[key] = self._clock.now()
        self._ready.release()

    def _cancel_timer(self, key: K) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
