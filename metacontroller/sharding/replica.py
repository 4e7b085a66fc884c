"""One replica's decisions on which buckets it holds: a state machine without I/O or a clock of its own.

No bucket ever has two holders, because:

- The table changes only by compare-and-swap, and a replica takes only buckets that no other row has.
- It begins work on a bucket only once the write that took it is confirmed.
- It gives one up only after its last sync there has ended, and before it sends the write that says so.
- A row is removed only by someone who has seen it unchanged for LEASE_SECONDS. Its replica has stopped by
  then, since its fence closes RENEW_DEADLINE after it sent that row.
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
"""Replicas that start together all join before any takes a bucket, so none loads more than its share."""
_DRAIN_SECONDS = 1
"""For so long, buckets that are drained wait for the rest, since each handover costs the taker a list."""
_GIVE_WAY_SECONDS = 6
"""How late a renewal may be for another's sake. That leaves time for one request to hang."""


class _Sighting(NamedTuple):
    """Since when, by our own clock, a replica has not renewed."""

    renewals: int
    since: float


class Replica:
    """In each round, call `observe` with the Lease, then `propose`, and `confirm` if that was stored."""

    def __init__(self, identity: str) -> None:
        self.identity = identity
        self.held: Buckets = NONE
        self.draining: Buckets = NONE
        """Those of `held` that are to be given up, and in which no further sync may begin."""
        self.stopped: frozenset[str] = frozenset()
        """What our row is to have as `Row.stopped`."""
        self.table: Table = {}
        """As last read or written."""
        self.leader: Leader | None = None
        """The process without --sharding that holds the Lease, if any."""
        self._leaving = False
        self._renewals = 0
        self._renewed_at = -math.inf
        self._take_from = -math.inf
        self._draining_since = -math.inf
        self._sightings: dict[str, _Sighting] = {}
        self._lease_uid = ""
        self._leader_expires = -math.inf

    @property
    def joined(self) -> bool:
        """Whether a row of ours has ever been confirmed."""
        return self._renewed_at > -math.inf

    @property
    def has_its_share(self) -> bool:
        """Whether we hold as many buckets as we are to."""
        return self.joined and len(self.held) >= quota(self.table, self.identity)

    def leave(self, now: float) -> None:
        """Give up every bucket as soon as it is drained, and take no more."""
        self._leaving = True
        self._drain(self.held, now)

    def observe(self, lease: LeaseView, now: float) -> None:
        """Take in the Lease, as read just before `now`. Raises Deposed if it gives our buckets to another."""
        if lease.leader and self.joined:
            raise Deposed("a process without --sharding holds it")
        if lease.leader != self.leader:
            self.leader = lease.leader
            self._leader_expires = now + lease.leader.seconds if lease.leader else -math.inf

        was_wiped = self.joined and (lease.table is None or lease.uid != self._lease_uid)
        if was_wiped and self._lease_uid:
            # Someone has deleted the Lease. Until all have written again, a held bucket may look free.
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
        """The table to write in place of the one just observed, if any. `busy` buckets have a running sync.

        What this gives up is gone from `held` at once, since the write may land without our hearing of it.
        """
        if now < self._leader_expires:
            return None
        stored = self.table.get(self.identity, Row())
        table = self._unexpired(now)
        table[self.identity] = stored._replace(leaving=self._leaving)
        wanted = quota(table, self.identity)
        self._give_up_excess(wanted, now, busy)
        taken = self._take_missing(wanted, now, table)

        row = Row(stored.renewals, self.held | taken, self._leaving, self.stopped)
        table[self.identity] = row
        if table == self.table and not taken and not self._is_renewal_due(now):
            return None
        self._renewals += 1
        table[self.identity] = row._replace(renewals=self._renewals)
        return table

    def confirm(self, table: Table, sent_at: float) -> None:
        """Take in that the last proposal, which was sent at this time, has been stored."""
        if not self.joined:
            self._take_from = sent_at + _GATHER_SECONDS
        self._renewed_at = sent_at
        self.table = table
        self.held = table[self.identity].buckets
        if self._leaving:
            self.draining = self.held

    def without_us(self, now: float, busy: Buckets = NONE) -> Table:
        """The table to leave behind, once we have stopped. `busy` buckets stay in a row that will expire."""
        table = self._unexpired(now)
        if kept := self.held & busy:
            return table | {self.identity: Row(self._renewals + 1, kept, leaving=True)}
        return {replica: row for replica, row in table.items() if replica != self.identity}

    def pause(self, now: float) -> float:
        """How long to wait before the next round."""
        expects_to_release = self.draining and now < self._draining_since + _DRAIN_SECONDS
        return _READ_WHILE_DRAINING if expects_to_release else READ_EVERY

    def _is_renewal_due(self, now: float) -> bool:
        """On a slow server renewals spoil each other's swap, so we give way to who has waited longer."""
        waited = now - self._renewed_at
        if waited < RENEW_EVERY:
            return False
        others_waited = (now - seen.since for seen in self._sightings.values())
        someone_starves = any(waited + RENEW_EVERY < each < RENEW_DEADLINE for each in others_waited)
        return waited >= _GIVE_WAY_SECONDS or not someone_starves

    def _others(self) -> Table:
        return {replica: row for replica, row in self.table.items() if replica != self.identity}

    def _unexpired(self, now: float) -> Table:
        expired = {replica for replica, seen in self._sightings.items() if now >= seen.since + LEASE_SECONDS}
        return {replica: row for replica, row in self.table.items() if replica not in expired}

    def _give_up_excess(self, wanted: int, now: float, busy: Container[int]) -> None:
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
        missing = wanted - len(self.held)
        if missing <= 0 or not self.joined or now < self._take_from:
            return NONE
        of_others = (row.buckets for replica, row in table.items() if replica != self.identity)
        free = ALL.difference(self.held, *of_others)
        return frozenset(sorted(free)[:missing])
