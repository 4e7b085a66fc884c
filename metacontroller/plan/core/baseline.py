"""A parent's baseline, which is stored so that we can tell whether anything explains a deletion of its data.

`plan/unexplained.py` computes and compares these values, and `sync/baselines.py` stores them.
"""

import math
import zlib
from enum import Enum, auto
from typing import NamedTuple

from metacontroller.model import jsontext

_WIDE_DIGEST_RANGE = 2**20
_NARROW_DIGEST_RANGE = 2**8


class Standing(Enum):
    """What the last reply did with a parent's Secrets and with its children that hold data."""

    WANTED = auto()
    """The reply did not remove all children of any such kind."""
    HELD = auto()
    """The reply removed all children of such a kind for no known reason, and the deletions were held."""
    UNKNOWN = auto()
    """The parent is new, or its baseline could not be stored."""
    UNRECORDED = auto()
    """The last reply was handled by a release of metacontroller that stored no baselines."""


class Circumstances(NamedTuple):
    """Digests of everything that can explain a deletion."""

    parent: int
    kinds: int
    """The digest of the kinds of children and related objects. A release of the controller can change it."""
    objects: int
    """The digest of the children and the related objects."""

    @classmethod
    def of(cls, parent: object, kinds: object, objects: object) -> "Circumstances":
        """Compute the digests of three JSON values."""
        return cls(
            _digest(parent) % _WIDE_DIGEST_RANGE,
            _digest(kinds) % _NARROW_DIGEST_RANGE,
            _digest(objects) % _WIDE_DIGEST_RANGE,
        )

    @classmethod
    def unpacked(cls, digest: int) -> "Circumstances":
        """Split a number that `packed` returned into its three digests."""
        rest, objects = divmod(digest, _WIDE_DIGEST_RANGE)
        return cls(*divmod(rest, _NARROW_DIGEST_RANGE), objects)

    def packed(self) -> int:
        """The three digests in one 48-bit number."""
        return (self.parent * _NARROW_DIGEST_RANGE + self.kinds) * _WIDE_DIGEST_RANGE + self.objects

    def differ_from(self, other: "Circumstances") -> bool:
        """Whether something that can explain a deletion has changed between `other` and these circumstances.

        When a rule is added or removed, the hook is sent different objects although none was created or
        deleted. A new rule is often released together with a new hook, so a change of the objects does not
        count if the kinds changed too.
        """
        return self.parent != other.parent or (self.kinds == other.kinds and self.objects != other.objects)


def _digest(value: object) -> int:
    return zlib.crc32(jsontext.encode(value))


class Baseline(NamedTuple):
    """A parent's circumstances at the last reply that did not remove its data."""

    standing: Standing
    digest: int = 0
    """The packed `Circumstances`. For HELD, a digest of the controller's approval annotation at the time."""
    due: float = math.inf
    """When the hook has asked to be called again, in seconds since 1970."""


UNKNOWN = Baseline(Standing.UNKNOWN)
UNRECORDED = Baseline(Standing.UNRECORDED)
