"""Keeps one hook's replies by ETag, for replay when it answers 304 or 412."""

import math
from typing import NamedTuple

from metacontroller.model.webhooks import Etag
from metacontroller.runtime.clock import Clock

_LARGE_REPLY_BYTES = 2**20
_MAX_TOTAL_LARGE_BYTES = 32 * 2**20
"""The limit on the total size of one hook's large cached replies.

A large reply that does not fit is not cached, so the hook has to send it in full again.
"""


class CachedReply(NamedTuple):
    """A reply that may be replayed until `expires`, on the clock's monotonic time."""

    tag: str
    body: bytes
    expires: float


class ReplyCache:
    """One hook's latest reply for each parent and revision."""

    def __init__(self, config: Etag, clock: Clock) -> None:
        self._clock = clock
        self._lifetime = _positive_or(config.cache_timeout_seconds, math.inf)
        self._cleanup_interval = _positive_or(config.cache_cleanup_seconds, self._lifetime)
        self._cleaned_at = clock.now()
        self._replies: dict[str, dict[str, CachedReply]] = {}
        """The cached replies, by the parent's UID and then by revision."""

    def get(self, uid: str, revision: str) -> CachedReply | None:
        """The reply for this parent and revision, unless it has expired."""
        reply = self._replies.get(uid, {}).get(revision)
        if reply and reply.expires > self._clock.now():
            return reply
        return None

    def put(self, uid: str, revision: str, tag: str, body: bytes) -> None:
        """Cache a reply. An empty `revision` means the parent's current version."""
        now = self._clock.now()
        if now - self._cleaned_at > self._cleanup_interval:
            self._drop_expired(now)
        by_revision = self._replies.setdefault(uid, {})
        if not revision:
            # A rollout may have ended since the last reply for the current version. Drop the replies for
            # older revisions, which might otherwise never be removed.
            by_revision.clear()
        by_revision.pop(revision, None)
        if len(body) <= _LARGE_REPLY_BYTES or self._size_of_large() + len(body) <= _MAX_TOTAL_LARGE_BYTES:
            by_revision[revision] = CachedReply(tag, body, now + self._lifetime)

    def forget(self, uid: str) -> None:
        """Drop the replies for a parent that is gone."""
        self._replies.pop(uid, None)

    def _size_of_large(self) -> int:
        sizes = (len(reply.body) for by_revision in self._replies.values() for reply in by_revision.values())
        return sum(size for size in sizes if size > _LARGE_REPLY_BYTES)

    def _drop_expired(self, now: float) -> None:
        self._cleaned_at = now
        self._replies = {
            uid: by_revision
            for uid, by_revision in self._replies.items()
            if any(reply.expires > now for reply in by_revision.values())
        }


def _positive_or(seconds: int | None, default: float) -> float:
    return seconds if seconds and seconds > 0 else default
