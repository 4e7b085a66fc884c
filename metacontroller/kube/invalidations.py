"""Remembers which cached objects may be wrong, and who must know the truth before going on."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from metacontroller.model.objects import Key

WriterId = Hashable
"""Names whoever must read their own writes: one parent of one controller."""


@dataclass
class _Pending:
    since: dict[Key, int] = field(default_factory=dict)
    failed_reads: int = 0


class Invalidations:
    """The objects that each writer must read again. One writer's never concern another.

    They are numbered, so that a read settles only those that were made before it began.
    """

    def __init__(self) -> None:
        self.latest = 0
        """The number of the last invalidation."""
        self._pending: dict[WriterId, _Pending] = {}

    def __bool__(self) -> bool:
        return bool(self._pending)

    def add(self, writer: WriterId, key: Key) -> None:
        """Have this writer read an object again."""
        self.latest += 1
        self._pending.setdefault(writer, _Pending()).since[key] = self.latest

    def of(self, writer: WriterId) -> list[Key]:
        """What this writer must read."""
        return list(self._pending[writer].since) if writer in self._pending else []

    def failed_reads(self, writer: WriterId) -> int:
        """How often this writer has tried in vain."""
        return self._pending[writer].failed_reads

    def note_failed_read(self, writer: WriterId) -> None:
        """Count a try in vain."""
        if pending := self._pending.get(writer):
            pending.failed_reads += 1

    def settle(self, writer: WriterId, up_to: int) -> None:
        """Forget this writer's invalidations up to a number, since it has read those objects."""
        self._forget(writer, up_to, lambda _: True)

    def settle_all(self, up_to: int, covered: Callable[[Key], bool]) -> None:
        """Forget everyone's invalidations up to a number, among the objects that a watch has covered."""
        for writer in list(self._pending):
            self._forget(writer, up_to, covered)

    def _forget(self, writer: WriterId, up_to: int, covered: Callable[[Key], bool]) -> None:
        if pending := self._pending.get(writer):
            pending.since = {
                key: number for key, number in pending.since.items() if number > up_to or not covered(key)
            }
            if not pending.since:
                del self._pending[writer]
