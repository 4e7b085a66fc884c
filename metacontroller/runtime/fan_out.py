"""Runs independent pieces of work at once, within limits that all callers share."""

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")
MOST_FOR_A_CALLER = 16
MOST_OVERALL = 64
"""Of the pieces that run besides each caller's first."""


class FanOut:
    """Lets each caller work on one item, and on more at once while there is room.

    No caller ever waits for room, so one with many items delays none with few. A caller begins with one item,
    and gains one more at once with each that ends. The room is divided evenly among those that want it.
    """

    def __init__(self, spare: Callable[[], float]) -> None:
        """`spare` says how many more items could start now without waiting, as for a rate limit."""
        self._spare = spare
        self._callers = 0
        self._extra_tasks = 0

    async def each(self, items: Sequence[T], work: Callable[[T], Awaitable[bool]]) -> None:
        """Start the work on each item in order, until one returns False or raises.

        Whatever has started by then is completed, and then the earliest item's error is raised.
        """
        # The first item goes alone, so two gain nothing from tasks.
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
            # Were it still in the batch, the error and its frames would keep each other alive.
            raise batch.errors.popitem()[1]

    async def _work_through(self, batch: "_Batch[T]", tasks: asyncio.TaskGroup, is_extra: bool) -> None:
        while batch.pending:
            await batch.work_on_next()
            allowed = self._extra_tasks_allowed()
            if is_extra and batch.extra_tasks > allowed:
                return
            if batch.extra_tasks < allowed and self._extra_tasks < MOST_OVERALL and len(batch.pending) > 1:
                self._add_task(batch, tasks)

    def _extra_tasks_allowed(self) -> float:
        return min(MOST_FOR_A_CALLER - 1, MOST_OVERALL // self._callers, self._spare() - 1)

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
        # A callback, since a task that is cancelled before it starts runs no `finally`.
        tasks.create_task(work()).add_done_callback(ended)


async def one_by_one(items: Sequence[T], work: Callable[[T], Awaitable[bool]]) -> None:
    """The same as `FanOut.each`, for items that must not overlap."""
    for item in items:
        if not await work(item):
            return


class _Batch(Generic[T]):
    """One caller's items."""

    def __init__(self, items: Sequence[T], work: Callable[[T], Awaitable[bool]]) -> None:
        self.pending = deque(enumerate(items))
        self.extra_tasks = 0
        self.errors: dict[int, Exception] = {}
        """That of the earliest item that has failed, by its position."""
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
