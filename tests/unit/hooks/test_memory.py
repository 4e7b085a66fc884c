"""Large replies share a bounded memory, and no hook starves another or is blamed for our waiting."""

import asyncio

import pytest

from metacontroller.hooks.deadlines import Deadlines
from metacontroller.hooks.memory import ReplyMemory
from metacontroller.hooks.reading import Abandoned, read_body
from metacontroller.protocol.limits import MIB, ReplyLimits
from tests.unit.virtual_time import on_virtual_time

PIECE = bytes(MIB)


class Hook:
    """Sends replies a MiB at a time."""

    def __init__(self, memory, timeout=600):
        self.memory = memory
        self.deadlines = Deadlines(timeout)
        self.mib_held = 0

    async def sync(self, mib, *, revisions=1, pause=0.01, stall=0, decoded_mib=0, work=0):
        """Replies of so many MiB, with a pause before each MiB and a stall after the last. Then the work."""
        sent = []
        with self.memory.reserve(self) as reservation:
            try:
                async with asyncio.TaskGroup() as group:
                    for _ in range(revisions):
                        group.create_task(self.call(reservation, mib, pause, stall, sent))
                await reservation.wait_to_decode(decoded_mib * MIB)
                await asyncio.sleep(work)
            except ExceptionGroup as failures:
                return failures.exceptions[0]
            finally:
                self.mib_held -= len(sent)
        return "done"

    async def call(self, reservation, mib, pause, stall, sent):
        async def read():
            nonlocal due
            due = due or now() + (pause if pieces else stall)
            await asyncio.sleep(due - now())
            due = None
            if not pieces:
                return b""
            sent.append(1)
            self.mib_held += 1
            return pieces.pop()

        now = asyncio.get_running_loop().time
        due = None
        pieces = [PIECE] * mib
        reading = read_body(read, reservation, self.deadlines, self.memory.limits)
        await self.deadlines.within_timeout(reading, reservation)


@pytest.fixture
def memory():
    return ReplyMemory(ReplyLimits())


def start(hooks, count, mib, **options):
    return asyncio.gather(*(hook.sync(mib, **options) for hook in hooks for _ in range(count)))


async def stop(syncs):
    syncs.cancel()
    await asyncio.gather(syncs, return_exceptions=True)


@on_virtual_time
async def test_twenty_endless_replies_take_bounded_memory(clock, memory):
    hooks = [Hook(memory) for _ in range(4)]
    syncs = start(hooks, 5, 1000)
    peak = 0
    while not syncs.done():
        peak = max(peak, sum(hook.mib_held for hook in hooks))
        await asyncio.sleep(0.005)
    assert all("--max-reply-size" in str(error) for error in syncs.result())
    assert peak <= 48 + 3 * 33 + 20 * 2


@pytest.mark.parametrize(
    "fault", [{"mib": 2, "stall": 10**6}, {"mib": 20, "stall": 10**6}, {"mib": 30, "pause": 2}]
)
@on_virtual_time
async def test_hooks_that_stall_or_trickle_starve_no_other(clock, memory, fault):
    faulty = start([Hook(memory) for _ in range(4)], 20, **fault)
    await asyncio.sleep(10)
    assert await Hook(memory, timeout=1).sync(20) == "done"
    assert clock.now() < 10 + 7
    await stop(faulty)


@on_virtual_time
async def test_a_stalled_reply_is_given_up_only_for_one_that_waits(clock, memory):
    hook = Hook(memory)
    assert await start([hook], 2, 17, stall=60) == ["done"] * 2
    first, second = await start([hook], 2, 30, stall=60)
    assert isinstance(first, Abandoned)
    assert "stalled after 30 MiB" in str(first)
    assert second == "done"


@on_virtual_time
async def test_waiting_for_memory_counts_against_no_call_of_the_hook(clock, memory):
    hook = Hook(memory, timeout=5)
    large = start([hook], 4, 20, decoded_mib=200, work=100)
    await asyncio.sleep(1)
    # A hook that serves one call at a time gets to this one only when we have read the others.
    assert await hook.sync(0, stall=150) == "done"
    assert await large == ["done"] * 4
    assert hook.deadlines.seconds_stopped > 150


@on_virtual_time
async def test_the_hooks_own_time_still_counts(clock, memory):
    hook = Hook(memory, timeout=5)
    large = start([hook], 3, 20, decoded_mib=200, work=100)
    assert isinstance(await hook.sync(0, stall=10**6), TimeoutError)
    assert clock.now() == pytest.approx(hook.deadlines.seconds_stopped + 5)
    await large


@on_virtual_time
async def test_the_revisions_of_many_parents_do_not_wait_for_each_other(clock, memory):
    hook = Hook(memory, timeout=5)
    assert await start([hook], 5, 10, revisions=4) == ["done"] * 5
    assert "96 MiB for the revisions of one parent" in str(await hook.sync(25, revisions=4))


@on_virtual_time
async def test_the_largest_replies_are_acted_on_one_by_one_and_leave_room_for_others(clock, memory):
    largest = start([Hook(memory), Hook(memory)], 2, 2, decoded_mib=300, work=100)
    await asyncio.sleep(1)
    assert await Hook(memory).sync(2, decoded_mib=50) == "done"
    assert clock.now() < 2
    await largest
    assert 400 < clock.now() < 401


@on_virtual_time
async def test_cancelled_syncs_give_everything_back(clock, memory):
    hooks = [Hook(memory) for _ in range(4)]
    syncs = start(hooks, 3, 20, decoded_mib=300, work=100)
    await asyncio.sleep(10)
    await stop(syncs)
    assert await start(hooks[:3], 1, 30, decoded_mib=64, work=10) == ["done"] * 3
    assert clock.now() < 21
