"""An event loop on which time passes only when every task waits, and then at once."""

import asyncio
import functools
import selectors

from metacontroller.runtime.clock import Clock

EPOCH = 1_800_000_000


class ManualClock(Clock):
    """Stands still until a test adds to `seconds`."""

    def __init__(self):
        self.seconds = 0.0

    def now(self):
        return self.seconds

    def unix_time(self):
        return EPOCH + self.seconds


class _SkippingSelector(selectors.DefaultSelector):
    def __init__(self, clock):
        super().__init__()
        self._clock = clock

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer will wake one"
        self._clock.seconds += timeout
        return super().select(0)


class _VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self, clock):
        self._virtual_clock = clock
        super().__init__(_SkippingSelector(clock))

    def time(self):
        return self._virtual_clock.now()


def on_virtual_time(test):
    """Run an async test on virtual time. It must take the `clock` fixture."""

    @functools.wraps(test)
    def run(**fixtures):
        with asyncio.Runner(loop_factory=lambda: _VirtualLoop(fixtures["clock"])) as runner:
            runner.run(test(**fixtures))

    return run
