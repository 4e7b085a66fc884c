"""No bucket ever has two holders, and each soon has one.

`make sweep` plays 20,000 schedules, and SWEEP=N another sample.
"""

import os

import pytest

from metacontroller.sharding import replica
from tests.unit.sharding.simulation import LONGEST_SYNC, World

SWEEP = os.environ.get("SWEEP", "0")
SAMPLE = 1000
FIRST_SEEDS = (
    [int(SWEEP) * SAMPLE] if SWEEP.isdecimal() else range(0, 20_000, SAMPLE) if SWEEP == "all" else []
)


def play(seed):
    world = World(seed)
    chance = world.chance
    most = chance.choice([2, 2, 3, 3, 4, 4, 6, 16])
    for _ in range(chance.randint(1, most)):
        world.start()
    world.pass_time(chance.uniform(0, 4))
    world.losses = chance.choice([0, 0.05, 0.3])
    world.latency = chance.choice([0.01, 0.1, 1.5])
    for _ in range(12):
        world.strike(most)
        world.pass_time(chance.choice([0, 0.3, 2, 8]))

    world.losses = 0
    world.latency = 0.01
    world.pass_time(
        max(0, *(max(each.frozen_until, each.cut_off_until) - world.now for each in world.processes))
    )
    # As a StatefulSet does, for those that have exited or are about to.
    world.start()
    world.settle(30)
    return world


def settled(count, seed):
    world = World(seed)
    for _ in range(count):
        world.start()
    world.settle(3)
    world.pass_time(world.chance.uniform(0, 3))
    return world


@pytest.mark.parametrize("first", FIRST_SEEDS)
def test_whatever_happens_no_bucket_has_two_holders_and_each_gets_one(first):
    handovers = 0
    for seed in range(first, first + SAMPLE):
        try:
            handovers += play(seed).gains.total() - 64
        except AssertionError as error:
            raise AssertionError(f"with seed {seed}") from error
    assert handovers > 30 * SAMPLE


def test_the_simulation_finds_a_row_that_expires_too_soon(monkeypatch):
    monkeypatch.setattr(replica, "LEASE_SECONDS", 10)
    with pytest.raises(AssertionError, match=r"two holders|before its deadline"):
        for seed in range(SAMPLE):
            play(seed)


@pytest.mark.parametrize(("count", "latency"), [(4, 0.5), (16, 0.15)])
def test_on_a_slow_server_no_replica_is_crowded_out_of_the_lease(count, latency):
    for seed in range(10):
        world = settled(count, seed)
        world.latency = latency
        world.pass_time(300 if count == 4 else 60)
        assert len(world.living()) == count, seed


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 15])
def test_a_joiner_takes_its_share_and_nothing_else_moves(count):
    world = settled(count, seed=count)
    assert set(world.gains.values()) == {1}, "replicas that start together take only their shares"
    joiner = world.start()
    world.settle(2 + LONGEST_SYNC)
    world.pass_time(20)
    assert {bucket for bucket, gains in world.gains.items() if gains > 1} == joiner.replica.held
    assert world.gains.total() == 64 + 64 // (count + 1)


@pytest.mark.parametrize("count", [2, 3, 4, 16])
@pytest.mark.parametrize(
    ("fault", "seconds"), [("stop", 1.5), ("crash", 17), ("freeze", 17), ("cut off", 17)]
)
def test_only_the_share_of_a_replica_that_goes_is_moved_and_in_time(count, fault, seconds):
    world = settled(count, seed=count)
    world.longest_sync = 0.1
    world.pass_time(LONGEST_SYNC)
    process = world.chance.choice(world.living())
    share = process.replica.held
    if fault == "stop":
        process.stop()
    process.alive = fault != "crash"
    process.frozen_until = world.now + 60 if fault == "freeze" else 0
    process.cut_off_until = world.now + 60 if fault == "cut off" else 0
    world.pass_time(seconds)
    assert sum(len(each.may_act_on()) for each in world.processes if each is not process) == 64
    assert {bucket for bucket, gains in world.gains.items() if gains > 1} == share
    assert max(world.gains.values()) == 2
