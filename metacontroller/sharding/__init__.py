"""Divides every controller's parents among the replicas that share a Lease.

With --sharding, all replicas work at once, but a parent must still be synced by only one at a time. Each
parent falls into one of 64 buckets by a hash of its namespace and name (`model/buckets.py`), and each bucket
is held by at most one replica.

There is no coordinator. A table in an annotation on the Lease has one row for each replica, with the buckets
that it holds. Every replica reads the table twice a second, and computes the same even quotas from it. It
then gives up the buckets beyond its quota or takes free ones, and writes the table back by compare-and-swap.
It also renews its row regularly. If a replica stops renewing, the others remove its row, which frees its
buckets.

A bucket is handed over in three steps. Its holder drains it, by starting no new sync there and waiting for
the running ones to end. The holder then removes it from its row. Finally another replica takes it, and lists
the controller's objects again before its first sync (`controller/assignment.py`), so that it sees everything
that the previous holder wrote.

- `table.py` defines the table, the quotas, and how the table is stored on the Lease.
- `replica.py` is the state machine that makes one replica's decisions. It lists the invariants.
- `membership.py` runs that state machine against the real Lease and clock.
- `share.py` tells the controllers which buckets this process holds.
"""
