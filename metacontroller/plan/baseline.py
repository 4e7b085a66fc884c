"""What is remembered of a parent to tell whether anything explains a deletion of its data.

`plan/ownership/unexplained.py` makes and compares these values, and `sync/baselines.py` stores them.
"""

import math
from enum import Enum, auto
from typing import NamedTuple


class Standing(Enum):
    """What the last reply did about a parent's Secrets and its children that hold data."""

    WANTED = auto()
    """It took none of these kinds away."""
    HELD = auto()
    """It took one away for no reason that we know, and the deletions were held."""
    UNKNOWN = auto()
    """The parent is new, or its baseline could not be stored."""
    UNRECORDED = auto()
    """It was given to a release that stored no baselines."""


class Baseline(NamedTuple):
    """A parent's circumstances at the last reply that left it its data."""

    standing: Standing
    digest: int = 0
    """Of all that can explain a deletion. For HELD, of the controller's approval annotation at the time."""
    due: float = math.inf
    """When the hook has asked to be called again, in seconds since 1970."""


UNKNOWN = Baseline(Standing.UNKNOWN)
UNRECORDED = Baseline(Standing.UNRECORDED)
