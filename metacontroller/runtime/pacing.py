"""Decides how concurrent syncs take turns on the event loop: in batches, freely, or starting one by one.

The code of a whole sync does not fit into a processor's cache. A worker that runs from one response to its
next request therefore finds little of that code cached. If there is a backlog, each worker instead gives way
at a few points. The event loop then runs the same step for all of them in a row, and only the first pays for
loading it. docs/performance.md says what that saves.

That also keeps each iteration of the loop short. A sync that is not part of a batch does not give way, so a
lone edit overtakes the resyncs that are under way. runtime/queue.py says which syncs are one of many.

An answer to the API server's call of a validate or convert hook takes several iterations of the loop. If
every worker began a sync in each of them, the API server would wait for hundreds of syncs. Once a process has
served such a hook, its syncs therefore begin one by one and form no batches. They still run concurrently.
"""

import asyncio
from contextvars import ContextVar

_is_in_batch = ContextVar("is_in_batch", default=False)


class Pacer:
    """Lets the syncs of one process begin."""

    def __init__(self) -> None:
        self._is_staggered = False
        self._turn = asyncio.Lock()

    def stagger_starts(self) -> None:
        """From now on, let at most one sync begin in each iteration of the event loop."""
        self._is_staggered = True

    async def begin_sync(self, *, is_one_of_many: bool) -> None:
        """Wait until this task may begin a sync, and decide whether that gives way in `next_step`."""
        _is_in_batch.set(is_one_of_many and not self._is_staggered)
        if self._is_staggered:
            async with self._turn:
                await asyncio.sleep(0)
        await next_step()


async def next_step() -> None:
    """Let the other syncs of the batch catch up. Like any wait, this may be cancelled."""
    if _is_in_batch.get():
        await asyncio.sleep(0)
