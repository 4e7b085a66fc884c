"""Each key is in one sync at a time, none is lost, and changes go first."""

import asyncio
import random

from metacontroller.runtime.clock import Clock
from metacontroller.runtime.queue import Queue


async def drain(queue):
    return [(await queue.take()).key for _ in range(queue.statistics().ready)]


async def running(key="a"):
    queue = Queue(Clock())
    queue.add(key, "start")
    await queue.take()
    return queue


async def test_changes_during_a_sync_cause_exactly_one_more_with_all_their_triggers():
    queue = await running()
    for trigger in ("child", "parent", "child"):
        queue.add("a", trigger)
    assert queue.statistics().ready == 0
    queue.release("a")
    assert (await queue.take()).triggers == ("child", "parent")
    queue.release("a")
    assert queue.statistics().ready == 0


async def test_in_any_order_no_key_runs_twice_at_once_and_none_is_lost():
    for seed in range(100):
        chance, queue, asked, taken = random.Random(seed), Queue(Clock()), set(), set()
        for _ in range(100):
            key, move = chance.choice("abcd"), chance.randrange(3)
            if move == 0:
                queue.add(key, "any", urgent=chance.random() < 0.5)
                asked.add(key)
            elif move == 1 and asked - taken:
                key = (await queue.take()).key
                assert key in asked - taken, seed
                asked.remove(key)
                taken.add(key)
            elif key in taken:
                queue.release(key)
                taken.remove(key)
            assert queue.statistics().ready == len(asked - taken), seed


async def test_a_change_goes_ahead_of_resyncs_even_if_it_waited_as_one():
    queue = Queue(Clock())
    for key in "abc":
        queue.add(key, "resync", urgent=False)
    queue.add("d", "change")
    queue.add("c", "change")
    assert await drain(queue) == ["d", "c", "a", "b"]


async def test_a_stream_of_changes_does_not_starve_resyncs():
    queue = Queue(Clock())
    queue.add("resync", "resync", urgent=False)
    for key in range(100):
        queue.add(key, "change")
    assert "resync" in (await drain(queue))[:20]


async def test_withdrawing_a_trigger_leaves_the_others():
    queue = await running()
    queue.add("a", "own write")
    queue.withdraw("a", "own write")
    queue.release("a")
    assert queue.statistics().ready == 0

    queue = await running()
    queue.add("a", "own write")
    queue.add("a", "child")
    queue.withdraw("a", "own write")
    queue.release("a")
    assert (await queue.take()).triggers == ("child",)


async def test_a_key_has_one_timer_which_an_earlier_sync_cancels():
    queue = Queue(Clock())
    queue.schedule("replaced", 0, "timer", True)
    queue.schedule("replaced", 3600, "timer", True)
    queue.schedule("synced", 0, "timer", True)
    queue.add("synced", "change")
    queue.release((await queue.take()).key)
    # Timers fire in order, so this one shows that the time of the others has passed.
    queue.schedule("last", 0.002, "timer", True)
    assert (await queue.take())[:2] == ("last", ("timer",))
    assert queue.statistics().ready == 0


async def test_a_resting_key_waits_whatever_happens_and_then_gets_its_turn():
    queue = await running()
    queue.release("a", rest=0.002)
    queue.add("a", "change")
    assert queue.statistics().ready == 0
    assert (await queue.take()).key == "a"


async def test_closing_wakes_every_worker_and_hands_out_nothing_more():
    queue = Queue(Clock())
    workers = [asyncio.create_task(queue.take()) for _ in range(3)]
    await asyncio.sleep(0)
    queue.add("a", "change")
    queue.close()
    assert await asyncio.gather(*workers, queue.take()) == [None] * 4
