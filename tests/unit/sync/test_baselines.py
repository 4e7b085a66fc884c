"""Baselines outlast a restart and a handover, and storing them costs the same at any size."""

import math

import pytest

from metacontroller.model.buckets import ALL, bucket_of
from metacontroller.plan.core.baseline import UNKNOWN, UNRECORDED, Baseline, Standing
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.pending import Resync, Trigger
from metacontroller.plan.core.plan import Plan
from metacontroller.plan.unexplained import approval_digest
from metacontroller.sync.baselines import Baselines
from tests.builders import SITES

A, B, C = (ParentRef(SITES, ("shop", name)) for name in "abc")
WANTED = Baseline(Standing.WANTED, 7)
HELD = Baseline(Standing.HELD, approval_digest(""))


def sync(baselines, ref, baseline, began=0, resync_after=None):
    baselines.note_sync(
        ref,
        Outcome(Plan(baseline=baseline, resync=resync_after and Resync(resync_after, Trigger.RESYNC_AFTER))),
        began,
    )


def restarted(status, approval=""):
    baselines = Baselines(status, approval)
    baselines.load([A, B, C], status)
    return baselines


def test_a_restart_finds_each_baseline_and_an_approval_that_was_given_meanwhile():
    baselines = Baselines({}, "")
    sync(baselines, A, WANTED, began=100, resync_after=60)
    sync(baselines, B, HELD)
    status = {"observedGeneration": 1, "baselines": baselines.stored({}, ALL, 0)}
    after = restarted(status)
    assert [after.of(ref) for ref in (A, B, C)] == [WANTED._replace(due=160), HELD, UNKNOWN]
    assert (list(after.held), restarted(status, "yes").held) == ([B], {})
    assert after.stored(status, ALL, 0) == status["baselines"]


def test_only_the_status_of_an_earlier_release_counts_as_an_upgrade():
    holding = {"conditions": [{"type": "DeletionsHeld", "status": "True", "reason": "Unexplained"}]}
    statuses = {}, {"observedGeneration": 1}, {"observedGeneration": 1} | holding
    assert [restarted(status).of(A) for status in statuses] == [UNKNOWN, UNRECORDED, UNKNOWN]


def test_each_replica_replaces_only_its_own_buckets():
    status = {"baselines": {"buckets": "nonsense", "parents": "nonsense"}}
    for ref, baseline in ((A, WANTED), (B, WANTED), (A, HELD)):
        replica = Baselines({}, "")
        sync(replica, ref, baseline)
        status = {"baselines": replica.stored(status, frozenset([bucket_of(ref.key)]), 0)}
    assert [restarted(status).of(ref) for ref in (A, B)] == [HELD, WANTED]


def test_a_time_that_has_come_is_used_up_only_by_a_reply_that_leaves_the_data():
    baselines = Baselines({}, "")
    dues = []
    for baseline, began, delay in ((WANTED, 0, 10), (WANTED, 5, 60), (None, 11, 60), (WANTED, 12, None)):
        sync(baselines, A, baseline, began, delay)
        dues.append(baselines.of(A).due)
    assert dues == [10, 10, 10, math.inf]


def test_a_hook_that_always_asks_for_another_sync_causes_no_write():
    baselines = Baselines({}, "")
    sync(baselines, A, WANTED, 0, 10)
    first = baselines.stored({}, ALL, 0)
    sync(baselines, A, WANTED, 10, 10)
    assert (baselines.has_news, baselines.stored({}, ALL, 10)) == (False, first)


def test_many_baselines_are_stored_less_often_but_a_hold_or_a_shutdown_at_once():
    baselines = Baselines({}, "")
    for number in range(2000):
        sync(baselines, ParentRef(SITES, ("shop", str(number))), WANTED)
    versions = [baselines.stored({}, ALL, 0)]

    def is_stored(now, **options):
        versions.append(baselines.stored({}, ALL, now, **options))
        return versions[-1] != versions[-2]

    sync(baselines, A, WANTED)
    assert [is_stored(5), is_stored(11)] == [False, True]
    sync(baselines, B, HELD)
    assert is_stored(12)
    sync(baselines, C, WANTED)
    assert [is_stored(13), is_stored(13, at_once=True)] == [False, True]


@pytest.mark.parametrize("can_store", [True, False])
def test_a_bucket_is_kept_until_a_write_of_its_new_baseline_has_been_tried(can_store):
    baselines, ref = Baselines({}, ""), ParentRef(SITES, ("shop", "web"))
    baselines.note_sync(ref, Outcome(Plan(baseline=Baseline(Standing.WANTED, 7))), 0)
    baselines.note_write_attempt(can_store=can_store)
    assert baselines.unstored_buckets() == ({bucket_of(ref.key)} if can_store else set())
    baselines.stored({}, ALL, 0, at_once=True)
    assert bool(baselines.unstored_buckets()) is can_store
    baselines.note_write_attempt(can_store=can_store)
    assert not baselines.unstored_buckets()
