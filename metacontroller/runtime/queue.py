"""The work queue: each key is in one sync at a time, and changes go ahead of resyncs."""

import asyncio
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, NamedTuple, TypeVar

from metacontroller.runtime.clock import Clock

K = TypeVar("K", bound=Hashable)
_RESYNC_SHARE = 10
"""Every tenth turn goes to a resync, so that a stream of changes cannot starve them."""
_TIMER_ERROR = 0.003
"""uvloop counts whole milliseconds on a coarse clock. A sync that came early would be followed by another."""


class Taken(NamedTuple, Generic[K]):
    key: K
    triggers: tuple[str, ...]
    waited: float


class Statistics(NamedTuple):
    changes: int
    resyncs: int
    adds: int
    running_for: list[float]

    @property
    def ready(self) -> int:
        return self.changes + self.resyncs


class Queue(Generic[K]):
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._changes: OrderedDict[K, float] = OrderedDict()
        self._resyncs: OrderedDict[K, float] = OrderedDict()
        self._triggers: dict[K, tuple[str, ...]] = {}
        self._running: dict[K, float] = {}
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._ready = asyncio.Semaphore(0)
        self._adds = self._turns = 0
        self._closed = False

    def add(self, key: K, trigger: str, urgent: bool = True) -> None:
        """Ask for a sync. However often that happens during one, exactly one more follows."""
        known = self._triggers.get(key, ())
        if trigger not in known:
            self._triggers[key] = (*known, trigger)
        if not known:
            self._adds += 1
            if key not in self._running:
                self._line_up(key, urgent)
        elif urgent and key in self._resyncs:
            del self._resyncs[key]
            self._changes[key] = self._clock.now()

    def withdraw(self, key: K, trigger: str) -> None:
        """Take back a trigger that a running sync caused itself."""
        assert key in self._running
        if others := tuple(each for each in self._triggers.pop(key, ()) if each != trigger):
            self._triggers[key] = others

    def schedule(self, key: K, delay: float, trigger: str, urgent: bool) -> None:
        """Set the key's one timer. Any earlier sync cancels it."""
        self._cancel_timer(key)
        if not self._closed:
            loop = asyncio.get_running_loop()
            self._timers[key] = loop.call_later(delay + _TIMER_ERROR, self.add, key, trigger, urgent)

    async def take(self) -> Taken[K] | None:
        """The next key, which the caller must release; None once the queue is closed."""
        await self._ready.acquire()
        if self._closed:
            self._ready.release()
            return None
        self._turns += 1
        fair = self._resyncs and self._turns % _RESYNC_SHARE == 0
        key, since = (self._resyncs if fair or not self._changes else self._changes).popitem(last=False)
        self._cancel_timer(key)
        now = self._running[key] = self._clock.now()
        return Taken(key, self._triggers.pop(key), now - since)

    def release(self, key: K, rest: float = 0.0) -> None:
        """End a turn. The key gets no other for `rest` seconds, whatever happens."""
        if rest:
            asyncio.get_running_loop().call_later(rest, self.release, key)
            return
        del self._running[key]
        if key in self._triggers:
            self._line_up(key, True)

    def close(self) -> None:
        self._closed = True
        self._ready.release()
        for key in list(self._timers):
            self._cancel_timer(key)

    def statistics(self) -> Statistics:
        now = self._clock.now()
        running_for = [now - since for since in self._running.values()]
        return Statistics(len(self._changes), len(self._resyncs), self._adds, running_for)

    def _line_up(self, key: K, urgent: bool) -> None:
        (self._changes if urgent else self._resyncs)[key] = self._clock.now()
        self._ready.release()

    def _cancel_timer(self, key: K) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
