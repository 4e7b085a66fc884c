"""Limits the writes that this process has in flight, so that a renewal of its Lease always has room.

API Priority and Fairness gives all of one user's requests the same few queues, and a proxy may serve even
fewer requests at once. A renewal then waits behind every write that we sent before it. If admission is slow
too, 70 parallel writes can take longer to drain than the Lease lasts. So the limit on the writes in
flight follows the server's answers, much as TCP's congestion window does:

- The limit grows with each write that succeeds without waiting in a queue. Such a write also caps it at
  `_HEADROOM` above the number of writes in flight, so that a quiet period does not build up a large limit.
- It is halved when a write gets a 429, a 5xx or no answer, or has waited in a queue. A write has waited if it
  took much longer than the fastest recent one with the same method and resource, so an admission webhook that
  is always slow does not count.
- Slow or failed writes never bring it below `FLOOR`. While it is at or below `FLOOR`, each parent sends one
  write at a time.
- Unless the Lease has brought the limit lower, there are `FLOOR` further places for namespaces that have no
  write in flight. So one tenant's hanging admission webhook cannot take every place from the others.

The Lease's own requests never wait here. They pass no admission webhook, so they measure the queue exactly:

- Only one write is let through at a time while a Lease request has been unanswered for more than
  `_QUEUED_SECONDS`, and while the last one to finish got a 429, a 5xx or no answer.
- If a Lease request fails in that way or takes more than twice `_QUEUED_SECONDS`, and writes are in flight,
  the limit is halved. This can bring it below `FLOOR`, down to a single write.
- If a Lease request is still unanswered after `_ABANDON_SECONDS`, all but the oldest `FLOOR` writes are
  abandoned, which takes them out of the server's queue. If the request before it has failed too, all are.
  Like any write without an answer, they are read back before they are repeated.
"""

import asyncio
import math
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import islice

from metacontroller.runtime.clock import Clock

FLOOR = 8
_HEADROOM = 16
"""How far the limit may be above the number of writes in flight."""
_FAST_SECONDS = 0.25
"""Each answer within this time raises the limit by one. Slower ones together raise it by one a round trip."""
_QUEUED_SECONDS = 0.5
"""A delay from which a request counts as having waited in a queue."""
_ABANDON_SECONDS = 2.5
_FASTEST_SECONDS = 30
"""The fastest answer of a kind is remembered for between this and twice this time."""


@dataclass(eq=False, slots=True)
class Flight:
    """One write that has been let through and has not been answered yet."""

    namespace: str
    kind: Hashable
    """What it is compared with. Requests of one kind should take about the same time."""
    sent_at: float
    timeout: asyncio.Timeout | None = None
    """The sender's timeout around its request. The window abandons the write by expiring it."""
    is_abandoned: bool = False


class WriteWindow:
    """Lets writes through in order of arrival. Each `admit` must be followed by one `finish`."""

    def __init__(self, clock: Clock) -> None:
        self.limit = float(_HEADROOM)
        self._clock = clock
        self._flights: dict[Flight, None] = {}
        """The writes in flight, the oldest first."""
        self._waiting: deque[tuple[Flight, asyncio.Future[None]]] = deque()
        self._halved_at = -math.inf
        self._fastest: dict[Hashable, float] = {}
        self._fastest_before: dict[Hashable, float] = {}
        self._fastest_since = clock.now()
        self._lease_sent_at = math.inf
        self._lease_failed = False
        self._abandoning: asyncio.TimerHandle | None = None

    def spare(self) -> float:
        """How many writes a parent could start now beside the one that it has in flight."""
        limit = self._present_limit()
        return max(0.0, limit - len(self._flights) - len(self._waiting)) if limit > FLOOR else 0

    async def admit(self, namespace: str, kind: Hashable) -> Flight:
        """Wait until a write may be sent."""
        flight = Flight(namespace, kind, self._clock.now())
        if (not self._waiting and self._has_room()) or self._has_room_for_another(namespace):
            self._flights[flight] = None
            return flight
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append((flight, turn))
        try:
            await turn
        except asyncio.CancelledError:
            self.finish(flight, overloaded=None)
            raise
        return flight

    def finish(self, flight: Flight, *, overloaded: bool | None) -> None:
        """Record the end of a write. `overloaded` is None if that says nothing about the server."""
        if flight in self._flights:
            if overloaded is not None:
                self._learn(flight, overloaded)
            del self._flights[flight]
        self._let_through()

    def lease_sent(self) -> None:
        """Record that a request for the Lease has begun. A process makes one at a time."""
        self._lease_sent_at = self._clock.now()
        self._abandoning = asyncio.get_running_loop().call_later(_ABANDON_SECONDS, self._abandon_newest)

    def lease_finished(self, *, overloaded: bool) -> None:
        """Record the end of that request."""
        if self._abandoning:
            self._abandoning.cancel()
        if self._flights and (overloaded or self._clock.now() - self._lease_sent_at > 2 * _QUEUED_SECONDS):
            self._halve(down_to=1)
        self._lease_sent_at = math.inf
        self._lease_failed = overloaded
        self._let_through()

    def _learn(self, flight: Flight, overloaded: bool) -> None:
        seconds = self._clock.now() - flight.sent_at
        if overloaded or seconds - self._fastest_of(flight.kind, seconds) > _QUEUED_SECONDS:
            # A write that was sent before the last halving says nothing about the present limit.
            if flight.sent_at >= self._halved_at:
                self._halve(down_to=min(self.limit, FLOOR))
        else:
            step = 1 if seconds < _FAST_SECONDS else 1 / self.limit
            self.limit = min(self.limit + step, len(self._flights) + _HEADROOM)

    def _fastest_of(self, kind: Hashable, seconds: float) -> float:
        """Record how long a write took, and return the shortest recent time of its kind."""
        if self._clock.now() - self._fastest_since > _FASTEST_SECONDS:
            self._fastest_before, self._fastest = self._fastest, {}
            self._fastest_since = self._clock.now()
        fastest = self._fastest[kind] = min(seconds, self._fastest.get(kind, math.inf))
        return min(fastest, self._fastest_before.get(kind, math.inf))

    def _halve(self, down_to: float) -> None:
        self.limit = max(down_to, self.limit / 2)
        self._halved_at = self._clock.now()

    def _present_limit(self) -> float:
        is_late = self._clock.now() - self._lease_sent_at > _QUEUED_SECONDS
        return 1 if is_late or self._lease_failed else self.limit

    def _has_room(self) -> bool:
        return len(self._flights) + 1 <= self._present_limit()

    def _has_room_for_another(self, namespace: str) -> bool:
        limit = self._present_limit()
        if limit < FLOOR or len(self._flights) >= limit + FLOOR:
            return False
        return all(flight.namespace != namespace for flight in self._flights)

    def _let_through(self) -> None:
        while self._waiting and self._has_room():
            flight, turn = self._waiting.popleft()
            if not turn.cancelled():
                flight.sent_at = self._clock.now()
                self._flights[flight] = None
                turn.set_result(None)

    def _abandon_newest(self) -> None:
        for flight in list(islice(self._flights, 0 if self._lease_failed else FLOOR, None)):
            if flight.timeout and not flight.timeout.expired():
                flight.is_abandoned = True
                flight.timeout.reschedule(0)
