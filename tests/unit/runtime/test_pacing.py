"""Syncs in a batch take each step together, and one that is not in a batch overtakes them."""

import asyncio

from metacontroller.runtime import pacing


async def three_steps(name, is_in_batch, steps):
    await pacing.Pacer().begin_sync(is_one_of_many=is_in_batch)
    for step in "123":
        await pacing.next_step()
        steps.append(name + step)


async def test_a_batch_advances_step_by_step_and_a_lone_sync_does_not_wait_for_it():
    steps = []
    await asyncio.gather(
        three_steps("a", True, steps), three_steps("b", True, steps), three_steps("edit", False, steps)
    )
    assert steps == ["edit1", "edit2", "edit3", "a1", "b1", "a2", "b2", "a3", "b3"]


async def test_syncs_that_stagger_starts_leave_the_loop_to_other_work_in_between():
    pacer, steps = pacing.Pacer(), []
    pacer.stagger_starts()

    async def sync():
        await pacer.begin_sync(is_one_of_many=True)
        steps.append("s")

    async def answer():
        while steps.count("s") < 5:
            steps.append("a")
            await asyncio.sleep(0)

    await asyncio.gather(answer(), *(sync() for _ in range(5)))
    assert "ss" not in "".join(steps)
