"""Keeps a long-running process from holding memory that it no longer uses."""

import asyncio
import ctypes
import gc

from metacontroller.runtime.clock import Clock

_SHORTEST_SECONDS = 10
_SHARE_OF_CPU = 0.005


async def keep_releasing(clock: Clock) -> None:
    """Return unused memory to the system, as often as a small share of the processor allows."""
    # Only glibc has it.
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    spent = 0.0
    while True:
        await asyncio.sleep(max(_SHORTEST_SECONDS, spent / _SHARE_OF_CPU))
        began = clock.cpu_time()
        # Python collects old cycles only as the heap grows, so a stopped controller's would stay for good.
        gc.collect()
        # Each TLS read takes 256 KiB and shrinks it, which leaves holes that glibc is slow to fill or return.
        if trim:
            trim(ctypes.c_size_t(0))
        spent = clock.cpu_time() - began
