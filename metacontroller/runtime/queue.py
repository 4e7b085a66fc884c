"""The work queue: each key is in one sync at a time, and changes go ahead of resyncs."""

import asyncio
from collections import OrderedDict
from collections.abc import Container, Hashable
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


class _Line(Generic[K]):
    """Keys in the order in which they are due, each with the time since which it has waited."""

    def __init__(self) -> None:
        self.changes: OrderedDict[K, float] = OrderedDict()
        self.resyncs: OrderedDict[K, float] = OrderedDict()
        self._pops = 0

    def __len__(self) -> int:
        return len(self.changes) + len(self.resyncs)

    def __contains__(self, key: K) -> bool:
        return key in self.changes or key in self.resyncs

    def put(self, key: K, since: float, urgent: bool) -> None:
        keys = self.changes if urgent else self.resyncs
        keys[key] = since

    def promote(self, key: K, now: float) -> None:
        """Make a change of a resync, if the key waits here as one."""
        if key in self.resyncs:
            del self.resyncs[key]
            self.changes[key] = now

    def remove(self, key: K) -> None:
        keys = self.changes if key in self.changes else self.resyncs
        del keys[key]

    def pop(self) -> tuple[K, float, bool]:
        """The next key, since when it has waited, and whether it is urgent."""
        self._pops += 1
        resync_is_due = self.resyncs and self._pops % _RESYNC_SHARE == 0
        keys = self.resyncs if resync_is_due or not self.changes else self.changes
        key, since = keys.popitem(last=False)
        return key, since, keys is self.changes


class Queue(Generic[K]):
    """Hands keys to workers. A worker calls `take`, syncs the key, and calls `release`."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._line: _Line[K] = _Line()
        self._limited: Container[K] = ()
        self._most_limited = 0
        self._admitted: set[K] = set()
        """The limited keys that run, or are about to."""
        self._held_back: _Line[K] = _Line()
        """The limited keys whose turn came while as many as allowed were admitted."""
        self._triggers: dict[K, tuple[str, ...]] = {}
        self._running: dict[K, float] = {}
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._ready = asyncio.Semaphore(0)
        self._adds = 0
        self._closed = False

    def limit(self, keys: Container[K], most: int) -> None:
        """Run at most so many of these keys at once. Whoever takes a key out of `keys` must `add` it."""
        self._limited = keys
        self._most_limited = most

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
        elif key in self._held_back and key not in self._limited:
            self._held_back.remove(key)
            self._enqueue(key, urgent)
        elif urgent:
            for line in (self._line, self._held_back):
                line.promote(key, self._clock.now())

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
        while True:
            await self._ready.acquire()
            if self._closed:
                self._ready.release()
                return None
            key, since, urgent = self._line.pop()
            if self._admit(key):
                break
            self._held_back.put(key, since, urgent)
        self._cancel_timer(key)
        now = self._clock.now()
        self._running[key] = now
        return Taken(key, self._triggers.pop(key), now - since)

    def release(self, key: K, rest: float = 0.0) -> None:
        """End a key's sync. It gets no other for `rest` seconds, whatever happens."""
        if key in self._admitted:
            self._admitted.remove(key)
            self._admit_next()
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
        changes = len(self._line.changes) + len(self._held_back.changes)
        resyncs = len(self._line.resyncs) + len(self._held_back.resyncs)
        return Statistics(changes, resyncs, self._adds, running_for)

    def _admit(self, key: K) -> bool:
        """Whether the key may run now."""
        if key not in self._limited:
            return True
        if len(self._admitted) < self._most_limited:
            self._admitted.add(key)
        return key in self._admitted

    def _admit_next(self) -> None:
        """Hand a place that has come free to a key that was held back, so that no newcomer takes it."""
        if self._held_back:
            key, since, _ = self._held_back.pop()
            self._admitted.add(key)
            # It has had its turn, and must not keep the place empty while it waits for another.
            self._line.put(key, since, urgent=True)
            self._line.changes.move_to_end(key, last=False)
            self._ready.release()

    def _enqueue(self, key: K, urgent: bool) -> None:
        self._line.put(key, self._clock.now(), urgent)
        self._ready.release()

    def _cancel_timer(self, key: K) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
