"""Decides which buckets one replica holds. This state machine does no I/O and reads no clock.

No bucket ever has two holders, because of these rules:

- The table changes only by compare-and-swap, and a replica takes only buckets that are in no other row.
- A replica starts work on a bucket only after the write that took the bucket is confirmed.
- A replica gives up a bucket only after its last sync there has ended. It stops holding the bucket before it
  sends the write that frees it.
- A replica removes another's row only after seeing it unchanged for LEASE_SECONDS. The other replica has
  stopped by then, because its fence closes RENEW_DEADLINE seconds after it sent that row, which is sooner.
"""

import math
from collections.abc import Container
from typing import NamedTuple

from metacontroller.model.buckets import ALL, NONE, Buckets
from metacontroller.model.errors import Deposed
from metacontroller.model.leases import LEASE_SECONDS, RENEW_DEADLINE, RENEW_EVERY
from metacontroller.sharding.table import Leader, LeaseView, Row, Table, quota

READ_EVERY = 0.5
_READ_WHILE_DRAINING = 0.1
_GATHER_SECONDS = 2 * READ_EVERY
"""How long a new replica waits before it takes buckets.

Replicas that start together can then all join first, so that none loads more than its share.
"""
_DRAIN_SECONDS = 1
"""How long drained buckets wait for the others that are draining.

Buckets are handed over together if possible, because each handover makes the new holder list its objects.
"""
_GIVE_WAY_SECONDS = 6
"""The maximum time since our last renewal during which we let another replica renew first.

It leaves enough time before our own deadline for one request to hang.
"""


class _Sighting(NamedTuple):
    """Another replica's renewal count, and when we first saw that count, by our own clock."""

    renewals: int
    since: float


class Replica:
    """The state of one replica.

    In each round, call `observe` with the Lease and then `propose`. If that returns a table, write it, and
    call `confirm` once the write has succeeded.
    """

    def __init__(self, identity: str) -> None:
        self.identity = identity
        self.held: Buckets = NONE
        self.draining: Buckets = NONE
        """The held buckets that we are giving up. No new sync may start in them."""
        self.stopped: frozenset[str] = frozenset()
        """The value to publish as `Row.stopped` in our row."""
        self.table: Table = {}
        """The table as we last read or wrote it."""
        self.leader: Leader | None = None
        """The process without --sharding that holds the Lease, if any."""
        self._leaving = False
        self._renewals = 0
        self._renewed_at = -math.inf
        self._take_from = -math.inf
        self._draining_since = -math.inf
        self._sightings: dict[str, _Sighting] = {}
        self._lease_uid = ""
        self._leader_uid = ""
        """The UID of the Lease on which `leader` was last seen."""
        self._leader_expires = -math.inf

    @property
    def joined(self) -> bool:
        """Whether a row of ours has ever been confirmed."""
        return self._renewed_at > -math.inf

    @property
    def has_its_share(self) -> bool:
        """Whether we hold our full quota of buckets."""
        return self.joined and len(self.held) >= quota(self.table, self.identity)

    def leave(self, now: float) -> None:
        """Give up every bucket as soon as it is drained, and take no more."""
        self._leaving = True
        self._drain(self.held, now)

    def observe(self, lease: LeaseView, now: float) -> None:
        """Record the Lease as it was read just before `now`.

        Raises Deposed if another process has taken the Lease or any of our buckets.
        """
        if lease.leader and self.joined:
            raise Deposed("a process without --sharding holds it")
        # If the Lease has been deleted or replaced, its last leader works on, and its claim stands until it
        # expires.
        if lease.leader != self.leader and (
            lease.leader or lease.table is not None or lease.uid == self._leader_uid
        ):
            self.leader = lease.leader
            self._leader_expires = now + lease.leader.seconds if lease.leader else -math.inf

        if lease.leader:
            self._leader_uid = lease.uid

        was_wiped = self.joined and (lease.table is None or lease.uid != self._lease_uid)
        if was_wiped and self._lease_uid:
            # Someone has deleted the Lease. A bucket may look free until its holder has written its row
            # again, so take none until every replica has either done that or stopped.
            self._take_from = now + LEASE_SECONDS
        self._lease_uid = lease.uid
        if lease.table is not None:
            self.table = lease.table
        elif not self.joined:
            self.table = {}

        for replica, row in self._others().items():
            if not self.held.isdisjoint(row.buckets):
                raise Deposed(f"{replica} has taken its buckets")
            seen = self._sightings.get(replica)
            if seen is None or seen.renewals != row.renewals:
                self._sightings[replica] = _Sighting(row.renewals, now)
        for replica in self._sightings.keys() - self.table.keys():
            del self._sightings[replica]

    def propose(self, now: float, busy: Container[int]) -> Table | None:
        """Return the table to write in place of the observed one, or None if no write is needed.

        `busy` has the buckets with a running sync. A bucket that the new table gives up is removed from
        `held` at once, because the write may succeed even if we never get the response.
        """
        if now < self._leader_expires:
            return None
        stored = self.table.get(self.identity, Row())
        table = self._unexpired(now)
        table[self.identity] = stored._replace(leaving=self._leaving)
        wanted = quota(table, self.identity)
        self._give_up_excess(wanted, now, busy)
        taken = self._take_missing(wanted, now, table)

        row = Row(
            renewals=stored.renewals, buckets=self.held | taken, leaving=self._leaving, stopped=self.stopped
        )
        table[self.identity] = row
        if table == self.table and not taken and not self._is_renewal_due(now):
            return None
        self._renewals += 1
        table[self.identity] = row._replace(renewals=self._renewals)
        return table

    def confirm(self, table: Table, sent_at: float) -> None:
        """Record that the proposed table, which was sent at `sent_at`, has been stored."""
        if not self.joined:
            self._take_from = sent_at + _GATHER_SECONDS
        self._renewed_at = sent_at
        self.table = table
        self.held = table[self.identity].buckets
        if self._leaving:
            self.draining = self.held

    def without_us(self, now: float, busy: Buckets = NONE) -> Table:
        """Return the table to write once we have stopped, which frees our buckets.

        Any `busy` buckets stay in our row instead, and become free only when that row expires.
        """
        table = self._unexpired(now)
        if kept := self.held & busy:
            return table | {self.identity: Row(self._renewals + 1, kept, leaving=True)}
        return {replica: row for replica, row in table.items() if replica != self.identity}

    def pause(self, now: float) -> float:
        """How long to wait before the next round."""
        expects_to_release = self.draining and now < self._draining_since + _DRAIN_SECONDS
        return _READ_WHILE_DRAINING if expects_to_release else READ_EVERY

    def _is_renewal_due(self, now: float) -> bool:
        """Whether to renew our row now.

        On a slow API server, renewals conflict with each other, and one replica could keep losing until its
        deadline. So we delay our renewal, within a limit, while another replica has waited longer.
        """
        waited = now - self._renewed_at
        if waited < RENEW_EVERY:
            return False
        others_waited = (now - seen.since for seen in self._sightings.values())
        someone_starves = any(
            waited + RENEW_EVERY < other_waited < RENEW_DEADLINE for other_waited in others_waited
        )
        return waited >= _GIVE_WAY_SECONDS or not someone_starves

    def _others(self) -> Table:
        return {replica: row for replica, row in self.table.items() if replica != self.identity}

    def _unexpired(self, now: float) -> Table:
        expired = {replica for replica, seen in self._sightings.items() if now >= seen.since + LEASE_SECONDS}
        return {replica: row for replica, row in self.table.items() if replica not in expired}

    def _give_up_excess(self, wanted: int, now: float, busy: Container[int]) -> None:
        """Start to drain the buckets beyond our quota, preferring idle ones, and drop the drained ones."""
        kept = self.held - self.draining
        if len(kept) > wanted:
            idle_last = sorted(kept, key=lambda bucket: (bucket not in busy, bucket))
            self._drain(frozenset(idle_last[wanted:]), now)
        drained = frozenset(bucket for bucket in self.draining if bucket not in busy)
        if drained == self.draining or now >= self._draining_since + _DRAIN_SECONDS:
            self.held -= drained
            self.draining -= drained

    def _drain(self, buckets: Buckets, now: float) -> None:
        if not self.draining:
            self._draining_since = now
        self.draining |= buckets

    def _take_missing(self, wanted: int, now: float, table: Table) -> Buckets:
        """Choose free buckets to fill our quota. They are not ours until `confirm`."""
        missing = wanted - len(self.held)
        if missing <= 0 or not self.joined or now < self._take_from:
            return NONE
        of_others = (row.buckets for replica, row in table.items() if replica != self.identity)
        free = ALL.difference(self.held, *of_others)
        return frozenset(sorted(free)[:missing])
