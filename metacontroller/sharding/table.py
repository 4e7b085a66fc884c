"""Defines the table of replicas and their buckets, and how it is stored on the leader election Lease.

The table is an annotation, and is valid only while the Lease's holder is `HOLDER`. A process without
--sharding therefore sees an ordinary leader and waits. If it does take the Lease, that invalidates the table.
"""

from typing import NamedTuple

import msgspec

from metacontroller.model import leases, names
from metacontroller.model.buckets import ALL, NONE, Buckets, format_buckets, parse_buckets
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig

HOLDER = "sharded-replicas"


class Row(NamedTuple):
    """One replica's entry in the table. Other replicas may remove an expired row, but never edit one."""

    renewals: int = 0
    """A counter that rises with each write, which shows the other replicas that this one is alive."""
    buckets: Buckets = NONE
    leaving: bool = False
    stopped: frozenset[str] = frozenset()
    """The UIDs of controllers that are being deleted, and that this replica has stopped running."""


Table = dict[str, Row]
"""The rows by replica, in the order in which the replicas joined."""


class Leader(NamedTuple):
    """A process without --sharding that holds the Lease."""

    spec: Object
    """The Lease's spec, which changes with each renewal."""
    seconds: int


class LeaseView(NamedTuple):
    """The content of one version of the Lease. It has no table and no leader if it is vacant or missing."""

    uid: str = ""
    table: Table | None = None
    leader: Leader | None = None


class _StoredRow(msgspec.Struct, omit_defaults=True):
    replica: str
    renewals: int
    buckets: str
    leaving: bool = False
    stopped: tuple[str, ...] = ()


def staying(table: Table) -> list[str]:
    """The replicas that are not leaving, the oldest first."""
    return [replica for replica, row in table.items() if not row.leaving]


def quota(table: Table, replica: str) -> int:
    """Compute how many buckets a replica should hold.

    The buckets are divided evenly, and the remainder goes to the oldest replicas. That way no other replica's
    quota rises when one joins, or falls when one leaves.
    """
    replicas = staying(table)
    if replica not in replicas:
        return 0
    per_replica, remainder = divmod(len(ALL), len(replicas))
    return per_replica + 1 if replicas.index(replica) < remainder else per_replica


def read_lease(stored: Object | None) -> LeaseView:
    """Parse a Lease. An unreadable table is treated like a leader, so we wait for the Lease to expire."""
    uid = dig(stored, "metadata", "uid") or ""
    spec = dig(stored, "spec") or {}
    holder = spec.get("holderIdentity")
    if not holder:
        return LeaseView(uid)
    table = _parse(dig(stored, "metadata", "annotations", names.SHARDS) or "") if holder == HOLDER else None
    if table is None:
        return LeaseView(uid, leader=Leader(spec, spec.get("leaseDurationSeconds", 0)))
    return LeaseView(uid, table)


def lease_with(stored: Object | None, table: Table, now: str) -> tuple[Object, dict[str, str | None]]:
    """Build the spec and annotations that store this table on a Lease. An empty table vacates the Lease."""
    spec = dig(stored, "spec") or {}
    if not table:
        return leases.vacated(spec), {names.SHARDS: None}
    rows = [
        _StoredRow(
            replica=replica,
            renewals=row.renewals,
            buckets=format_buckets(row.buckets),
            leaving=row.leaving,
            stopped=tuple(sorted(row.stopped)),
        )
        for replica, row in table.items()
    ]
    return leases.claimed(spec, HOLDER, now), {names.SHARDS: msgspec.json.encode(rows).decode()}


def _parse(text: str) -> Table | None:
    try:
        return {
            row.replica: Row(row.renewals, parse_buckets(row.buckets), row.leaving, frozenset(row.stopped))
            for row in msgspec.json.decode(text, type=list[_StoredRow])
        }
    except (msgspec.DecodeError, ValueError):
        return None
