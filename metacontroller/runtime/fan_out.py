"""Runs independent work items concurrently, within limits that all callers share."""

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")
MAX_FOR_A_CALLER = 16
"""The maximum number of items that one caller runs at once."""
MAX_OVERALL = 64
"""The maximum number of extra tasks over all callers.

The item that each caller runs itself is not counted.
"""


class FanOut:
    """Runs each caller's items, several at a time while there is spare capacity.

    A caller always runs one item in its own task and never waits for capacity, so a caller with many items
    cannot delay one with few. Each time an item finishes, the caller may start one extra task. The capacity
    for extra tasks is divided evenly among the current callers.
    """

    def __init__(self, spare: Callable[[], float]) -> None:
        """`spare` returns how many more items could start now without waiting, such as for a rate limit."""
        self._spare = spare
        self._callers = 0
        self._extra_tasks = 0

    async def each(self, items: Sequence[T], work: Callable[[T], Awaitable[bool]]) -> None:
        """Start `work` on each item in order, and start no more once a call returns False or raises.

        Calls that have already started run to completion. If any failed, the earliest item's error is raised.
        """
        # The first item always runs alone, so with two items nothing could run concurrently.
        if len(items) <= 2:
            await one_by_one(items, work)
            return
        batch = _Batch(items, work)
        self._callers += 1
        try:
            async with asyncio.TaskGroup() as tasks:
                await self._work_through(batch, tasks, is_extra=False)
        finally:
            self._callers -= 1
        if batch.errors:
            # Remove the error from the batch. Its traceback refers to the batch, and that reference cycle
            # would keep both in memory.
            raise batch.errors.popitem()[1]

    async def _work_through(self, batch: "_Batch[T]", tasks: asyncio.TaskGroup, is_extra: bool) -> None:
        while batch.pending:
            await batch.work_on_next()
            allowed = self._extra_tasks_allowed()
            if is_extra and batch.extra_tasks > allowed:
                return
            if batch.extra_tasks < allowed and self._extra_tasks < MAX_OVERALL and len(batch.pending) > 1:
                self._add_task(batch, tasks)

    def _extra_tasks_allowed(self) -> float:
        return min(MAX_FOR_A_CALLER - 1, MAX_OVERALL // self._callers, self._spare() - 1)

    def _add_task(self, batch: "_Batch[T]", tasks: asyncio.TaskGroup) -> None:
        def ended(_: object) -> None:
            self._extra_tasks -= 1

        async def work() -> None:
            try:
                await self._work_through(batch, tasks, is_extra=True)
            finally:
                batch.extra_tasks -= 1

        self._extra_tasks += 1
        batch.extra_tasks += 1
        # Decrement the shared count in a callback, because a task that is cancelled before it starts never
        # runs its `finally` block.
        tasks.create_task(work()).add_done_callback(ended)


async def one_by_one(items: Sequence[T], work: Callable[[T], Awaitable[bool]]) -> None:
    """Run `work` on one item at a time, until a call returns False or raises.

    Use this in place of `FanOut.each` for items that must not overlap.
    """
    for item in items:
        if not await work(item):
            return


class _Batch(Generic[T]):
    """One caller's items."""

    def __init__(self, items: Sequence[T], work: Callable[[T], Awaitable[bool]]) -> None:
        self.pending = deque(enumerate(items))
        self.extra_tasks = 0
        self.errors: dict[int, Exception] = {}
        """The error of the earliest item that has failed, keyed by its position. Holds at most one entry."""
        self._work = work

    async def work_on_next(self) -> None:
        position, item = self.pending.popleft()
        try:
            if not await self._work(item):
                self.pending.clear()
        except Exception as error:
            self.pending.clear()
            if position < min(self.errors, default=math.inf):
                self.errors = {position: error}
