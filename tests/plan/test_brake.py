"""The deletion limit is never overrun, and holds until it is approved or no longer needed."""

import random

from metacontroller.model.specs import DeletionLimit
from metacontroller.plan.brake import Brake


def started(parents="pq", **remembered):
    """Two deletions a minute."""
    brake = Brake(**remembered)
    brake.limit = DeletionLimit(count=2, windowSeconds=60)
    brake.start(parents)
    return brake


def restarted(brake, now, parents="pq"):
    return started(parents, stored=brake.stored(now), engaged=brake.engaged)


def children(uids):
    return {uid: f"Pod {uid}" for uid in uids}


def holding():
    brake = started()
    assert not brake.admit("p", children("abc"), 0)
    return brake


def test_no_order_of_syncs_and_restarts_overruns_the_limit():
    admitted = 0
    for seed in range(300):
        chance, brake, now, deleted = random.Random(seed), started(), 0, []
        for step in range(60):
            now += chance.choice([0, 1, 10, 45])
            wanted = children(f"{step}-{n}" for n in range(chance.choice([0, 0, 1, 1, 2, 3])))
            if chance.random() < 0.1:
                brake = restarted(brake, now)
            if brake.admit(chance.choice("pq"), wanted, now):
                deleted += [now] * len(wanted)
            assert sum(now - at < 60 for at in deleted) <= 2, seed
        admitted += len(deleted)
    assert admitted > 1000


def test_the_limit_is_shared_by_all_parents_and_renewed_by_the_window():
    brake = started()
    assert brake.admit("p", children("ab"), 0)
    assert brake.admit("q", children("c"), 61)
    assert not brake.admit("p", children("de"), 62)
    assert brake.waiting == {"p": children("de")}


def test_a_deletion_that_is_tried_again_counts_once():
    brake = started()
    assert all(brake.admit("p", children("ab"), now) for now in range(3))


def test_time_does_not_release_a_hold_and_other_parents_are_held_too():
    brake = holding()
    assert not brake.admit("p", children("a"), 10_000)
    assert not brake.admit("q", children("x"), 10_000)
    assert brake.admit("r", {}, 10_000)
    assert brake.engaged


def test_a_hold_ends_when_no_parent_wants_its_deletions():
    brake = holding()
    brake.admit("q", children("x"), 1)
    brake.admit("p", {}, 2)
    assert brake.engaged
    brake.forget("q")
    assert not brake.engaged


def test_approval_lets_through_those_then_waiting_and_no_others():
    brake = holding()
    assert brake.approve("1") == ["p"]
    assert not brake.admit("q", children("xyz"), 1)
    assert brake.admit("p", children("abc"), 2)
    assert not brake.admit("p", children("def"), 3)


def test_only_a_new_value_approves():
    brake = started(approval="1")
    brake.admit("p", children("abc"), 0)
    assert brake.approve("1") == brake.approve("") == []
    assert not brake.admit("p", children("abc"), 1)


def test_an_approval_given_in_advance_is_not_saved_up_even_by_a_restart():
    brake = started()
    brake.approve("1")
    brake.admit("p", children("abc"), 0)
    brake = restarted(brake, 1)
    assert brake.approve("1") == []
    assert not brake.admit("p", children("abc"), 2)


def test_a_hold_outlasts_a_restart_until_every_parent_has_been_heard():
    brake = restarted(holding(), 10_000)
    brake.admit("q", {}, 10_001)
    assert brake.engaged
    assert not brake.admit("p", children("a"), 10_002)
    brake.admit("p", {}, 10_003)
    assert not brake.engaged


def test_a_hold_ends_if_its_parent_went_while_we_were_down():
    assert not restarted(holding(), 1, parents="").engaged


def test_an_approval_given_while_we_were_down_counts_once():
    brake = restarted(holding(), 1)
    assert "p" in brake.approve("1")
    assert brake.admit("p", children("abc"), 2)
    assert not brake.admit("p", children("def"), 3)


def test_removing_the_limit_ends_a_hold():
    brake = holding()
    brake.limit = None
    assert brake.admit("p", children("abc"), 1)
    assert not brake.engaged


def test_an_approval_does_not_wait_for_a_parent_whose_sync_fails():
    brake = restarted(holding(), 1)
    brake.approve("1")
    brake.distrust("q")
    assert brake.admit("p", children("abc"), 2)
    assert not brake.admit("q", children("defgh"), 10_000)
