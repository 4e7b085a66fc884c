"""The work queue, which hands each controller's parents to its workers.

Watch events arrive faster than parents can be synced, and two workers must never sync the same parent. As in
client-go's workqueue, a key is therefore queued at most once however often it is added, and a key that is
added during its own sync is queued again when that sync ends. Each `add` names a trigger, and the worker
receives all the triggers that have accumulated.

The queue adds four things to that design:

- Priority. Changes are taken before resyncs and retries, so that resyncing many parents does not delay a
  user's edit. Every tenth turn goes to a waiting resync, so that changes cannot starve resyncs either.
- Fairness. Keys belong to groups, which for parents are their namespaces. A free worker goes to the group
  with the fewest running syncs, and groups with equally few take turns. So a namespace whose hook calls hang
  delays another one only until the first of those calls times out.
- One timer for each key, used for retries and resyncs. Scheduling replaces the timer, and taking the key
  cancels it, because each sync decides again when the next is due.
- A concurrency limit for a subset of the keys, so that a canary hook that hangs cannot occupy every worker. A
  limited key whose turn comes while the limit is reached moves to a second line, `_held_back`. It returns to
  the front of the main line when another limited key finishes.

A key is in at most one of `_line`, `_held_back` and `_running`. It has an entry in `_triggers` exactly when a
sync has been requested and has not yet begun. Until the queue is closed, the `_ready` semaphore counts the
keys in `_line`.
"""

import asyncio
from collections import Counter, OrderedDict
from collections.abc import Callable, Container, Hashable, Mapping
from contextvars import Context
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

import msgspec

from metacontroller.runtime.clock import Clock

K = TypeVar("K", bound=Hashable)
_RESYNC_SHARE = 10
"""Every tenth turn goes to a waiting resync, so that a stream of changes cannot starve resyncs."""
_MANY = 4
"""From how many keys syncs form a batch. Fewer have too little work to share. See runtime/pacing.py."""
_TIMER_MARGIN_SECONDS = 0.003
"""Added to every delay, because uvloop counts whole milliseconds on a coarse clock and can fire early.

A sync that ran before it was due would have to be followed by another.
"""


class Taken(msgspec.Struct, Generic[K], frozen=True):
    """A key that a worker is to sync."""

    key: K
    triggers: tuple[str, ...]
    """The reasons for which the key was added, without duplicates."""
    waited: float
    """How many seconds the key waited for a worker."""
    is_one_of_many: bool
    """Whether it is one of many changes that wait or run, or a resync with many keys waiting behind it."""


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


class _Turns(Generic[K]):
    """Keys that wait, in a FIFO queue for each group. The groups take turns."""

    def __init__(self, group_of: Callable[[K], Hashable]) -> None:
        self._group_of = group_of
        self._since: dict[K, float] = {}
        """When each key began to wait."""
        self._groups: OrderedDict[Hashable, OrderedDict[K, None]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._since)

    def __contains__(self, key: K) -> bool:
        return key in self._since

    def put(self, key: K, since: float, *, first: bool = False) -> None:
        group = self._group_of(key)
        self._since[key] = since
        self._groups.setdefault(group, OrderedDict())[key] = None
        if first:
            self._groups[group].move_to_end(key, last=False)
            self._groups.move_to_end(group, last=False)

    def remove(self, key: K) -> float:
        """Take a key out, and return when it began to wait."""
        group = self._group_of(key)
        del self._groups[group][key]
        if not self._groups[group]:
            del self._groups[group]
        return self._since.pop(key)

    def pop(self, busy: Mapping[Hashable, int]) -> tuple[K, float]:
        """Take the first key of the group with the fewest running syncs. `busy` has those numbers."""
        # At most len(busy) groups have a running sync, so we need look no further for one without.
        group = min(islice(self._groups, len(busy) + 1), key=lambda group: busy.get(group, 0))
        self._groups.move_to_end(group)
        key = next(iter(self._groups[group]))
        return key, self.remove(key)


class _Line(Generic[K]):
    """The keys that wait for a worker: changes, and behind them resyncs and retries."""

    def __init__(self, group_of: Callable[[K], Hashable]) -> None:
        self.changes = _Turns(group_of)
        self.resyncs = _Turns(group_of)
        self._pops = 0

    def __len__(self) -> int:
        return len(self.changes) + len(self.resyncs)

    def __contains__(self, key: K) -> bool:
        return key in self.changes or key in self.resyncs

    def put(self, key: K, since: float, urgent: bool) -> None:
        (self.changes if urgent else self.resyncs).put(key, since)

    def promote(self, key: K, now: float) -> None:
        """Move a key from the resyncs to the changes, if it is waiting as a resync."""
        if key in self.resyncs:
            self.resyncs.remove(key)
            self.changes.put(key, now)

    def remove(self, key: K) -> None:
        (self.changes if key in self.changes else self.resyncs).remove(key)

    def pop(self, busy: Mapping[Hashable, int]) -> tuple[K, float, bool]:
        """Remove the next key. Returns the key, when it began to wait, and whether it is urgent."""
        self._pops += 1
        resync_is_due = self.resyncs and self._pops % _RESYNC_SHARE == 0
        keys = self.resyncs if resync_is_due or not self.changes else self.changes
        return *keys.pop(busy), keys is self.changes


class Queue(Generic[K]):
    """Hands keys to workers. A worker calls `take`, syncs the key, and calls `release`."""

    def __init__(self, clock: Clock, group_of: Callable[[K], Hashable] = lambda _: None) -> None:
        self._clock = clock
        self._group_of = group_of
        self._busy: Counter[Hashable] = Counter()
        """How many syncs each group has running. A group without any is absent."""
        self._line = _Line(group_of)
        self._limited: Container[K] = ()
        self._max_admitted = 0
        self._admitted: set[K] = set()
        """The limited keys that are running or are about to run."""
        self._held_back = _Line(group_of)
        """The limited keys whose turn came while the limit was reached."""
        self._triggers: dict[K, tuple[str, ...]] = {}
        self._running: dict[K, float] = {}
        self._running_changes: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._timer_context = Context()
        """Without this, each timer would keep a copy of the context of the sync that set it."""
        self._ready = asyncio.Semaphore(0)
        self._adds = 0
        self._closed = False

    def limit(self, keys: Container[K], maximum: int) -> None:
        """Run at most `maximum` of these keys at once.

        The caller may change `keys` later. After removing a key it must `add` that key, which may otherwise
        stay held back.
        """
        self._limited = keys
        self._max_admitted = maximum

    def add(self, key: K, trigger: str, urgent: bool = True) -> None:
        """Request a sync of a key. Pass `urgent=False` for a resync, which waits behind changes.

        However often a key is added during its own sync, exactly one more sync follows.
        """
        triggers = self._triggers.get(key, ())
        if trigger not in triggers:
            self._triggers[key] = (*triggers, trigger)
        if not triggers:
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
        """Remove a trigger that the key's running sync caused itself, so that it causes no further sync."""
        assert key in self._running
        triggers = self._triggers.pop(key, ())
        if others := tuple(other for other in triggers if other != trigger):
            self._triggers[key] = others

    def schedule(self, key: K, delay: float, trigger: str, urgent: bool) -> None:
        """Add a key after a delay, replacing its current timer.

        A sync that starts sooner cancels the timer.
        """
        self._cancel_timer(key)
        if not self._closed:
            self._timers[key] = asyncio.get_running_loop().call_later(
                delay + _TIMER_MARGIN_SECONDS, self.add, key, trigger, urgent, context=self._timer_context
            )

    async def take(self) -> Taken[K] | None:
        """Wait for the next key, which the caller must release. None once the queue is closed."""
        while True:
            await self._ready.acquire()
            if self._closed:
                self._ready.release()
                return None
            key, since, urgent = self._line.pop(self._busy)
            if self._admit(key):
                break
            self._held_back.put(key, since, urgent)
        self._cancel_timer(key)
        now = self._clock.now()
        self._running[key] = now
        self._busy[self._group_of(key)] += 1
        if urgent:
            self._running_changes.add(key)
        peers = len(self._line.changes) + len(self._running_changes) if urgent else len(self._line)
        return Taken(key, self._triggers.pop(key), now - since, is_one_of_many=peers >= _MANY)

    def release(self, key: K, rest: float = 0.0) -> None:
        """End a key's sync. The key is not synced again for `rest` seconds, even if it is added."""
        self._running_changes.discard(key)
        if key in self._admitted:
            self._admitted.remove(key)
            self._admit_next()
        if rest:
            asyncio.get_running_loop().call_later(rest, self.release, key)
            return
        del self._running[key]
        group = self._group_of(key)
        self._busy[group] -= 1
        if not self._busy[group]:
            del self._busy[group]
        if key in self._triggers:
            self._enqueue(key, urgent=True)

    def close(self) -> None:
        """Hand out no more keys, and wake the workers that wait for one."""
        self._closed = True
        self._ready.release()
        for key in list(self._timers):
            self._cancel_timer(key)

    def has_waiting(self) -> bool:
        """Whether any key is waiting for a worker."""
        return bool(self._line)

    def statistics(self) -> Statistics:
        """Describe the queue as it is now."""
        now = self._clock.now()
        running_for = [now - since for since in self._running.values()]
        changes = len(self._line.changes) + len(self._held_back.changes)
        resyncs = len(self._line.resyncs) + len(self._held_back.resyncs)
        return Statistics(changes, resyncs, self._adds, running_for)

    def _admit(self, key: K) -> bool:
        """Return whether a key may run now. A limited key takes a free place if there is one."""
        if key not in self._limited:
            return True
        if len(self._admitted) < self._max_admitted:
            self._admitted.add(key)
        return key in self._admitted

    def _admit_next(self) -> None:
        """Give a free place to the next held-back key, so that a newly queued key cannot take it first."""
        if self._held_back:
            key, since, _ = self._held_back.pop(self._busy)
            self._admitted.add(key)
            # The key has already waited for its turn, and its place is unused until it runs. Put it at the
            # front of the line.
            self._line.changes.put(key, since, first=True)
            self._ready.release()

    def _enqueue(self, key: K, urgent: bool) -> None:
        self._line.put(key, self._clock.now(), urgent)
        self._ready.release()

    def _cancel_timer(self, key: K) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
