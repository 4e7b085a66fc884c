"""Keeps a long-running process from holding memory that it no longer uses."""

import asyncio
import ctypes
import gc

from metacontroller.runtime.clock import Clock

_MIN_INTERVAL_SECONDS = 10
_MAX_INTERVAL_SECONDS = 300
_SHARE_OF_CPU = 0.005
_WORK_FOR_EACH_RELEASE = 10
"""A release is due once the process has used this many times the CPU time that the last release took."""


async def keep_releasing(clock: Clock) -> None:
    """Return unused memory to the system periodically, using only a small share of the CPU."""
    # Only glibc has malloc_trim.
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    spent = 0.0
    while True:
        await _wait_until_due(clock, spent)
        began = clock.cpu_time()
        # Python collects old reference cycles only when the heap grows. Without an explicit collection, those
        # of a stopped controller could stay in memory forever.
        gc.collect()
        # Each TLS read allocates 256 KiB and then shrinks the buffer. That leaves holes in the heap, which
        # glibc is slow to reuse or to return to the system.
        if trim:
            trim(ctypes.c_size_t(0))
        spent = clock.cpu_time() - began


async def _wait_until_due(clock: Clock, spent: float) -> None:
    """Sleep until the next release is due. `spent` is the CPU time that the last release took.

    An idle process has little to free, so it waits for the maximum interval.
    """
    enough_work = clock.cpu_time() + spent * _WORK_FOR_EACH_RELEASE
    deadline = clock.now() + _MAX_INTERVAL_SECONDS
    await asyncio.sleep(max(_MIN_INTERVAL_SECONDS, spent / _SHARE_OF_CPU))
    while clock.cpu_time() < enough_work and clock.now() < deadline:
        await asyncio.sleep(_MIN_INTERVAL_SECONDS)
