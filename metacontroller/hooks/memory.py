"""Bounds the memory that hook replies use, without letting one hook starve the others.

The size limit applies to a single reply, but many workers can receive large replies at once. Each sync
therefore holds a `Reservation` against the one `ReplyMemory` of the process, and waits when there is no room.
A reply takes memory twice: as text while it arrives, and in decoded form while its sync acts on it. The
memory is divided into three pools, and one hook may take only a share of each:

- `text` is charged chunk by chunk as a reply arrives, because its final size may not be known.
- `slots` are for replies that find no room in `text`. With `text` alone, many half-read replies could fill
  the pool and wait for each other forever. A reply that holds a slot may grow up to the size limit without
  waiting again, so some reply can always finish.
- `decoded` is charged once, before decoding, because by then the size can be estimated. The reservation then
  gives up its text memory and its slot.

The first MiB of a sync's text is not counted, and neither are replies that decode to at most a MiB, so small
replies never wait. A reply waits by not being read. hooks/deadlines.py pauses the hook's timeouts meanwhile,
and hooks/reading.py abandons a reply that stalls while others wait for a slot.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, Self

from metacontroller.protocol.limits import MIB, ReplyLimits

_UNCOUNTED_BYTES = MIB
"""Replies up to this size, as text or decoded, are not counted and never wait for memory."""
_SLOTS = 3


class _Pool:
    """A fixed number of bytes or slots, of which one hook may take at most `share`."""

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

    def reserve(self, hook: object) -> "Reservation":
        """Account for the replies that one sync gets from one hook. Use the result in a `with` block."""
        return Reservation(self, hook)

    async def wait_until(self, hook: object, take: Callable[[], bool]) -> None:
        """Wait until `take` succeeds. It is tried again whenever memory is released."""
        if take():
            return
        waiter = _Waiter(hook, take, asyncio.get_running_loop().create_future())
        self._waiters.append(waiter)
        try:
            await waiter.granted
        finally:
            self._waiters.remove(waiter)

    def wake_waiters(self, hook: object) -> None:
        """Offer the memory that a hook has released to the waiting replies.

        Every waiter is tried, so a reply that does not fit does not block a smaller one behind it.
        """
        # Move this hook's waiters to the back, so that hooks take turns however many replies each has
        # waiting.
        self._waiters.sort(key=lambda waiter: waiter.hook is hook)
        for waiter in self._waiters:
            if not waiter.granted.done() and waiter.take():
                waiter.granted.set_result(None)


class Reservation:
    """The memory held for one sync's replies from one hook. A rollout has one reply for each revision."""

    def __init__(self, memory: ReplyMemory, hook: object) -> None:
        self.received = 0
        """The number of bytes received so far, over all of the sync's replies."""
        self.has_slot = False
        self._memory = memory
        self._hook = hook
        self._pooled = 0
        self._decoded = 0

    @property
    def holds_up_others(self) -> bool:
        """Whether this reservation holds a slot while another reply waits for one."""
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
        """Wait for `size` bytes of memory for the decoded replies, and then release the text memory."""
        if size <= _UNCOUNTED_BYTES:
            return
        # A reply that is larger than a hook's share could never fit. Charge it the whole share instead, which
        # makes it the hook's only large decoded reply.
        amount = min(size, self._memory.decoded.share)

        def take() -> bool:
            if self._memory.decoded.take(self._hook, amount):
                self._decoded = amount
            return bool(self._decoded)

        await self._memory.wait_until(self._hook, take)
        self._release_text()
        self._memory.wake_waiters(self._hook)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Release all the memory and the slot that this reservation holds."""
        if not (self._pooled or self.has_slot or self._decoded):
            return
        self._release_text()
        self._memory.decoded.give_back(self._hook, self._decoded)
        self._decoded = 0
        self._memory.wake_waiters(self._hook)

    def _take_for_text(self) -> bool:
        missing = self.received - _UNCOUNTED_BYTES - self._pooled
        if self.has_slot or missing <= 0:
            return True
        if self._memory.text.take(self._hook, missing):
            self._pooled += missing
            return True
        if not self._memory.slots.take(self._hook, 1):
            return False
        self.has_slot = True
        # A slot covers all of the reservation's text, so return what it took from the text pool.
        self._memory.text.give_back(self._hook, self._pooled)
        self._pooled = 0
        return True

    def _release_text(self) -> None:
        self._memory.text.give_back(self._hook, self._pooled)
        self._pooled = 0
        if self.has_slot:
            self._memory.slots.give_back(self._hook, 1)
            self.has_slot = False
