"""Tasks that serve a block of code and end with it, and ways to wait."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Generator
from contextlib import asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")


class Background:
    """Starts tasks that end with a `background()` block."""

    def __init__(self, group: asyncio.TaskGroup) -> None:
        self._group = group
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run the work in a task. If it fails, so does the block."""
        task = self._group.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    def cancel(self) -> None:
        """Cancel the tasks that still run."""
        for task in self._running:
            task.cancel()


@asynccontextmanager
async def background() -> AsyncIterator[Background]:
    """Own tasks that are cancelled when the block ends. The first failure is raised as itself."""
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
    """Do the work and return its result, unless the event is set first: then cancel it and return None."""
    async with background() as tasks:
        task = tasks.start(work)
        waiting = tasks.start(event.wait())
        await asyncio.wait([task, waiting], return_when=asyncio.FIRST_COMPLETED)
    return None if task.cancelled() else task.result()


async def in_steps(work: Generator[None, None, T]) -> T:
    """Do long work to its end, and let other tasks, such as health checks, run whenever it yields."""
    while True:
        try:
            next(work)
        except StopIteration as done:
            result: T = done.value
            return result
        await asyncio.sleep(0)
