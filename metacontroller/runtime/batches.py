"""Makes many syncs advance together, one step at a time, when there is a backlog.

The code of a whole sync does not fit into a processor's cache. A worker that runs from one response to its
next request therefore finds little of that code cached, and takes about 1.6 times as long as it would
otherwise. If each worker instead gives way at a few points, the event loop runs the same step for all of
them in a row, and only the first pays for loading it.

That also keeps each iteration of the loop short. A sync that is not part of a batch does not give way here,
so a lone edit overtakes the resyncs that are under way. runtime/queue.py says which syncs take part. None
does in a process that has served a validate or convert hook, because there syncs begin one by one.
"""

import asyncio
from contextvars import ContextVar

_is_in_batch = ContextVar("is_in_batch", default=False)


def take_part(is_in_batch: bool) -> None:
    """Say whether this task, and each that it starts, gives way in `next_step` from now on."""
    _is_in_batch.set(is_in_batch)


async def next_step() -> None:
    """Let the other syncs of the batch catch up. Like any wait, this may be cancelled."""
    if _is_in_batch.get():
        await asyncio.sleep(0)
