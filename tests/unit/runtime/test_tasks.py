"""No task outlives the block that it serves, and no failure is lost."""

import asyncio

import pytest

from metacontroller.runtime.tasks import background, unless, wait


async def test_background_tasks_end_with_their_block():
    async with background() as tasks:
        task = tasks.start(asyncio.Event().wait())
    assert task.cancelled()


async def test_a_failing_task_interrupts_the_block_with_its_own_error():
    async def fail():
        raise LookupError

    with pytest.raises(LookupError):
        async with background() as tasks:
            tasks.start(fail())
            await asyncio.Event().wait()


async def test_an_event_cuts_work_and_waiting_short():
    stop = asyncio.Event()
    assert await unless(stop, asyncio.sleep(0, "done")) == "done"
    assert not await wait(stop, 0)
    stop.set()
    assert await unless(stop, asyncio.Event().wait()) is None
    assert await wait(stop, None)
