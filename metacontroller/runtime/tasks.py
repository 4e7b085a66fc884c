"""Tasks that serve a block of code and end with it, and ways to wait."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Generator
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from metacontroller.runtime.clock import Clock

T = TypeVar("T")
_SLICE_SECONDS = 0.005
_REST_SHARE = 0.1
_LONGEST_REST_SECONDS = 0.05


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


class TimeSlicer:
    """Lets other tasks, such as health checks and the Lease, run in the midst of long computing.

    It goes by time and not by count, since one child may take as long as thousands of others.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._began = clock.now()

    def restart(self) -> None:
        """Begin a new slice, after a wait in which other tasks could run."""
        self._began = self._clock.now()

    async def checkpoint(self) -> None:
        """Give way if this slice is used up."""
        used = self._clock.now() - self._began
        if used > _SLICE_SECONDS:
            # Answering a request takes several rounds of the event loop, so one round is too short a rest.
            await asyncio.sleep(min(used * _REST_SHARE, _LONGEST_REST_SECONDS))
            self.restart()

    async def finish(self, work: Generator[None, None, T]) -> T:
        """Do work to its end, with a checkpoint wherever it yields."""
        self.restart()
        while True:
            try:
                next(work)
            except StopIteration as done:
                result: T = done.value
                return result
            await self.checkpoint()
