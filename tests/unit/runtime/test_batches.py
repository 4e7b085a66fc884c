"""Syncs in a batch take each step together, and one that is not in a batch overtakes them."""

import asyncio

from metacontroller.runtime import batches


async def three_steps(name, is_in_batch, steps):
    batches.take_part(is_in_batch)
    for step in "123":
        await batches.next_step()
        steps.append(name + step)


async def test_a_batch_advances_step_by_step_and_a_lone_sync_does_not_wait_for_it():
    steps = []
    await asyncio.gather(
        three_steps("a", True, steps), three_steps("b", True, steps), three_steps("edit", False, steps)
    )
    assert steps == ["edit1", "edit2", "edit3", "a1", "b1", "a2", "b2", "a3", "b3"]
