"""Tasks that serve a block of code and end with it, and ways to wait."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")


class Background:
    def __init__(self, group: asyncio.TaskGroup) -> None:
        self._group = group
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = self._group.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    def cancel(self) -> None:
        for task in self._running:
            task.cancel()


@asynccontextmanager
async def background() -> AsyncIterator[Background]:
    """A TaskGroup whose tasks are cancelled when the block ends. The first failure is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = Background(group)
            yield tasks
            tasks.cancel()
    except BaseExceptionGroup as failures:
        first = failures.exceptions[0]
        raise first from first.__cause__


async def wait(event: asyncio.Event, seconds: float | None) -> bool:
    """Wait until the event is set or the time is up, and say whether it is set."""
    try:
        async with asyncio.timeout(seconds):
            return await event.wait()
    except TimeoutError:
        return False


async def unless(event: asyncio.Event, work: Coroutine[Any, Any, T]) -> T | None:
    """The result of the work, or None if the event is set first and the work is cancelled."""
    async with background() as tasks:
        task = tasks.start(work)
        await asyncio.wait([task, tasks.start(event.wait())], return_when=asyncio.FIRST_COMPLETED)
    return None if task.cancelled() else task.result()


async def checkpoint(count: int) -> None:
    """Let health checks and the Lease through, in a loop over very many children."""
    if count % 100 == 99:
        await asyncio.sleep(0)
