"""Reserves loopback ports, and keeps them reserved while the listening program starts or restarts."""

import random
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from metacontroller.dev.programs import ProgramError

# Below the ephemeral range, so the kernel never hands one of these to an outgoing connection.
CANDIDATES = range(20000, 30000)


@contextmanager
def claim_port() -> Iterator[int]:
    """Reserve a free TCP port for the duration of the block.

    The TCP port must stay unbound for the program that will use it. So the UDP port of the same number is
    bound as a lock, which keeps other callers of this function from choosing it.
    """
    for port in random.SystemRandom().sample(CANDIDATES, 200):
        with socket.socket(type=socket.SOCK_DGRAM) as lock:
            try:
                lock.bind(("127.0.0.1", port))
                with socket.socket() as probe:
                    probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            yield port
            return
    raise ProgramError(f"no free port on 127.0.0.1 from {CANDIDATES[0]} to {CANDIDATES[-1]}")
