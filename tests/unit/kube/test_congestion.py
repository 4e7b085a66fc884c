"""The window of writes in front of a server with few seats and one queue, on virtual time."""

import asyncio
from contextlib import suppress

import pytest

from metacontroller.election.lock import REQUEST_SECONDS
from metacontroller.kube import requests
from metacontroller.kube.congestion import FLOOR, WriteWindow
from metacontroller.model.leases import RENEW_DEADLINE, RENEW_EVERY
from metacontroller.model.objects import CONFIG_MAPS, NAMESPACES, REVISIONS
from metacontroller.runtime.fan_out import FanOut
from metacontroller.runtime.tasks import background
from tests.unit.virtual_time import on_virtual_time


class Scene:
    """Workers with endless wide parents, and a Lease, that share the seats of one server."""

    def __init__(self, clock, seats, write_seconds):
        self.clock = clock
        self.window = WriteWindow(clock)
        self.seats = asyncio.Semaphore(seats)
        self.write_seconds = write_seconds
        self.written = 0
        self.longest_gap = 0
        self.fan_out = FanOut(self.window.spare)

    async def write(self, _):
        flight, overloaded = await self.window.admit("shop", "POST"), True
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as flight.timeout, self.seats:
                await asyncio.sleep(self.write_seconds(self.clock.now()))
                overloaded = False
                self.written += 1
        self.window.finish(flight, overloaded=overloaded)
        return True

    async def renew(self):
        renewed_at, next_at = 0, RENEW_EVERY
        while True:
            await asyncio.sleep(next_at - self.clock.now())
            sent_at = self.clock.now()
            self.window.lease_sent()
            try:
                async with asyncio.timeout(REQUEST_SECONDS), self.seats:
                    pass
            except TimeoutError:
                self.window.lease_finished(overloaded=True)
                next_at = sent_at + 1
            else:
                self.window.lease_finished(overloaded=False)
                self.longest_gap = max(self.longest_gap, self.clock.now() - renewed_at)
                renewed_at = sent_at
                next_at = sent_at + RENEW_EVERY

    async def run(self, workers, seconds):
        async with background() as tasks:
            tasks.start(self.renew())
            for _ in range(workers):
                tasks.start(self.fan_out.each(range(20_000), self.write))
            await asyncio.sleep(seconds)


@pytest.mark.parametrize("workers", [5, 10, 100])
@pytest.mark.parametrize(
    ("seats", "seconds"), [(1, 0.5), (1, 3), (2, 3), (2, 5), (4, 6), (3, 0.5), (3, 2), (12, 2), (200, 2)]
)
@pytest.mark.parametrize("slow_from", [0, 3])
@on_virtual_time
async def test_the_lease_is_renewed_in_time_and_the_seats_stay_in_use(
    clock, workers, seats, seconds, slow_from
):
    scene = Scene(clock, seats, lambda now: seconds if now >= slow_from else 0.05)
    await scene.run(workers, 200)
    assert 0 < scene.longest_gap < RENEW_DEADLINE - 1
    assert scene.written > 0.4 * min(seats, workers, FLOOR) * 200 / seconds


@pytest.mark.parametrize("seconds", [0.02, 2])
@on_virtual_time
async def test_a_server_that_is_only_far_away_or_slow_gets_overlapping_writes(clock, seconds):
    scene = Scene(clock, 1000, lambda _: seconds)
    await scene.run(1, 100 * seconds)
    assert scene.written > 14 * 100


@on_virtual_time
async def test_refusals_end_the_overlap_but_leave_room_for_other_parents(clock):
    window = WriteWindow(clock)
    for _ in range(10):
        window.finish(await window.admit("shop", "POST"), overloaded=True)
    assert (window.limit, window.spare()) == (FLOOR, 0)
    for _ in range(10):
        window.finish(await window.admit("shop", "POST"), overloaded=False)
    assert window.spare() > 15


@on_virtual_time
async def test_a_namespace_whose_writes_hang_leaves_room_for_another(clock):
    window = WriteWindow(clock)
    hanging = [asyncio.create_task(window.admit("bad", "POST")) for _ in range(50)]
    await asyncio.sleep(1)
    await window.admit("shop", "POST")
    assert (clock.now(), sum(task.done() for task in hanging)) == (1, 16)


@on_virtual_time
async def test_a_write_that_is_cancelled_while_it_waits_keeps_no_place(clock):
    window = WriteWindow(clock)
    window.lease_sent()
    window.lease_finished(overloaded=True)
    first = await window.admit("shop", "POST")
    second, third = (asyncio.create_task(window.admit("shop", "POST")) for _ in range(2))
    await asyncio.sleep(1)
    window.finish(first, overloaded=False)
    second.cancel()
    await asyncio.sleep(1)
    assert third.done()


@pytest.mark.parametrize(
    ("verb", "resource", "key", "expected"),
    [
        ("create", CONFIG_MAPS, ("shop", "a"), ("shop", "configmaps")),
        ("delete", CONFIG_MAPS, ("shop", "a"), ("shop", "configmaps")),
        ("update", NAMESPACES, ("", "shop"), ("", "namespaces")),
        ("update", REVISIONS, ("shop", "a"), ("shop", "controllerrevisions")),
    ],
)
def test_the_place_of_a_request(verb, resource, key, expected):
    assert requests.write(verb, resource, key, {}).place == expected
