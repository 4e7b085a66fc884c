"""The deadline after which a process that has not renewed its Lease must call no hook and write nothing."""

import math

import aiohttp
from aiohttp.abc import AbstractStreamWriter

from metacontroller.model.errors import Deposed, Error
from metacontroller.model.leases import RENEW_DEADLINE
from metacontroller.runtime.clock import Clock


class Fence:
    """Says whether this process may still act. A leader and a sharded replica each keep one open."""

    def __init__(self, lease: str, clock: Clock) -> None:
        self.failure: Error | None = None
        """Why the Lease cannot be renewed, if it cannot."""
        self._lease = lease
        self._clock = clock
        self._deadline = -math.inf

    def renewed(self, sent_at: float) -> None:
        """Take in that a renewal has been stored, which was sent at this time."""
        self._deadline = sent_at + RENEW_DEADLINE

    def close(self) -> None:
        """Let nothing more through."""
        self._deadline = -math.inf

    def seconds_left(self) -> float:
        """For how long we may act without another renewal."""
        return self._deadline - self._clock.now()

    def check(self) -> None:
        """Raise Deposed unless we may act.

        This reads the clock itself, since a process that was frozen wakes in the middle of its syncs.
        """
        if self.seconds_left() <= 0:
            cause = self.failure or "the API server did not answer in time, or this process was frozen"
            raise Deposed(f"could not renew {self._lease}, so this process stops: {cause}")

    def guard(self, body: bytes | None) -> aiohttp.Payload | None:
        """The body of a request that must not leave once the fence has closed. Raises Deposed if it has."""
        self.check()
        return None if body is None else _GuardedBody(body, self)


class _GuardedBody(aiohttp.BytesPayload):
    """Checks again as it is written to the socket, since connecting takes time and may span a freeze."""

    def __init__(self, body: bytes, fence: Fence) -> None:
        super().__init__(body)
        self._fence = fence

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        self._fence.check()
        await super().write_with_length(writer, content_length)
