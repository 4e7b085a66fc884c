"""The table of replicas and their buckets, and how it is kept on the Lease of leader election.

The table is an annotation, and counts only while the Lease's holder is `HOLDER`. So a process without
--sharding sees an ordinary leader, and voids the table by taking the Lease.
"""

from typing import NamedTuple

import msgspec

from metacontroller.model import leases, names
from metacontroller.model.buckets import ALL, NONE, Buckets, format_buckets, parse_buckets
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig

HOLDER = "sharded-replicas"


class Row(NamedTuple):
    """What one replica says of itself. The others may remove a row once it has expired, but never edit it."""

    renewals: int = 0
    """Rises with each write, which is how the others know that the replica lives."""
    buckets: Buckets = NONE
    leaving: bool = False
    stopped: frozenset[str] = frozenset()
    """The UIDs of controllers that are being deleted, and that this replica has stopped running."""


Table = dict[str, Row]
"""By replica, in the order in which they joined."""


class Leader(NamedTuple):
    """A holder of the Lease that does not shard."""

    spec: Object
    """The Lease's, which changes with each renewal."""
    seconds: int


class LeaseView(NamedTuple):
    """What one version of the Lease says. With neither a table nor a leader, it is vacant or missing."""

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
    """The replicas that are not on their way out, the oldest first."""
    return [replica for replica, row in table.items() if not row.leaving]


def quota(table: Table, replica: str) -> int:
    """How many buckets a replica is to hold.

    The remainder goes to the oldest, so a join raises nobody's quota and a departure lowers nobody's.
    """
    replicas = staying(table)
    if replica not in replicas:
        return 0
    each, remainder = divmod(len(ALL), len(replicas))
    return each + 1 if replicas.index(replica) < remainder else each


def read_lease(stored: Object | None) -> LeaseView:
    """What a Lease object says. A table that cannot be read is waited out, like an unknown leader."""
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
    """The spec and annotations that give a Lease this table. An empty one vacates it."""
    spec = dig(stored, "spec") or {}
    if not table:
        return leases.vacated(spec), {names.SHARDS: None}
    rows = [
        _StoredRow(
            replica, row.renewals, format_buckets(row.buckets), row.leaving, tuple(sorted(row.stopped))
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
