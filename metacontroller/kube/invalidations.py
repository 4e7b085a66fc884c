"""Tracks the cached objects that may be wrong, and which writer must read each of them again.

The response to a write normally enters the cache at once (see kube/cache.py). If no response arrives, we do
not know whether the write happened, and a sync that trusted the cache might create a child twice. An error
such as a conflict can also show that the cache is behind. In both cases the object is invalidated, and
kube/reads.py reads it from the server before the writer's next hook call.

A writer is one parent of one controller. Invalidations are kept for each writer separately, so an object that
cannot be read blocks only the parent that wrote it.

An object can be invalidated again while a read of it is in flight, and that read may be too early to show the
second write. Each invalidation therefore gets a sequence number. A reader notes `latest` before it begins,
and afterwards settles (clears) only the invalidations up to that number. A list settles every writer's
invalidations in the same way, so that the one list after an outage serves all parents. So does a watch that
has run for long enough, which cleans up after parents that never sync again.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from metacontroller.model.objects import Key

WriterId = Hashable
"""Identifies a writer that must read its own writes: one parent of one controller."""


@dataclass
class _Pending:
    since: dict[Key, int] = field(default_factory=dict)
    failed_reads: int = 0


class Invalidations:
    """The objects that each writer must read again before it can trust the cache."""

    def __init__(self) -> None:
        self.latest = 0
        """The sequence number of the most recent invalidation."""
        self._pending: dict[WriterId, _Pending] = {}

    def __bool__(self) -> bool:
        return bool(self._pending)

    def add(self, writer: WriterId, key: Key) -> None:
        """Record that this writer must read an object again."""
        self.latest += 1
        self._pending.setdefault(writer, _Pending()).since[key] = self.latest

    def of(self, writer: WriterId, up_to: float = math.inf) -> list[Key]:
        """The keys of the objects that this writer must read again, by invalidations up to `up_to`."""
        pending = self._pending.get(writer)
        return [key for key, number in pending.since.items() if number <= up_to] if pending else []

    def keys(self) -> set[Key]:
        """The keys of the objects that any writer must read again."""
        return {key for pending in self._pending.values() for key in pending.since}

    def failed_reads(self, writer: WriterId) -> int:
        """How many times this writer has failed to read its invalidated objects."""
        return self._pending[writer].failed_reads

    def note_failed_read(self, writer: WriterId) -> None:
        """Count a failed attempt to read this writer's invalidated objects."""
        if pending := self._pending.get(writer):
            pending.failed_reads += 1

    def settle(self, writer: WriterId, up_to: int) -> None:
        """Clear this writer's invalidations numbered up to `up_to`, after it has read those objects."""
        self._forget(writer, up_to, lambda _: True)

    def settle_all(self, up_to: int, covered: Callable[[Key], bool]) -> None:
        """Clear every writer's invalidations numbered up to `up_to`, for the objects that a watch covers."""
        for writer in list(self._pending):
            self._forget(writer, up_to, covered)

    def _forget(self, writer: WriterId, up_to: int, covered: Callable[[Key], bool]) -> None:
        if pending := self._pending.get(writer):
            pending.since = {
                key: number for key, number in pending.since.items() if number > up_to or not covered(key)
            }
            if not pending.since:
                del self._pending[writer]
