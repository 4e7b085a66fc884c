"""Assigns parents to buckets for sharding. Replicas hold and hand over buckets, never single parents."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby

from metacontroller.model.objects import Key

Buckets = frozenset[int]
ALL: Buckets = frozenset(range(64))
NONE: Buckets = frozenset()


@lru_cache(maxsize=256)
def bucket_of(parent: Key) -> int:
    """The bucket of a parent. It depends only on the namespace and name, not on the kind or controller.

    Replicas of different releases run side by side and must agree, so this function must never change.
    """
    namespace, name = parent
    digest = hashlib.sha256(f"{namespace}/{name}".encode()).digest()
    return digest[0] % len(ALL)


def format_buckets(buckets: Iterable[int]) -> str:
    """Format buckets as ranges for storing, such as 0-15,32."""
    ranges = []
    for _, pairs in groupby(enumerate(sorted(buckets)), key=lambda pair: pair[1] - pair[0]):
        run = [bucket for _, bucket in pairs]
        ranges.append(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]))
    return ",".join(ranges)


def parse_buckets(text: str) -> Buckets:
    """Parse the output of `format_buckets`. Raises ValueError for any other text."""
    buckets: set[int] = set()
    for part in filter(None, text.split(",")):
        first, _, last = part.partition("-")
        ends = {int(first), int(last or first)}
        if not ends <= ALL:
            raise ValueError(f"there is no bucket {part}")
        buckets.update(range(min(ends), max(ends) + 1))
    return frozenset(buckets)
