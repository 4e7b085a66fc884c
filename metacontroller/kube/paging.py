"""Chooses how many objects to ask for in each page of a list, so that no page is large in bytes.

The API server limits a page only by its number of objects, and 500 of Helm's release records are 400 MB. We
cannot know the objects' sizes beforehand. So the client stops reading a page that turns out too large, and
asks again for as many objects as would have fitted. Each later page is sized by the one before it.
"""

import math

_MAX_OBJECTS = 500
_MAX_BYTES = 12 * 2**20
_AIM_BYTES = _MAX_BYTES // 2


class TooLarge(Exception):
    """A page that was not read to its end."""

    def __init__(self, beginning: bytes) -> None:
        super().__init__()
        self.objects = beginning.count(b'"resourceVersion":')
        """About how many objects had been read."""


class PageSize:
    """The limits for the next page of one list. `is_honoured` is False if the server ignores them."""

    def __init__(self, *, is_honoured: bool = True) -> None:
        self.limit = _MAX_OBJECTS
        self._is_honoured = is_honoured

    @property
    def max_bytes(self) -> float:
        """From what size the page is given up. A page of one object is read whatever its size."""
        return _MAX_BYTES if self._is_honoured and self.limit > 1 else math.inf

    def shrink(self, objects_read: int) -> None:
        """Ask for fewer objects, after giving a page up at so many."""
        # This ends at one object, and so without a bound, even if an aggregated API ignores the limit.
        self.limit = max(1, min(self.limit, objects_read) // 2)

    def adapt(self, page_bytes: int) -> None:
        """Size the next page by the one that has just been read."""
        self.limit = max(1, min(_MAX_OBJECTS, self.limit * _AIM_BYTES // page_bytes))
