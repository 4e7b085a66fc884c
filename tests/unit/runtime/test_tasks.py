"""No task outlives the block that it serves, and no failure is lost."""

import asyncio

import pytest

from metacontroller.runtime.tasks import TimeSlicer, background, unless, wait
from tests.unit.virtual_time import on_virtual_time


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


@pytest.mark.parametrize(("step_seconds", "answered_after"), [(0.3, 1), (0.001, 6), (0, 100)])
@on_virtual_time
async def test_long_work_gives_way_by_time_for_long_enough_to_answer_a_request(
    clock, step_seconds, answered_after
):
    def work():
        for _ in range(100):
            clock.seconds += step_seconds
            steps.append(None)
            yield
        return "result"

    async def request():
        for _ in range(5):
            await asyncio.sleep(0)
        return len(steps)

    steps = []
    answer = asyncio.create_task(request())
    assert await TimeSlicer(clock).finish(work()) == "result"
    assert await answer == answered_after
