"""What is stored on the Lease, and what follows from it."""

import random
from collections import Counter

import pytest

from metacontroller.model import names
from metacontroller.model.buckets import ALL, bucket_of, format_buckets, parse_buckets
from metacontroller.sharding.replica import Replica
from metacontroller.sharding.table import HOLDER, Leader, LeaseView, Row, lease_with, quota, read_lease

NOW = "2027-01-01T00:00:00.000000Z"


def test_the_buckets_of_parents_never_change():
    assert [bucket_of(key) for key in [("shop", "web"), ("", "web"), ("shop", "db")]] == [23, 33, 45]


def test_similar_names_spread_evenly():
    counts = Counter(bucket_of(("shop", f"web-{number}")) for number in range(20_000))
    assert counts.keys() == ALL
    assert max(counts.values()) < 1.25 * 20_000 / len(ALL)


def test_buckets_are_stored_as_ranges():
    assert format_buckets({32, 0, 1, 2, 63}) == "0-2,32,63"
    chance = random.Random(0)
    for count in range(65):
        buckets = frozenset(chance.sample(sorted(ALL), count))
        assert parse_buckets(format_buckets(buckets)) == buckets


def test_quotas_add_up_and_a_join_raises_none():
    table, before = {}, {}
    for number in range(70):
        table[f"replica-{number}"] = Row()
        quotas = {replica: quota(table, replica) for replica in table}
        assert sum(quotas.values()) == len(ALL)
        assert all(quotas[replica] <= before[replica] for replica in before)
        before = quotas


def test_a_table_is_read_as_written_and_in_its_order():
    table = {"b": Row(7, frozenset({1, 2}), True, frozenset({"uid"})), "a": Row(1)}
    spec, annotations = lease_with(None, table, NOW)
    assert (spec["holderIdentity"], spec["leaseDurationSeconds"], spec["renewTime"]) == (HOLDER, 15, NOW)
    found = read_lease({"metadata": {"annotations": annotations}, "spec": spec})
    assert list(found.table.items()) == list(table.items())


@pytest.mark.parametrize(
    ("holder", "text", "has_leader"),
    [
        ("", '[{"replica":"a","renewals":1,"buckets":"0"}]', False),
        ("old-0_1", '[{"replica":"a","renewals":1,"buckets":"0"}]', True),
        (HOLDER, None, True),
        (HOLDER, "{", True),
        (HOLDER, '[{"replica":"a","renewals":1,"buckets":"0-99999999999"}]', True),
    ],
)
def test_a_table_counts_only_if_it_is_sound_and_replicas_hold_the_lease(holder, text, has_leader):
    found = read_lease(
        {"metadata": {"annotations": {names.SHARDS: text}}, "spec": {"holderIdentity": holder}}
    )
    assert found.table is None
    assert bool(found.leader) is has_leader


def test_a_replica_waits_for_a_leader_whose_lease_was_deleted():
    replica = Replica("a")
    replica.observe(LeaseView("uid", leader=Leader({"holderIdentity": "leader"}, 15)), 0)
    replica.observe(LeaseView(), 1)
    assert (replica.propose(14, ()), list(replica.propose(15, ()))) == (None, ["a"])
