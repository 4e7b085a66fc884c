"""Replicas keep one status and one deletionLimit for a controller, by compare-and-swap."""

import random
from types import SimpleNamespace

import pytest

from metacontroller.controller.parents import Parents
from metacontroller.controller.replicas import ShardedReplicas, SingleReplica
from metacontroller.controller.status import Readiness, describe, own_report
from metacontroller.model import totals
from metacontroller.model.buckets import bucket_of
from metacontroller.model.names import APPROVE_DELETIONS
from metacontroller.model.specs import CompositeSpec, DeletionLimit
from metacontroller.model.status import ShardStatus, condition_of, holds_deletions
from metacontroller.plan.core.controller import ParentRef
from metacontroller.runtime.clock import Clock
from metacontroller.sync.baselines import Baselines
from metacontroller.sync.guards import DeletionGuards
from tests.builders import SITES, cached_object
from tests.unit.plan.syncs import controller

SPEC = controller({})
YEAR = 365 * 86400
LIMIT = DeletionLimit(count=4, windowSeconds=60)
RUNNING = Readiness("Running", "it runs", 1)
LOW = range(32)
HIGH = range(32, 64)
PARENTS = [ParentRef(SITES, ("shop", f"p{number}")) for number in range(8)]
IN_LOW = next(ref for ref in PARENTS if bucket_of(ref.key) in LOW)
IN_HIGH = next(ref for ref in PARENTS if bucket_of(ref.key) in HIGH)


class Stored:
    """The controller object, and who is in the table."""

    def __init__(self, clock, status=None):
        self.clock = clock
        self.status = status or {}
        self.approval = ""
        self.replicas = []

    def read(self):
        metadata = {"generation": 1, "annotations": {APPROVE_DELETIONS: self.approval}}
        return cached_object(CompositeSpec.RESOURCE, "sites", metadata, status=self.status)


class Replica:
    """What a runner does with its ledger. It sees the stored object only when it looks."""

    def __init__(self, stored, name, buckets=(), wall_error=0):
        self.stored = stored
        self.name = name
        self.clock = Clock()
        self.clock.now = stored.clock.now
        self.clock.unix_time = lambda: stored.clock.unix_time() + wall_error
        self.loaded = {}
        self.can_store = True
        share = SimpleNamespace(identity=name, replicas=stored.replicas, taken_at=self.loaded)
        self.ledger = ShardedReplicas(share).ledger(stored.read(), self.clock)
        self.limiter = self.ledger.limiter
        self.limiter.start(LIMIT, ())
        self.running = SimpleNamespace(
            assignment=SimpleNamespace(loaded=self.loaded),
            parents=Parents(SPEC, self.clock, None),
            context=SimpleNamespace(controller=SPEC, guards=DeletionGuards(self.limiter, Baselines({}, ""))),
        )
        stored.replicas.append(name)
        self.take(buckets)

    def look(self):
        self.limiter.approve(self.stored.approval)
        self.ledger.inform_limiter(self.stored.read(), can_store=self.can_store)

    def take(self, buckets):
        self.look()
        self.loaded |= dict.fromkeys(buckets, self.clock.now())
        arrived = [ref for ref in (IN_LOW, IN_HIGH) if bucket_of(ref.key) in buckets]
        self.ledger.take_over(self.stored.read(), self.loaded, arrived)
        self.write()

    def write(self, readiness=RUNNING):
        """A write succeeds only on the newest version, so it is as if it looked first."""
        self.look()
        status = self.stored.status
        own = own_report(self.name, readiness, self.running, self.ledger.last_report(status))
        self.stored.status = describe(own, self.ledger, self.stored.read(), status, self.clock.timestamp())

    def admit(self, parent, uids):
        return self.limiter.admit(parent, {uid: f"Pod {uid}" for uid in uids}, self.clock.unix_time())

    def deletes(self, parent, uids):
        admitted = self.admit(parent, uids)
        self.write()
        return admitted and self.limiter.stands(parent)

    def die(self):
        self.stored.replicas.remove(self.name)


@pytest.fixture
def stored(clock):
    return Stored(clock)


@pytest.fixture
def pair(stored):
    return Replica(stored, "a", LOW, YEAR), Replica(stored, "b", HIGH, -YEAR)


def test_no_order_of_admissions_writes_and_deaths_overruns_the_limit(clock):
    made = 0
    for seed in range(60):
        chance = random.Random(seed)
        stored = Stored(clock)
        replicas = [Replica(stored, "a", LOW, YEAR), Replica(stored, "b", HIGH, -YEAR)]
        admitted = {}
        deleted_at = []
        for step in range(60):
            replica = chance.choice(replicas)
            parent = chance.choice(PARENTS)
            if (replica, parent) in admitted:
                replica.write()
                uids, at = admitted.pop((replica, parent))
                deleted_at += [at] * len(uids) if replica.limiter.stands(parent) else []
            elif chance.random() < 0.1:
                replica.die()
                replicas.remove(replica)
                replicas.append(Replica(stored, str(step), list(replica.loaded), chance.uniform(-YEAR, YEAR)))
            else:
                uids = [f"{step}-{number}" for number in range(chance.choice([0, 1, 1, 2, 3]))]
                if replica.admit(parent, uids):
                    admitted[replica, parent] = uids, clock.now()
            clock.seconds += chance.choice([0, 0, 0, 1, 10])
            assert sum(clock.now() - at < 60 for at in deleted_at) <= 4, seed
        made += len(deleted_at)
    assert made > 100


def test_of_two_that_admit_at_once_the_one_that_stores_later_is_held(stored, pair):
    a, b = pair
    assert a.admit(IN_LOW, "abc") and b.admit(IN_HIGH, "xyz")
    a.write()
    b.write()
    assert (a.limiter.stands(IN_LOW), b.limiter.stands(IN_HIGH)) == (True, False)
    assert stored.status["deletions"]["recent"] == 3
    assert "Pod x, Pod y, Pod z" in condition_of(stored.status, "DeletionsHeld")["message"]


@pytest.mark.parametrize(("seconds", "passes"), [(59, False), (60, True)])
@pytest.mark.parametrize("dies", [False, True])
def test_anothers_count_lasts_for_the_window_whatever_the_wall_clocks_say(clock, pair, dies, seconds, passes):
    a, b = pair
    assert b.deletes(IN_HIGH, "abcd")
    if dies:
        b.die()
    a.write()
    clock.seconds += seconds
    if not dies:
        b.write()
    a.write()
    assert a.deletes(IN_LOW, "x") is passes


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize(("seconds", "passes"), [(50, False), (90, True)])
def test_a_count_expires_although_no_replica_lives_for_a_window(clock, stored, overlap, seconds, passes):
    chance = random.Random(1)
    replica = Replica(stored, "first", range(64))
    assert replica.deletes(IN_LOW, "abcd")
    for life in range(seconds // 10):
        if not overlap:
            replica.write(Readiness("Stopped", "", 1))
        replica.die()
        replica = Replica(stored, str(life), range(64), chance.uniform(-YEAR, YEAR))
        clock.seconds += 10
        replica.write()
    assert replica.deletes(IN_LOW, "x") is passes


def test_a_hold_on_one_replica_holds_all_until_nobody_wants_it(stored, pair):
    a, b = pair
    assert not a.deletes(IN_LOW, "abcde")
    assert not b.deletes(IN_HIGH, "x")
    a.deletes(IN_LOW, "")
    assert holds_deletions(stored.status)
    b.deletes(IN_HIGH, "")
    assert not holds_deletions(stored.status)
    a.look()
    assert a.deletes(IN_LOW, "y")


@pytest.mark.parametrize(("wanted", "still_held"), [("a", True), ("", False)])
def test_a_hold_outlasts_a_handover_until_the_parent_has_synced(clock, stored, pair, wanted, still_held):
    a, b = pair
    a.deletes(IN_LOW, "abcde")
    a.die()
    clock.seconds += 1000
    b.write()
    b.take(LOW)
    assert holds_deletions(stored.status)
    b.deletes(IN_LOW, wanted)
    assert holds_deletions(stored.status) is still_held


def test_one_approval_serves_all_also_a_parent_between_replicas_and_only_once(stored, pair):
    a, b = pair
    a.deletes(IN_LOW, "abcde")
    b.deletes(IN_HIGH, "vwxyz")
    a.die()
    stored.approval = "1"
    b.look()
    assert b.deletes(IN_HIGH, "vwxyz")
    b.take(LOW)
    assert not holds_deletions(stored.status)
    assert b.deletes(IN_LOW, "abcde")
    assert not b.deletes(IN_LOW, "fghij")
    b.die()
    assert not Replica(stored, "c", range(64)).deletes(IN_LOW, "fghij")


def test_what_is_approved_goes_with_its_parent(stored, pair):
    a, b = pair
    a.deletes(IN_LOW, "abcde")
    stored.approval = "1"
    a.write()
    b.write()
    a.limiter.hand_over(IN_LOW)
    a.loaded.clear()
    a.write()
    b.take(LOW)
    assert b.deletes(IN_LOW, "abcde")


@pytest.mark.parametrize("dies", [False, True])
@pytest.mark.parametrize("moment", ["before the handover", "in between", "before the first sync"])
@pytest.mark.parametrize(("wanted", "passes"), [("abcde", True), ("abcdevwxyz", False)])
def test_an_approval_covers_just_what_was_held_for_a_parent_that_moves(
    stored, pair, dies, moment, wanted, passes
):
    def approve_if(now):
        if moment == now:
            stored.approval = "1"
            for replica in alive:
                replica.write()

    a, b = pair
    # A third never answers, so the stored hold outlasts its approval.
    b.loaded.pop(63)
    a.deletes(IN_LOW, "abcde")
    alive = [b] if dies else [a, b]
    approve_if("before the handover")
    if dies:
        a.die()
    else:
        a.look()
        a.limiter.hand_over(IN_LOW)
        a.loaded.clear()
        a.write()
    approve_if("in between")
    b.take(LOW)
    approve_if("before the first sync")
    assert b.deletes(IN_LOW, wanted) is passes


def test_a_replica_that_runs_a_controller_again_goes_on_from_its_count(stored, pair):
    a, _ = pair
    assert a.deletes(IN_LOW, "abc")
    assert not Replica(stored, "a", LOW, YEAR).deletes(IN_LOW, "de")


def test_a_refused_write_forgets_neither_a_hold_nor_the_others_counts(stored, pair):
    a, b = pair
    assert a.deletes(IN_LOW, "abcd")
    b.can_store = False
    b.look()
    assert not b.admit(IN_HIGH, "x")
    b.write()
    assert stored.status["deletions"]["recent"] == 4


@pytest.mark.parametrize("wall_error", [0, YEAR])
@pytest.mark.parametrize(("seconds", "passes"), [(59, False), (60, True)])
def test_the_count_survives_turning_sharding_on_and_off(clock, seconds, passes, wall_error):
    stored = Stored(clock, {"deletions": {"recent": 3, "latest": int(clock.unix_time()), "approval": ""}})
    replica = Replica(stored, "a", range(64), wall_error)
    clock.seconds += seconds
    replica.write()
    assert replica.deletes(IN_LOW, "ab") is passes
    replica.write(Readiness("Stopped", "", 1))
    assert not {"shards", "deletionsByReplica"} & stored.status.keys()
    alone = SingleReplica().ledger(stored.read(), clock).limiter
    alone.start(LIMIT, PARENTS)
    assert (alone.stored(clock.unix_time()).recent, alone.engaged) == ((2, False) if passes else (3, True))


def test_without_a_status_each_replica_has_its_share_of_the_limit(pair):
    a, _ = pair
    a.can_store = False
    a.look()
    assert a.admit(IN_LOW, "ab")
    assert not a.admit(IN_LOW, "c")


def test_replicas_with_nothing_new_to_say_leave_the_status_as_it_is(clock, stored, pair):
    a, b = pair
    a.deletes(IN_LOW, "ab")
    b.deletes(IN_HIGH, "xyz")
    before = stored.status
    clock.seconds += 1
    for replica in (a, b, a):
        replica.write()
        assert stored.status == before


def test_a_controller_is_ready_only_if_it_is_on_every_replica_and_stopped_only_with_the_last(stored, pair):
    a, b = pair
    b.write(Readiness("Forbidden", "no right", 1))
    a.write()
    ready = condition_of(stored.status, "Ready")
    assert (ready["status"], ready["message"]) == ("False", "on replica b: no right")
    b.write(Readiness("Stopped", "", 1))
    assert condition_of(stored.status, "Ready")["reason"] == "Running"
    a.write(Readiness("Stopped", "", 1))
    assert condition_of(stored.status, "Ready")["reason"] == "Stopped"


def summed(*entries):
    ready = {"replica": "a", "conditions": [{"type": "Ready", "status": "True"}]}
    return totals.summed([ShardStatus.model_validate(ready | entry) for entry in entries]).as_object()


def test_the_totals():
    def entry(name, since, generation):
        return {
            "observedGeneration": generation,
            "parents": 10,
            "failing": 8,
            "failingParents": [{"name": f"{number}{name}", "error": name} for number in range(8)],
            "lastError": name,
            "finalizing": 1,
            "oldestFinalizing": name,
            "finalizingSince": since,
            "canary": {"parents": 2, "failing": 1},
        }

    found = summed(entry("a", 20, 2), entry("b", 10, 1), {"observedGeneration": 2})
    del found["conditions"]
    assert [each["name"] for each in found.pop("failingParents")][-3:] == ["3b", "4a", "4b"]
    assert found == {
        "observedGeneration": 1,
        "parents": 20,
        "failing": 16,
        "waiting": 0,
        "paused": 0,
        "looping": 0,
        "finalizing": 2,
        "lastError": "a",
        "oldestFinalizing": "b",
        "canary": {"parents": 4, "failing": 2},
    }


@pytest.mark.parametrize(
    ("second", "buckets", "idle"),
    [("True", "32-63", "True"), ("False", "32-63", "False"), ("True", "", "False")],
)
def test_adoption_is_idle_only_once_every_parent_is_accounted_for(second, buckets, idle):
    def entry(name, buckets, idle):
        conditions = [{"type": "Ready", "status": "True"}, {"type": "AdoptionIdle", "status": idle}]
        return {"replica": name, "buckets": buckets, "conditions": conditions}

    status = summed(entry("a", "0-31", "True"), entry("b", buckets, second))
    assert condition_of(status, "AdoptionIdle")["status"] == idle
