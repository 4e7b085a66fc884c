"""Stops hook calls and writes from a process that has not renewed its Lease in time.

Another process may take over the Lease, and two must never work on one parent. Each hook call and write
therefore checks the fence as it is sent.
"""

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
        """The error that prevents renewing the Lease, if there is one."""
        self._lease = lease
        self._clock = clock
        self._deadline = -math.inf

    def renewed(self, sent_at: float) -> None:
        """Extend the deadline after a successful renewal. `sent_at` is when that renewal was sent."""
        self._deadline = sent_at + RENEW_DEADLINE

    def close(self) -> None:
        """Close the fence now, so that hook calls and writes raise Deposed."""
        self._deadline = -math.inf

    def seconds_left(self) -> float:
        """The time for which this process may still act without another renewal."""
        return self._deadline - self._clock.now()

    def check(self) -> None:
        """Raise Deposed if the deadline has passed.

        This reads the clock instead of relying on a timer, because a process that was frozen resumes in the
        middle of its syncs.
        """
        if self.seconds_left() <= 0:
            cause = self.failure or "the API server did not answer in time, or this process was frozen"
            raise Deposed(f"could not renew {self._lease}, so this process stops: {cause}")

    def guard(self, body: bytes | None) -> aiohttp.Payload | None:
        """Check the fence, and wrap a request body so that it checks again when it is sent.

        Either check raises Deposed if the fence has closed.
        """
        self.check()
        return None if body is None else _GuardedBody(body, self)


class _GuardedBody(aiohttp.BytesPayload):
    """A request body that checks the fence as it is written to the socket.

    The check before the request is not enough, because connecting takes time and the process may be frozen
    meanwhile.
    """

    def __init__(self, body: bytes, fence: Fence) -> None:
        super().__init__(body)
        self._fence = fence

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        self._fence.check()
        await super().write_with_length(writer, content_length)
