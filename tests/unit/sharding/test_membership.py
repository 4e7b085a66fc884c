"""Replicas and plain leaders on one Lease, on virtual time."""

import asyncio
import itertools
from contextlib import suppress
from unittest.mock import AsyncMock

import pytest

from metacontroller.election.leadership import Leadership
from metacontroller.model.buckets import bucket_of
from metacontroller.model.errors import ApiError, Deposed
from metacontroller.model.leases import RENEW_DEADLINE
from metacontroller.model.objects import with_annotations
from metacontroller.runtime.clock import Clock
from metacontroller.sharding.membership import Membership
from metacontroller.sharding.share import ShareListener
from tests.unit.refusals import DOWN, raising
from tests.unit.virtual_time import on_virtual_time

YEAR = 365 * 86400
NUMBERS = itertools.count()


class Register:
    """A Lease that is replaced only by who has seen the last one."""

    lease = None


class Link:
    key = ("ops", "lease")

    def __init__(self, register):
        self.register = register
        self.hangs = False

    async def read(self):
        await asyncio.sleep(YEAR if self.hangs else 0.01)
        return self.register.lease

    async def write(self, known, spec, annotations=None):
        await asyncio.sleep(YEAR if self.hangs else 0.01)
        if known is not self.register.lease:
            raise ApiError(409, "Conflict", "it has changed")
        lease = (known or {"metadata": {"uid": str(next(NUMBERS))}}) | {"spec": spec}
        self.register.lease = with_annotations(lease, annotations or {})
        return self.register.lease


class Process:
    def __init__(self, register, clock, kind=Membership, wall_error=0):
        own_clock = Clock()
        own_clock.now = clock.now
        own_clock.unix_time = lambda: clock.unix_time() + wall_error
        self.link = Link(register)
        self.part = kind(self.link, f"process-{next(NUMBERS)}", own_clock)
        self.task = asyncio.create_task(self._run())

    async def _run(self):
        await self.part.acquire()
        with suppress(Deposed):
            await self.part.keep()

    async def stop(self):
        self.task.cancel()
        await self.part.release()

    @property
    def buckets(self):
        if self.part.fence.seconds_left() <= 0:
            return set()
        return set(self.part.share.taken_at if isinstance(self.part, Membership) else range(64))


async def shares_after(seconds, *processes):
    for _ in range(int(seconds * 10)):
        await asyncio.sleep(0.1)
        held = [each.buckets for each in processes]
        assert sum(map(len, held)) == len(set().union(*held)), "a bucket has two holders"
    return sorted(map(len, held))


@on_virtual_time
async def test_a_rolling_restart_turns_sharding_on_and_off(clock):
    register = Register()
    leader = Process(register, clock, Leadership)
    await asyncio.sleep(1)
    replicas = Process(register, clock), Process(register, clock)
    assert await shares_after(40, leader, *replicas) == [0, 0, 64]
    await leader.stop()
    assert await shares_after(3, leader, *replicas) == [0, 32, 32]

    standby = Process(register, clock, Leadership)
    await replicas[0].stop()
    assert await shares_after(40, standby, *replicas) == [0, 0, 64]
    assert not standby.buckets
    await replicas[1].stop()
    await shares_after(1.5, standby, *replicas)
    assert standby.buckets
    assert "annotations" not in register.lease["metadata"]


@pytest.mark.parametrize("wall_error", [0, YEAR, -YEAR])
@pytest.mark.parametrize("kinds", list(itertools.product([Leadership, Membership], repeat=2)))
@on_virtual_time
async def test_who_is_cut_off_stops_before_the_other_takes_over(clock, kinds, wall_error):
    register = Register()
    first = Process(register, clock, kinds[0], wall_error)
    await asyncio.sleep(5)
    second = Process(register, clock, kinds[1], -wall_error)
    await shares_after(20, first, second)
    assert first.buckets
    first.link.hangs = True
    await shares_after(RENEW_DEADLINE, first, second)
    assert first.task.done()
    assert await shares_after(6, first, second) == [0, 64]


@on_virtual_time
async def test_a_deleted_lease_is_made_again_and_nothing_moves(clock):
    register = Register()
    replicas = [Process(register, clock) for _ in range(3)]
    await shares_after(5, *replicas)
    before = [each.buckets for each in replicas]
    register.lease = None
    await shares_after(30, *replicas)
    assert [each.buckets for each in replicas] == before
    assert register.lease


@on_virtual_time
async def test_a_replica_that_leaves_keeps_only_the_bucket_of_a_running_sync(clock):
    register = Register()
    leaver = Process(register, clock)
    await asyncio.sleep(3)
    syncing = [bucket_of(("shop", "web"))]
    with leaver.part.share.followed_by(ShareListener(lambda: None, lambda: syncing)):
        other = Process(register, clock)
        await shares_after(3, leaver, other)
        leaver.part.leave()
        assert await shares_after(2, leaver, other) == [1, 63]
        assert leaver.buckets == leaver.part.share.draining == set(syncing)
        syncing.clear()
        assert await shares_after(1.5, leaver, other) == [0, 64]


@pytest.mark.parametrize("exits", [False, True])
@on_virtual_time
async def test_the_bucket_of_a_sync_that_was_cut_short_moves_only_after_a_lease_time(clock, exits):
    register = Register()
    leaver, other = Process(register, clock), Process(register, clock)
    await shares_after(5, leaver, other)
    leaver.part.share.keep_a_while(min(leaver.buckets), clock.now())
    leaver.part.leave()
    if exits:
        await leaver.stop()
    assert (await shares_after(2, leaver, other))[1] == 63
    assert (await shares_after(12, leaver, other))[1] == 63
    assert await shares_after(4, leaver, other) == [0, 64]


@on_virtual_time
async def test_one_replica_cleans_up_after_a_deleted_controller_once_all_have_stopped_it(clock):
    register = Register()
    replicas = [Process(register, clock) for _ in range(3)]
    await shares_after(5, *replicas)

    async def stop_controller(share):
        with share.having_stopped("uid"):
            await share.turn_to_clean_up("uid")
            turns.append(share.identity)
            await asyncio.sleep(YEAR)

    turns = []
    tasks = [asyncio.create_task(stop_controller(each.part.share)) for each in replicas[:2]]
    await asyncio.sleep(30)
    assert not turns
    tasks.append(asyncio.create_task(stop_controller(replicas[2].part.share)))
    await asyncio.sleep(30)
    assert len(turns) == 1


@on_virtual_time
async def test_a_replica_rides_out_a_short_outage_and_stops_in_a_long_one(clock):
    replica = Process(Register(), clock)
    await asyncio.sleep(5)
    read, replica.link.read = replica.link.read, raising(DOWN)
    await asyncio.sleep(3)
    assert (len(replica.buckets), replica.part.fence.failure) == (64, DOWN)
    replica.link.read = read
    await asyncio.sleep(3)
    assert (len(replica.buckets), replica.part.fence.failure) == (64, None)
    replica.link.read = raising(DOWN)
    await asyncio.sleep(RENEW_DEADLINE)
    assert replica.task.done() and not replica.buckets


@on_virtual_time
async def test_a_replica_stops_as_soon_as_it_sees_that_a_leader_has_the_lease(clock):
    ours, theirs = Register(), Register()
    replica, _leader = Process(ours, clock), Process(theirs, clock, Leadership)
    await asyncio.sleep(5)
    ours.lease = theirs.lease
    await asyncio.sleep(3)
    assert replica.task.done() and not replica.buckets
    assert isinstance(replica.part.fence.failure, Deposed)


@pytest.mark.parametrize(("error", "writes"), [(ApiError(409, "Conflict", "it has changed"), 2), (DOWN, 1)])
@on_virtual_time
async def test_a_replica_that_exits_tries_again_only_after_a_conflict(clock, error, writes):
    replica = Process(Register(), clock)
    await asyncio.sleep(5)
    replica.link.write = AsyncMock(side_effect=[error, None])
    await replica.stop()
    assert (replica.link.write.call_count, replica.buckets) == (writes, set())
