"""Keeps a long-running process from holding memory that it no longer uses."""

import asyncio
import ctypes
import gc

from metacontroller.runtime.clock import Clock

_SHORTEST_SECONDS = 10
_LONGEST_SECONDS = 300
_SHARE_OF_CPU = 0.005
_WORK_FOR_EACH_RELEASE = 10
"""A release is worth making once the process has done so many times the work that one takes."""


async def keep_releasing(clock: Clock) -> None:
    """Return unused memory to the system, as often as a small share of the processor allows."""
    # Only glibc has it.
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    spent = 0.0
    while True:
        await _wait_until_due(clock, spent)
        began = clock.cpu_time()
        # Python collects old cycles only as the heap grows, so a stopped controller's would stay for good.
        gc.collect()
        # Each TLS read takes 256 KiB and shrinks it, which leaves holes that glibc is slow to fill or return.
        if trim:
            trim(ctypes.c_size_t(0))
        spent = clock.cpu_time() - began


async def _wait_until_due(clock: Clock, spent: float) -> None:
    """`spent` is the CPU time of the last release. An idle process has little to free, and waits longest."""
    enough_work = clock.cpu_time() + spent * _WORK_FOR_EACH_RELEASE
    deadline = clock.now() + _LONGEST_SECONDS
    await asyncio.sleep(max(_SHORTEST_SECONDS, spent / _SHARE_OF_CPU))
    while clock.cpu_time() < enough_work and clock.now() < deadline:
        await asyncio.sleep(_SHORTEST_SECONDS)
