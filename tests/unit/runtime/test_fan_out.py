"""How many items run at once, and who waits, on virtual time. Each item takes a second."""

import asyncio
import math
from collections import Counter

import pytest

from metacontroller.runtime.fan_out import MAX_FOR_A_CALLER, MAX_OVERALL, FanOut
from tests.unit.virtual_time import on_virtual_time


class Load:
    def __init__(self, clock, spare=lambda: math.inf):
        self.fan_out = FanOut(spare)
        self.running = Counter()
        self.peaks = Counter()
        self.started = []
        self.ended = []
        self._clock = clock

    async def run(self, caller, count, verdict=lambda _: True):
        """Returns how long the caller's items took."""

        async def work(item):
            self.started.append(item)
            self.running[caller] += 1
            self.peaks |= {caller: self.running[caller], "overall": self.running.total()}
            await asyncio.sleep(1)
            self.running[caller] -= 1
            self.ended.append(item)
            return verdict(item)

        began = self._clock.now()
        await self.fan_out.each(range(count), work)
        return round(self._clock.now() - began)


@pytest.mark.parametrize(
    ("count", "seconds", "peak"), [(0, 0, 0), (1, 1, 1), (2, 2, 1), (3, 2, 2), (15, 4, 8), (495, 34, 16)]
)
@on_virtual_time
async def test_the_number_at_once_doubles_up_to_the_limit(clock, count, seconds, peak):
    load = Load(clock)
    assert (await load.run("a", count), load.peaks["a"]) == (seconds, peak)
    assert load.started == list(range(count))


@on_virtual_time
async def test_wide_callers_share_the_room_and_delay_no_narrow_one(clock):
    load = Load(clock)
    early = [asyncio.create_task(load.run(f"early {number}", 1000)) for number in range(8)]
    await asyncio.sleep(10.5)
    late = [asyncio.create_task(load.run(f"late {number}", 1000)) for number in range(8)]
    assert await load.run("narrow", 2) == 2
    await asyncio.sleep(10.25)
    assert set((+load.running).values()) == {1 + MAX_OVERALL // 16}
    await asyncio.gather(*early, *late)
    assert load.peaks["overall"] <= MAX_OVERALL + 17


@pytest.mark.parametrize(("spare", "peak"), [(0, 1), (1, 1), (4, 4)])
@on_virtual_time
async def test_no_more_run_than_could_start_without_waiting(clock, spare, peak):
    load = Load(clock, lambda: spare)
    await load.run("a", 50)
    assert load.peaks["a"] == peak


@on_virtual_time
async def test_it_goes_back_to_one_at_a_time_while_nothing_is_spare(clock):
    load = Load(clock, lambda: 0 if 10 <= clock.now() < 20 else math.inf)
    running = asyncio.create_task(load.run("a", 1000))
    seen = []
    await asyncio.sleep(0.5)
    for _ in range(3):
        await asyncio.sleep(9)
        seen.append(load.running["a"])
    await running
    assert seen == [MAX_FOR_A_CALLER, 1, MAX_FOR_A_CALLER]


@on_virtual_time
async def test_after_a_stop_nothing_starts_and_what_has_started_ends(clock):
    load = Load(clock)
    await load.run("a", 100, lambda item: item != 7)
    assert sorted(load.ended) == load.started == list(range(15))


@on_virtual_time
async def test_the_earliest_items_error_is_raised_once_what_has_started_has_ended(clock):
    def verdict(item):
        if item >= 7:
            raise ValueError(item)
        return True

    load = Load(clock)
    with pytest.raises(ValueError, match=r"^\d+$") as raised:
        await load.run("a", 100, verdict)
    assert sorted(load.ended) == list(range(15))
    assert raised.value.args == (7,)


@pytest.mark.parametrize("seconds", [1, 3, 5.5])
@on_virtual_time
async def test_a_cancelled_caller_gives_all_of_its_room_back(clock, seconds):
    load = Load(clock)
    for _ in range(MAX_OVERALL):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(load.run("cancelled", 1000), seconds)
    await load.run("next", 1000)
    assert load.peaks["next"] == MAX_FOR_A_CALLER
