"""Shares out the memory for large replies, so that the total is bounded and no hook starves another.

A reply takes memory twice: as text while it arrives, and decoded while its sync acts on it. Text comes from
a common pool, of which one hook may have only a part. A reply that finds no room there waits for one of a
few slots, which each let it grow to the size limit: with a pool alone, many half-read replies could fill it
and wait for each other. Decoded replies have a pool of their own, since their size is known beforehand.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from metacontroller.protocol.limits import MIB, ReplyLimits

_UNCOUNTED = MIB
"""So much, as text or decoded, never waits."""
_SLOTS = 3


class _Pool:
    """An amount of something, of which one hook may take only a share."""

    def __init__(self, size: int, share: int) -> None:
        self.share = share
        self._free = size
        self._taken: Counter[object] = Counter()

    def take(self, hook: object, amount: int) -> bool:
        if amount > self._free or self._taken[hook] + amount > self.share:
            return False
        self._free -= amount
        self._taken[hook] += amount
        return True

    def give_back(self, hook: object, amount: int) -> None:
        self._free += amount
        self._taken[hook] -= amount
        if not self._taken[hook]:
            del self._taken[hook]


class _Waiter(NamedTuple):
    hook: object
    take: Callable[[], bool]
    granted: asyncio.Future[None]


class ReplyMemory:
    """The memory that all the replies in this process share."""

    def __init__(self, limits: ReplyLimits) -> None:
        self.limits = limits
        self.text = _Pool(48 * MIB, share=16 * MIB)
        self.slots = _Pool(_SLOTS, share=1)
        self.decoded = _Pool(192 * MIB, share=128 * MIB)
        self.waiting_for_slots = 0
        self._waiters: list[_Waiter] = []

    @contextmanager
    def reserve(self, hook: object) -> Iterator["Reservation"]:
        """Account for the replies that one sync gets from one hook, until the block ends."""
        reservation = Reservation(self, hook)
        try:
            yield reservation
        finally:
            reservation.release()

    async def wait_until(self, hook: object, take: Callable[[], bool]) -> None:
        """Wait until `take` succeeds. It is tried whenever memory is given back."""
        if take():
            return
        waiter = _Waiter(hook, take, asyncio.get_running_loop().create_future())
        self._waiters.append(waiter)
        try:
            await waiter.granted
        finally:
            self._waiters.remove(waiter)

    def hand_on(self, hook: object) -> None:
        """Offer what a hook gave back to those who wait. One that does not fit holds up no smaller one."""
        # Hooks take turns, however many replies each has waiting.
        self._waiters.sort(key=lambda waiter: waiter.hook is hook)
        for waiter in self._waiters:
            if not waiter.granted.done() and waiter.take():
                waiter.granted.set_result(None)


class Reservation:
    """The memory of one sync's replies from one hook. During a rollout there is one for each revision."""

    def __init__(self, memory: ReplyMemory, hook: object) -> None:
        self.received = 0
        """The bytes of text so far."""
        self.has_slot = False
        self._memory = memory
        self._hook = hook
        self._pooled = 0
        self._decoded = 0

    @property
    def holds_up_others(self) -> bool:
        """Whether it has a slot while another reply waits for one."""
        return self.has_slot and self._memory.waiting_for_slots > 0

    def add_text(self, size: int) -> bool:
        """Count text that has arrived. If this returns False, call `wait_for_room` before reading more."""
        self.received += size
        return self._take_for_text()

    async def wait_for_room(self) -> None:
        """Wait until there is memory for the text that was counted."""
        self._memory.waiting_for_slots += 1
        try:
            await self._memory.wait_until(self._hook, self._take_for_text)
        finally:
            self._memory.waiting_for_slots -= 1

    async def wait_to_decode(self, size: int) -> None:
        """Wait until replies that decode to so many bytes may be held. Their text then counts no longer."""
        if size <= _UNCOUNTED:
            return
        # One that is larger than the share takes all of it, and so is its hook's only one.
        amount = min(size, self._memory.decoded.share)

        def take() -> bool:
            if self._memory.decoded.take(self._hook, amount):
                self._decoded = amount
            return bool(self._decoded)

        await self._memory.wait_until(self._hook, take)
        self._release_text()
        self._memory.hand_on(self._hook)

    def release(self) -> None:
        """Give everything back."""
        if not (self._pooled or self.has_slot or self._decoded):
            return
        self._release_text()
        self._memory.decoded.give_back(self._hook, self._decoded)
        self._decoded = 0
        self._memory.hand_on(self._hook)

    def _take_for_text(self) -> bool:
        missing = self.received - _UNCOUNTED - self._pooled
        if self.has_slot or missing <= 0:
            return True
        if self._memory.text.take(self._hook, missing):
            self._pooled += missing
            return True
        if not self._memory.slots.take(self._hook, 1):
            return False
        self.has_slot = True
        # The slot covers all of its text.
        self._memory.text.give_back(self._hook, self._pooled)
        self._pooled = 0
        return True

    def _release_text(self) -> None:
        self._memory.text.give_back(self._hook, self._pooled)
        self._pooled = 0
        if self.has_slot:
            self._memory.slots.give_back(self._hook, 1)
            self.has_slot = False
