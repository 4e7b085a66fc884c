"""Runs work that is written in steps."""


def finish(steps):
    """The result of a generator that yields only to let other tasks run."""
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value
