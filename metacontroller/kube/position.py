"""Tracks the resourceVersion from which the next watch resumes.

When a CRD changes, the server keeps the existing watches open for another second, and strips the newly added
fields from their events. Nothing tells us that a watch ended for this reason. The next watch of any custom
resource therefore resumes a little earlier than the last event. Either the server sends the last events
again, now complete, or it refuses the version and the informer lists again.
"""

from collections import deque
from typing import NamedTuple

REPLAY_SECONDS = 5


class _Event(NamedTuple):
    received_at: float
    version_before: str
    version: str


class Position:
    """The position of one scope in the stream of events, which is kept from one watch to the next."""

    def __init__(self, *, replays: bool) -> None:
        self.version = ""
        """The resourceVersion to watch from. Without one, a list must come first."""
        self.unverified = False
        """Whether the last watch ended early, so that the next may reach a server with a restored etcd."""
        self._replays = replays
        self._recent: deque[_Event] = deque()
        self._awaiting_replay: set[str] = set()

    def reset(self, version: str = "") -> None:
        """Restart from the version of a list. Without a version, the informer must list first."""
        self.version = version
        self.unverified = False
        self._recent.clear()
        self._awaiting_replay.clear()

    def bookmark(self, version: str) -> None:
        """Move on to the version of a bookmark."""
        self.version = version

    def advance(self, version: str, now: float) -> bool:
        """Move past an event. Returns False if an earlier watch has already delivered it."""
        is_new = version not in self._awaiting_replay
        if not is_new:
            self._awaiting_replay.remove(version)
        elif self._replays and version:
            self._drop_old_events(now)
            self._recent.append(_Event(now, self.version, version))
        self.version = version
        return is_new

    def end_watch(self, now: float) -> None:
        """Rewind to before the last events of a watch that has ended. Each event is replayed only once."""
        self._drop_old_events(now)
        if self._recent:
            self.version = self._recent[0].version_before
            self._awaiting_replay.update(event.version for event in self._recent)
            self._recent.clear()

    def _drop_old_events(self, now: float) -> None:
        while self._recent and now - self._recent[0].received_at > REPLAY_SECONDS:
            self._recent.popleft()
