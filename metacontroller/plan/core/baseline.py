"""What is remembered of a parent to tell whether anything explains a deletion of its data.

`plan/ownership/unexplained.py` makes and compares these values, and `sync/baselines.py` stores them.
"""

import math
import zlib
from enum import Enum, auto
from typing import NamedTuple

from metacontroller.model import jsontext

_WIDE = 2**20
_NARROW = 2**8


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


class Circumstances(NamedTuple):
    """Digests of what can explain a deletion."""

    parent: int
    kinds: int
    """Of the kinds of children and of related objects. They change with a release of the controller."""
    objects: int
    """Of the children and the related objects."""

    @classmethod
    def of(cls, parent: object, kinds: object, objects: object) -> "Circumstances":
        """The digests of three JSON values."""
        return cls(_digest(parent) % _WIDE, _digest(kinds) % _NARROW, _digest(objects) % _WIDE)

    @classmethod
    def unpacked(cls, digest: int) -> "Circumstances":
        """The reverse of `packed`."""
        rest, objects = divmod(digest, _WIDE)
        return cls(*divmod(rest, _NARROW), objects)

    def packed(self) -> int:
        """All three in one number of 48 bits."""
        return (self.parent * _NARROW + self.kinds) * _WIDE + self.objects

    def differ_from(self, other: "Circumstances") -> bool:
        """Whether something has happened between the two.

        When a rule is added or removed, the hook is shown other objects although none has come or gone. A new
        rule is often released together with a new hook, so the objects then explain nothing.
        """
        return self.parent != other.parent or (self.kinds == other.kinds and self.objects != other.objects)


def _digest(value: object) -> int:
    return zlib.crc32(jsontext.encode(value))


class Baseline(NamedTuple):
    """A parent's circumstances at the last reply that left it its data."""

    standing: Standing
    digest: int = 0
    """The packed `Circumstances`. For HELD, a digest of the controller's approval annotation at the time."""
    due: float = math.inf
    """When the hook has asked to be called again, in seconds since 1970."""


UNKNOWN = Baseline(Standing.UNKNOWN)
UNRECORDED = Baseline(Standing.UNRECORDED)
