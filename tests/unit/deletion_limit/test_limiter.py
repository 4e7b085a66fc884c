"""The deletion limit is never overrun, and holds until it is approved or no longer needed."""

import random

from metacontroller.deletion_limit.limiter import DeletionLimiter
from metacontroller.model.specs import DeletionLimit


def started(parents="pq", **remembered):
    """Two deletions a minute."""
    limiter = DeletionLimiter(**remembered)
    limiter.start(DeletionLimit(count=2, windowSeconds=60), parents)
    return limiter


def restarted(limiter, now, parents="pq"):
    return started(parents, stored=limiter.stored(now), engaged=limiter.engaged)


def children(uids):
    return {uid: f"Pod {uid}" for uid in uids}


def holding():
    limiter = started()
    assert not limiter.admit("p", children("abc"), 0)
    return limiter


def test_no_order_of_syncs_and_restarts_overruns_the_limit():
    admitted = 0
    for seed in range(300):
        chance, limiter, now, deleted = random.Random(seed), started(), 0, []
        for step in range(60):
            now += chance.choice([0, 1, 10, 45])
            wanted = children(f"{step}-{n}" for n in range(chance.choice([0, 0, 1, 1, 2, 3])))
            if chance.random() < 0.1:
                limiter = restarted(limiter, now)
            if limiter.admit(chance.choice("pq"), wanted, now):
                deleted += [now] * len(wanted)
            assert sum(now - at < 60 for at in deleted) <= 2, seed
        admitted += len(deleted)
    assert admitted > 1000


def test_the_limit_is_shared_by_all_parents_and_renewed_by_the_window():
    limiter = started()
    assert limiter.admit("p", children("ab"), 0)
    assert limiter.admit("q", children("c"), 61)
    assert not limiter.admit("p", children("de"), 62)
    assert limiter.waiting == {"p": children("de")}


def test_a_deletion_that_is_tried_again_counts_once():
    limiter = started()
    assert all(limiter.admit("p", children("ab"), now) for now in range(3))


def test_time_does_not_release_a_hold_and_other_parents_are_held_too():
    limiter = holding()
    assert not limiter.admit("p", children("a"), 10_000)
    assert not limiter.admit("q", children("x"), 10_000)
    assert limiter.admit("r", {}, 10_000)
    assert limiter.engaged


def test_a_hold_ends_when_no_parent_wants_its_deletions():
    limiter = holding()
    limiter.admit("q", children("x"), 1)
    limiter.admit("p", {}, 2)
    assert limiter.engaged
    limiter.forget("q")
    assert not limiter.engaged


def test_approval_lets_through_those_then_waiting_and_no_others():
    limiter = holding()
    assert limiter.approve("1") == ["p"]
    assert not limiter.admit("q", children("xyz"), 1)
    assert limiter.admit("p", children("abc"), 2)
    assert not limiter.admit("p", children("def"), 3)


def test_only_a_new_value_approves():
    limiter = started(approval="1")
    limiter.admit("p", children("abc"), 0)
    assert limiter.approve("1") == limiter.approve("") == []
    assert not limiter.admit("p", children("abc"), 1)


def test_an_approval_given_in_advance_is_not_saved_up_even_by_a_restart():
    limiter = started()
    limiter.approve("1")
    limiter.admit("p", children("abc"), 0)
    limiter = restarted(limiter, 1)
    assert limiter.approve("1") == []
    assert not limiter.admit("p", children("abc"), 2)


def test_a_hold_outlasts_a_restart_until_every_parent_has_been_heard():
    limiter = restarted(holding(), 10_000)
    limiter.admit("q", {}, 10_001)
    assert limiter.engaged
    assert not limiter.admit("p", children("a"), 10_002)
    limiter.admit("p", {}, 10_003)
    assert not limiter.engaged


def test_a_hold_ends_if_its_parent_went_while_we_were_down():
    assert not restarted(holding(), 1, parents="").engaged


def test_an_approval_given_while_we_were_down_counts_once():
    limiter = restarted(holding(), 1)
    assert "p" in limiter.approve("1")
    assert limiter.admit("p", children("abc"), 2)
    assert not limiter.admit("p", children("def"), 3)


def test_removing_the_limit_ends_a_hold():
    limiter = holding()
    limiter.limit = None
    assert limiter.admit("p", children("abc"), 1)
    assert not limiter.engaged


def test_an_approval_does_not_wait_for_a_parent_whose_sync_fails():
    limiter = restarted(holding(), 1)
    limiter.approve("1")
    limiter.distrust("q")
    assert limiter.admit("p", children("abc"), 2)
    assert not limiter.admit("q", children("defgh"), 10_000)


def test_a_deletion_that_was_counted_before_a_restart_is_not_counted_again():
    limiter = started()
    assert limiter.admit("p", children("ab"), 0)
    limiter.confirm(next(iter(children("a"))))
    limiter = restarted(limiter, 1)
    assert limiter.admit("p", children("b"), 1)
    assert not limiter.admit("q", children("c"), 1)


def test_a_deletion_that_was_never_sent_leaves_room_for_another():
    limiter = started()
    assert limiter.admit("p", children("ab"), 0)
    limiter.refund(next(iter(children("b"))))
    assert limiter.admit("q", children("c"), 1)
    assert not limiter.admit("q", children("d"), 1)


def test_an_approval_outlasts_a_restart_by_one_window_and_covers_no_other_child():
    for wanted, now, admitted in [("abc", 2, True), ("def", 2, False), ("abc", 62, False)]:
        limiter = holding()
        limiter.approve("yes")
        limiter = restarted(limiter, 1)
        limiter.stored(1)
        assert limiter.admit("p", children(wanted), now) is admitted


def test_deletions_in_order_are_held_together_and_one_approval_covers_them():
    limiter = started()
    assert not limiter.admit("p", children("a"), 0, later=children("bc"))
    limiter.approve("yes")
    for now, later in [("a", "bc"), ("", "bc"), ("b", "c"), ("c", "")]:
        assert limiter.admit("p", children(now), 1, later=children(later))
    assert limiter.stored(1).recent == 0


def test_deletions_that_only_wait_are_not_counted():
    limiter = started()
    assert limiter.admit("p", {}, 0, later=children("abc"))
    assert limiter.stored(0).recent == 0


def test_nothing_is_stored_without_a_limit():
    assert DeletionLimiter().stored(0) is None
