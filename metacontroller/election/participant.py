"""The base class of leader election and sharding, which both must renew a Lease before a deadline."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import suppress

from metacontroller.election.lock import LeaseLock
from metacontroller.model.errors import Error
from metacontroller.model.objects import LEASES
from metacontroller.runtime import metrics
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.fence import Fence
from metacontroller.runtime.logs import log


class Participant(ABC):
    """One process's use of the Lease. Call `acquire`, run `keep` while working, and then call `release`."""

    def __init__(self, lock: LeaseLock, clock: Clock) -> None:
        self._label = LEASES.describe(lock.key)
        self.fence = Fence(self._label, clock)
        self._lock = lock
        self._clock = clock
        self._leading = metrics.LEADING.labels(lock.key[1])

    @abstractmethod
    async def acquire(self) -> None:
        """Wait until this process may work."""

    async def keep(self) -> None:
        """Renew the Lease until cancelled. Raises Deposed before any other process may take our work over."""
        while True:
            try:
                async with asyncio.timeout(self.fence.seconds_left()):
                    await self._renew()
            except TimeoutError:
                self.fence.close()
            self.fence.check()

    async def release(self) -> None:
        """Close the fence and try to give up the Lease, so that no other process waits for it to expire."""
        if self.fence.seconds_left() <= 0:
            return
        self.fence.close()
        self._leading.set(0)
        with suppress(Error):
            await self._step_down()

    @abstractmethod
    async def _renew(self) -> None:
        """Run one round of renewal, including its pause. Close the fence if the Lease is lost."""

    @abstractmethod
    async def _step_down(self) -> None:
        """Remove this process from the Lease."""

    def _note_failure(self, error: Error) -> None:
        """Keep an error for /readyz, and log it unless it only repeats the last one."""
        if str(error) != str(self.fence.failure):
            log.error("cannot use the Lease", lease=self._label, error=str(error))
        self.fence.failure = error
