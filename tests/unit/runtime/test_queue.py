"""Each key is in one sync at a time, none is lost, and changes go first."""

import asyncio
import random
import weakref
from contextlib import suppress
from contextvars import ContextVar

import pytest

from metacontroller.runtime.clock import Clock
from metacontroller.runtime.queue import Queue
from tests.unit.virtual_time import on_virtual_time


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


@on_virtual_time
async def test_a_key_has_one_timer_and_the_last_to_be_set_counts(clock):
    queue = Queue(clock)
    queue.schedule("a", 60, "first", True)
    queue.schedule("a", 3600, "second", True)
    assert (await queue.take()).triggers == ("second",)
    assert 3600 <= clock.now() < 3600.1


@on_virtual_time
async def test_an_earlier_sync_cancels_the_timer(clock):
    queue = Queue(clock)
    queue.schedule("a", 60, "timer", True)
    queue.add("a", "change")
    queue.release((await queue.take()).key)
    await asyncio.sleep(3600)
    assert queue.statistics().ready == 0


@on_virtual_time
async def test_a_resting_key_waits_whatever_happens_and_then_gets_its_turn(clock):
    queue = Queue(clock)
    queue.add("a", "start")
    queue.release((await queue.take()).key, rest=30)
    queue.add("a", "change")
    assert (await queue.take()).key == "a"
    assert clock.now() == pytest.approx(30)


@on_virtual_time
async def test_waiting_and_running_times_are_reported(clock):
    queue = Queue(clock)
    queue.add("a", "change")
    await asyncio.sleep(2)
    assert (await queue.take()).waited == pytest.approx(2)
    await asyncio.sleep(5)
    assert queue.statistics().running_for == [pytest.approx(5)]


@on_virtual_time
async def test_no_timer_fires_once_the_queue_is_closed(clock):
    queue = Queue(clock)
    queue.schedule("before", 1, "timer", True)
    queue.close()
    queue.schedule("after", 1, "timer", True)
    await asyncio.sleep(60)
    assert queue.statistics().adds == 0


async def test_closing_wakes_every_worker_and_hands_out_nothing_more():
    queue = Queue(Clock())
    workers = [asyncio.create_task(queue.take()) for _ in range(3)]
    await asyncio.sleep(0)
    queue.add("a", "change")
    queue.close()
    assert await asyncio.gather(*workers, queue.take()) == [None] * 4


async def limited(keys, most, *added):
    """A queue that holds `added`, and a function that gives what workers can take from it now."""
    queue = Queue(Clock())
    queue.limit(keys, most)
    for key in added:
        queue.add(key, "start", urgent=False)

    async def takeable():
        found = []
        with suppress(TimeoutError):
            while True:
                found.append((await asyncio.wait_for(queue.take(), 1)).key)
        return "".join(found)

    return queue, takeable


@on_virtual_time
async def test_limited_keys_take_turns_and_hold_up_no_other(clock):
    queue, takeable = await limited(set("ABCDE"), 2, *"ABCDxy")
    assert await takeable() == "ABxy"
    assert queue.statistics().ready == 2
    queue.add("D", "changed")
    queue.add("E", "created")
    queue.release("x")
    queue.release("A", rest=3600)
    assert await takeable() == "D"
    queue.release("B")
    queue.release("D")
    assert sorted(await takeable()) == ["C", "E"]


@on_virtual_time
async def test_a_key_that_is_no_longer_limited_waits_no_longer(clock):
    keys = set("ABC")
    queue, takeable = await limited(keys, 1, *"ABC")
    assert await takeable() == "A"
    keys -= {"A", "B"}
    queue.add("B", "moved")
    assert await takeable() == "B"
    queue.release("A")
    assert await takeable() == "C"


@on_virtual_time
async def test_whatever_moves_no_limited_key_is_lost_and_the_limit_holds(clock):
    for seed in range(30):
        chance, keys, owed, taken = random.Random(seed), set("abcd"), set(), set()
        queue, takeable = await limited(keys, 2)
        for step in range(80):
            key = chance.choice("abcdefg")
            if step < 60 and chance.random() < 0.6:
                keys -= {key} if chance.random() < 0.1 else set()
                queue.add(key, "changed", urgent=chance.random() < 0.5)
                owed.add(key)
            elif taken:
                done = chance.choice(sorted(taken))
                taken.remove(done)
                queue.release(done)
            fresh = set(await takeable())
            assert not fresh & taken
            taken |= fresh
            owed -= fresh
            assert len(taken & keys) <= 2
        assert not owed


async def test_a_free_worker_goes_to_the_group_with_the_fewest_running_and_then_by_turns():
    queue = Queue(Clock(), group_of=lambda key: key[0])
    for key in ("a1", "a2", "a3", "a4", "a5"):
        queue.add(key, "change")
    assert [(await queue.take()).key for _ in range(2)] == ["a1", "a2"]
    for key in ("b1", "b2", "b3", "c1"):
        queue.add(key, "change")
    assert await drain(queue) == ["b1", "c1", "b2", "a3", "b3", "a4", "a5"]


@pytest.mark.parametrize(
    ("changes", "resyncs", "expected"),
    [
        (1, 0, [False]),
        (0, 6, [True, True, False, False, False, False]),
        # A lone edit is not batched with the resyncs that it overtakes.
        (1, 5, [False, True, False, False, False, False]),
        # Changes that are running count too, since each often brings another.
        (4, 0, [True, True, True, True]),
    ],
)
async def test_a_change_is_one_of_many_among_changes_and_a_resync_before_a_backlog(
    changes, resyncs, expected
):
    queue = Queue(Clock())
    for key in range(changes + resyncs):
        queue.add(key, "any", urgent=key < changes)
    assert [(await queue.take()).is_one_of_many for _ in expected] == expected


async def test_changes_that_have_ended_no_longer_count():
    queue = Queue(Clock())
    for key in range(10):
        queue.add(key, "change")
        assert not (await queue.take()).is_one_of_many
        queue.release(key)


async def test_a_timer_keeps_nothing_of_the_sync_that_set_it():
    of_the_sync = ContextVar("of_the_sync")
    queue, value = Queue(Clock()), set()
    is_alive = weakref.ref(value)
    token = of_the_sync.set(value)
    queue.schedule("a", 3600, "resync", urgent=False)
    of_the_sync.reset(token)
    del value
    assert is_alive() is None
    queue.close()
