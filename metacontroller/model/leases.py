"""Builds Lease specs in the form that client-go uses, and defines how long a Lease is valid.

Wall clocks differ between nodes, so we never rely on the timestamps in a Lease. Other processes wait
LEASE_SECONDS from when they saw a renewal. The holder acts only for the shorter RENEW_DEADLINE from when it
sent the renewal, so it stops before another process can take over.
"""

from metacontroller.model.jsontext import Object

LEASE_SECONDS = 15
RENEW_DEADLINE = 12
"""How long one renewal lets us act. client-go waits 2 s after a renewal, and then tries for 10 s."""
RENEW_EVERY = 2


def claimed(spec: Object, holder: str, now: str) -> Object:
    """The spec of a Lease after this holder has taken or renewed it."""
    renewed = spec | {"holderIdentity": holder, "leaseDurationSeconds": LEASE_SECONDS, "renewTime": now}
    if spec.get("holderIdentity") != holder:
        renewed["acquireTime"] = now
        renewed["leaseTransitions"] = spec.get("leaseTransitions", 0) + 1 if spec else 0
    return renewed


def vacated(spec: Object) -> Object:
    """The spec of a Lease that anyone may take at once."""
    return spec | {"holderIdentity": "", "leaseDurationSeconds": 1}
