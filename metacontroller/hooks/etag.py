"""One hook's stored replies, for replay when it answers 304 or 412."""

import math
import time
from typing import NamedTuple

from metacontroller.model.webhooks import Etag


class Stored(NamedTuple):
    tag: str
    body: bytes
    expires: float


class Replies:
    def __init__(self, config: Etag) -> None:
        self._lifetime = max(config.cache_timeout_seconds or 0, 0) or math.inf
        self._sweep_every = max(config.cache_cleanup_seconds or 0, 0) or self._lifetime
        self._swept_at = time.monotonic()
        self._stored: dict[str, dict[str, Stored]] = {}
        """By the parent's UID, then by revision."""

    def get(self, uid: str, revision: str) -> Stored | None:
        stored = self._stored.get(uid, {}).get(revision)
        return stored if stored and stored.expires > time.monotonic() else None

    def put(self, uid: str, revision: str, tag: str, body: bytes) -> None:
        now = time.monotonic()
        if now - self._swept_at > self._sweep_every:
            self._swept_at = now
            self._stored = {
                parent: replies
                for parent, replies in self._stored.items()
                if any(each.expires > now for each in replies.values())
            }
        replies = self._stored.setdefault(uid, {})
        if not revision:
            # A new reply for the parent as it is may follow a rollout, whose revisions are gone.
            replies.clear()
        replies[revision] = Stored(tag, body, now + self._lifetime)

    def forget(self, uid: str) -> None:
        self._stored.pop(uid, None)
