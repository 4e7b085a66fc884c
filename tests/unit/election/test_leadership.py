"""At most one candidate may act at a time, and a leader lasts as long as one of client-go would."""

import asyncio
import random
from contextlib import suppress

import pytest

from metacontroller.election.leadership import Leadership
from metacontroller.election.lock import REQUEST_SECONDS
from metacontroller.model.errors import ApiError, Deposed, Unreachable
from metacontroller.model.leases import LEASE_SECONDS, RENEW_DEADLINE
from metacontroller.runtime.clock import Clock
from tests.unit.virtual_time import on_virtual_time

YEAR = 365 * 86400


class Register:
    """All that the election asks of a Lease: a value that is replaced only by who has seen the last one."""

    def __init__(self, spec=None):
        self.value = spec and {"version": 0, "spec": spec}

    def swap(self, known, spec):
        if known != self.value:
            raise ApiError(409, "Conflict", "it has changed")
        self.value = {"version": known["version"] + 1 if known else 0, "spec": spec}
        return self.value

    @property
    def spec(self):
        return self.value["spec"]


class Link:
    """One candidate's way to the register. `delays` gives the seconds there and back."""

    key = ("ops", "lease")

    def __init__(self, register):
        self.register = register
        self.delays = lambda: (0, 0)
        self.refusing = False

    async def read(self):
        return await self._travel(lambda: self.register.value)

    async def write(self, known, spec):
        return await self._travel(lambda: self.register.swap(known, spec))

    async def _travel(self, arrive):
        if self.refusing:
            raise Unreachable("connection refused")
        there, back = self.delays()
        with suppress(TimeoutError):
            async with asyncio.timeout(REQUEST_SECONDS):
                await asyncio.sleep(there)
                answer = arrive()
                await asyncio.sleep(back)
                return answer
        raise Unreachable("no answer")


class WrongWallClock(Clock):
    def __init__(self, clock, error):
        self.now = clock.now
        self.unix_time = lambda: clock.unix_time() + error


class Candidate:
    def __init__(self, register, clock, wall_error=0):
        self.link = Link(register)
        self.leadership = Leadership(self.link, str(id(self)), WrongWallClock(clock, wall_error))
        self.led_from = self.deposed_at = None
        self.task = asyncio.create_task(self._run(clock))

    async def _run(self, clock):
        await self.leadership.acquire()
        self.led_from = clock.now()
        with suppress(Deposed):
            await self.leadership.keep()
        self.deposed_at = clock.now()

    def may_act(self):
        with suppress(Deposed):
            self.leadership.fence.check()
            return True
        return False


async def leader_and_standby(clock, wall_error=0):
    register = Register()
    leader = Candidate(register, clock, wall_error)
    await asyncio.sleep(0.5)
    standby = Candidate(register, clock, -wall_error)
    await asyncio.sleep(60)
    assert (leader.may_act(), standby.may_act()) == (True, False)
    return register, leader, standby


@pytest.mark.parametrize("wall_error", [0, YEAR, -YEAR])
@pytest.mark.parametrize("fault", ["hangs", "refused", "answers are lost"])
@on_virtual_time
async def test_a_leader_that_is_cut_off_stops_before_its_lease_expires(clock, fault, wall_error):
    register, leader, standby = await leader_and_standby(clock, wall_error)
    leader.link.refusing = fault == "refused"
    leader.link.delays = lambda: (0, YEAR) if fault == "answers are lost" else (YEAR, 0)
    await asyncio.sleep(60)
    assert leader.deposed_at == pytest.approx(60 + RENEW_DEADLINE)
    assert 60 + LEASE_SECONDS <= standby.led_from <= 60 + LEASE_SECONDS + 4
    assert (register.spec["holderIdentity"], register.spec["leaseTransitions"]) == (
        standby.leadership.identity,
        1,
    )


@pytest.mark.parametrize("seconds", [2.2, 3.5, 4.9])
@on_virtual_time
async def test_slow_requests_neither_keep_a_candidate_out_nor_depose_it(clock, seconds):
    candidate = Candidate(Register(), clock)
    candidate.link.delays = lambda: (seconds, 0)
    await asyncio.sleep(600)
    assert candidate.led_from == pytest.approx(2 * seconds)
    assert candidate.deposed_at is None


@pytest.mark.parametrize("start", [0, 0.5, 1, 1.49])
@on_virtual_time
async def test_a_leader_outlasts_nine_seconds_without_a_server(clock, start):
    _, leader, standby = await leader_and_standby(clock)
    await asyncio.sleep(start)
    leader.link.refusing = True
    await asyncio.sleep(9)
    assert "connection refused" in str(leader.leadership.fence.failure)
    leader.link.refusing = False
    await asyncio.sleep(60)
    assert (leader.deposed_at, leader.leadership.fence.failure, standby.led_from) == (None, None, None)


@on_virtual_time
async def test_a_renewal_whose_answer_is_lost_does_not_depose(clock):
    _, leader, _ = await leader_and_standby(clock)
    delays = iter([(0, YEAR)])
    leader.link.delays = lambda: next(delays, (0, 0))
    await asyncio.sleep(60)
    assert leader.deposed_at is None


@on_virtual_time
async def test_the_fence_stops_a_process_that_was_paused(clock):
    _, leader, _ = await leader_and_standby(clock)
    clock.seconds += RENEW_DEADLINE
    with pytest.raises(Deposed, match="could not renew Lease ops/lease"):
        leader.leadership.fence.check()


@on_virtual_time
async def test_a_leader_that_finds_another_holder_stops_at_once_and_releases_nothing(clock):
    register, leader, _ = await leader_and_standby(clock)
    register.swap(register.value, {"holderIdentity": "other", "leaseDurationSeconds": 3600})
    await asyncio.sleep(2)
    with pytest.raises(Deposed, match="another process holds it"):
        leader.leadership.fence.check()
    await leader.leadership.release()
    assert register.spec["holderIdentity"] == "other"


@on_virtual_time
async def test_after_a_release_the_leader_may_not_act_and_the_standby_leads_within_a_second(clock):
    _, leader, standby = await leader_and_standby(clock)
    leader.task.cancel()
    await leader.leadership.release()
    assert not leader.may_act()
    await asyncio.sleep(1.01)
    assert standby.may_act()


@on_virtual_time
async def test_anothers_lease_lasts_for_its_own_duration_from_when_we_first_saw_it(clock):
    held = {
        "holderIdentity": "other",
        "leaseDurationSeconds": 100,
        "renewTime": "2001-01-01T00:00:00.000000Z",
    }
    candidate = Candidate(Register(held), clock)
    await asyncio.sleep(200)
    assert 100 <= candidate.led_from <= 101


@on_virtual_time
async def test_whatever_the_delays_no_two_candidates_may_act_at_once(clock):
    handovers = 0
    for seed in range(20):
        chance, register = random.Random(seed), Register()
        candidates = [Candidate(register, clock, chance.uniform(-YEAR, YEAR)) for _ in range(3)]
        for each in candidates:
            each.link.delays = lambda chance=chance: chance.choices([0, 0.1, 2, 4.5, 9], [6, 4, 2, 1, 1], k=2)
        for _ in range(300):
            await asyncio.sleep(0.5)
            assert sum(each.may_act() for each in candidates) <= 1, seed
        for each in candidates:
            each.task.cancel()
        handovers += register.spec["leaseTransitions"]
    assert handovers > 10


@pytest.mark.parametrize("moment", [0.1, 0.6, 1.1, 1.6])
@pytest.mark.parametrize("leader_lives", [True, False])
@pytest.mark.parametrize("replacement", [None, {"version": 0, "metadata": {"uid": "new"}}])
@on_virtual_time
async def test_a_deleted_lease_lets_no_standby_start_while_the_leader_may_work(
    clock, moment, leader_lives, replacement
):
    register, leader, standby = await leader_and_standby(clock)
    await asyncio.sleep(moment)
    register.value = replacement
    leader.link.refusing = not leader_lives
    for _ in range(200):
        await asyncio.sleep(0.1)
        assert not (leader.may_act() and standby.may_act())
    assert (leader.may_act(), standby.may_act()) == (leader_lives, not leader_lives)
