"""Plays replicas' state machines against one Lease on virtual time, with faults drawn from a seed."""

import heapq
import itertools
import math
import random
from collections import Counter

from metacontroller.election.lock import REQUEST_SECONDS
from metacontroller.model.errors import Deposed
from metacontroller.model.leases import RENEW_DEADLINE
from metacontroller.sharding.replica import Replica
from metacontroller.sharding.table import LeaseView

LONGEST_SYNC = 3
LOST = object()


class Process:
    """One replica, as a generator that yields how long it waits. It can be frozen at any of these waits."""

    def __init__(self, world, name):
        self.world = world
        self.replica = Replica(name)
        self.alive = True
        self.stopping = False
        self.frozen_until = 0
        self.cut_off_until = 0
        self.deadline = math.inf
        self.syncs = {}
        # Monotonic clocks agree neither on the time nor quite on its pace.
        self.offset = world.chance.uniform(0, 1e6)
        self.pace = world.chance.uniform(0.97, 1.03)

    def now(self):
        return self.offset + self.world.now * self.pace

    def may_act_on(self):
        """A frozen process counts too, since it may wake at any moment."""
        return self.replica.held if self.alive and self.now() < self.deadline else frozenset()

    def stop(self):
        self.stopping = True
        self.replica.leave(self.now())

    def run(self):
        try:
            while self.now() < self.deadline:
                yield from self._round()
        except Deposed:
            assert self.now() >= self.deadline, "a replica lost its buckets before its deadline"
        self.alive = False

    def _round(self):
        replica, world = self.replica, self.world
        found = yield from self._request(lambda: (world.version, world.lease))
        if found is LOST:
            return
        version, lease = found
        replica.observe(lease, self.now())
        self._work()
        if self.stopping and not self.syncs:
            self.deadline = -math.inf
            rest = replica.without_us(self.now())
            yield from self._request(lambda: world.swap(version, rest))
            return

        sent_at = self.now()
        table = replica.propose(sent_at, self.syncs)
        assert self.syncs.keys() <= replica.held, "a bucket was given up in the middle of a sync"
        if table is not None:
            if (yield from self._request(lambda: world.swap(version, table))) is not True:
                yield world.chance.uniform(0, 0.1)
                return
            replica.confirm(table, sent_at)
            self.deadline = sent_at + RENEW_DEADLINE
            world.check(self)
        yield replica.pause(self.now())

    def _work(self):
        now, chance = self.world.now, self.world.chance
        self.syncs = {bucket: end for bucket, end in self.syncs.items() if end > now}
        bucket = chance.randrange(64)
        if bucket in self.may_act_on() and bucket not in self.replica.draining:
            self.syncs[bucket] = now + chance.uniform(0, self.world.longest_sync)

    def _request(self, arrive):
        """A request that is given up on may still arrive, however late."""
        world = self.world
        if world.now < self.cut_off_until:
            yield world.chance.choice([0.5, REQUEST_SECONDS])
            return LOST
        if world.chance.random() < world.losses:
            world.later(world.chance.choice([0, 0, 1, 6, 20]), arrive)
            yield world.chance.choice([0.01, REQUEST_SECONDS])
            return LOST
        yield world.chance.uniform(0, world.latency)
        answer = arrive()
        if world.latency > 0.01:
            yield world.chance.uniform(0, world.latency)
        return answer


class World:
    """The Lease, the processes and the time."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.now = 0
        self.lease = LeaseView("uid")
        self.version = 0
        self.losses = 0
        self.latency = 0.01
        self.longest_sync = LONGEST_SYNC
        self.processes = []
        self.gains = Counter()
        """How often each bucket has got a new holder."""
        self._holders = {}
        self._events = []
        self._order = itertools.count()

    def living(self):
        return [each for each in self.processes if each.alive]

    def start(self):
        process = Process(self, f"replica-{len(self.processes)}")
        self.processes.append(process)
        steps = process.run()

        def step():
            if self.now < process.frozen_until:
                self.later(process.frozen_until - self.now, step)
            elif process.alive and (seconds := next(steps, None)) is not None:
                self.later(seconds, step)

        step()
        return process

    def later(self, seconds, action):
        heapq.heappush(self._events, (self.now + max(seconds, 1e-6), next(self._order), action))

    def pass_time(self, seconds):
        end = self.now + seconds
        while self._events and self._events[0][0] <= end:
            self.now, _, action = heapq.heappop(self._events)
            action()
        self.now = end

    def settle(self, seconds):
        """Let time pass until all hold their shares, and fail if that takes longer."""
        end = self.now + seconds
        while not self.is_settled():
            assert self.now < end, [len(each.may_act_on()) for each in self.living()]
            self.pass_time(0.25)

    def is_settled(self):
        shares = [len(each.may_act_on() - each.replica.draining) for each in self.living()]
        return sum(shares) == 64 and max(shares) - min(shares) <= 1

    def swap(self, version, table):
        if version != self.version:
            return False
        self.version += 1
        self.lease = LeaseView("uid", table or None)
        return True

    def check(self, process):
        """A process gains the right to act only by a confirmed write, so this is called after each."""
        for bucket in process.may_act_on():
            last = self._holders.get(bucket)
            if last is not process:
                assert not last or bucket not in last.may_act_on(), f"bucket {bucket} has two holders"
                self._holders[bucket] = process
                self.gains[bucket] += 1

    def strike(self, most_replicas):
        """One join, stop, crash, freeze or partition."""
        living = self.living()
        fault = self.chance.choice(["join", "join", "stop", "crash", "freeze", "cut off"])
        if fault == "join" or not living:
            if len(living) < most_replicas:
                self.start()
            return
        process = self.chance.choice(living)
        until = self.now + self.chance.choice([1, 8, 11, 12, 14, 15, 16, 20]) + self.chance.random()
        if fault == "stop":
            process.stop()
        elif fault == "crash":
            process.alive = False
        elif fault == "freeze":
            process.frozen_until = until
        else:
            process.cut_off_until = until
