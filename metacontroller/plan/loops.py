"""Detects a parent whose syncs keep writing without converging.

Each of our writes triggers another sync. So a hook that puts a timestamp in a child, or another controller
that undoes our writes, would keep a parent syncing at full speed forever. A `Streak` records which objects
and fields the parent's recent syncs wrote. Writing one that is new to the streak is progress, and resets the
counts. Otherwise the parent is in a loop after `REPEATS` syncs that repeat earlier writes, or after `STEPS`
syncs that write new values to the same fields. It then gets a SyncLoop Warning, and is slowed to one sync a
second.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from metacontroller.model import jsontext
from metacontroller.model.objects import REVISIONS
from metacontroller.model.reports import Reason
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.writes import Write
from metacontroller.plan.fields import paths

PAUSE_SECONDS = 1.0
"""The pause after each sync of a parent that is in a loop."""
FORGET_SECONDS = 3.0
"""A streak ends this long after its last write, provided that a sync has written nothing since."""
REPEATS = 12
"""How many syncs in a row must repeat the exact writes of an earlier sync to count as a loop.

This happens when we fight with another writer, or when the hook alternates between replies.
"""
STEPS = 150
"""How many syncs in a row must write new values to the same fields to count as a loop.

The number is high because a hook that counts up to a goal looks like one that returns a random value each
time, until it stops.
"""
_QUICK_SECONDS = 0.5
_BUSY_SECONDS = 60
_MAX_PLACES = 4096
_GENERATED_LENGTH = 5

Place = tuple[str, paths.Path | None]
"""An object and one of its fields. The field is None for the object's creation or deletion."""


@dataclass(slots=True)
class Streak:
    """The recent writes of one parent, since anything outside our control last changed."""

    at: float
    interrupted: bool = False
    """Whether a sync without writes has run since the last write."""
    loop: str | None = None
    """A description of the repeated writes, once they count as a loop."""
    _places: set[int] = field(default_factory=set)
    _signatures: deque[int] | None = None
    _repeats: int = 0
    _steps: int = 0

    def record(self, writes: Sequence[Write], now: float) -> None:
        """Add the writes of one more sync."""
        places: list[Place] = [
            (write.target, path)
            for write in writes
            for path in (write.paths if write.verb != "delete" and write.paths else (None,))
        ]
        slow = self.interrupted and now - self.at > _QUICK_SECONDS and not self.loop
        self.at = now
        self.interrupted = False
        # Deleting a child that this streak created is not progress, even if each replacement has a new name.
        # In such a sync only a newly written field counts as progress.
        churns = any(write.verb == "delete" and self._has_created(write.target) for write in writes)
        progressed = any(hash(place) not in self._places and (place[1] or not churns) for place in places)
        if len(self._places) > _MAX_PLACES:
            self._places.clear()
        self._places.update(map(hash, places))
        if slow or progressed:
            self._repeats = 0
            self._steps = 0
            self.loop = None
            return
        self._signatures = self._signatures or deque(maxlen=REPEATS)
        signature = jsontext.digest([_signature(write) for write in writes])
        self._repeats = self._repeats + 1 if signature in self._signatures else 0
        self._signatures.append(signature)
        self._steps += 1
        if not self.loop and (self._repeats >= REPEATS or self._steps >= STEPS):
            self.loop = _describe(places)

    def goes_on(self, now: float) -> bool:
        """Whether the streak is still active.

        No sync marks the end of a streak, so this goes by the time since the last write. The limit is
        generous while every sync writes, because the next sync may be waiting for a worker.
        """
        return now - self.at <= (FORGET_SECONDS if self.interrupted else _BUSY_SECONDS)

    def _has_created(self, target: str) -> bool:
        """Whether this streak has created or deleted the object, by its name or by a generateName."""
        generated = f"{target[:-_GENERATED_LENGTH]}*"
        return hash((target, None)) in self._places or hash((generated, None)) in self._places


def follow(
    streak: Streak | None, writes: Sequence[Write], from_outside: bool, now: float
) -> tuple[Streak | None, Problem | None]:
    """Record one sync in a parent's streak. Returns the streak, and a Warning if it has just become a loop.

    `from_outside` says that the sync was triggered by something that our own writes cannot have caused, which
    starts a new streak.
    """
    # Only an edit of the parent creates a revision. So a new revision starts a new streak, even if the edit
    # did not raise the parent's generation.
    from_outside = from_outside or any(
        write.action == "create" and write.resource == REVISIONS for write in writes
    )
    if streak and (from_outside or (streak.interrupted and now - streak.at > FORGET_SECONDS)):
        streak = None
    if not writes:
        if streak:
            streak.interrupted = True
        return streak, None
    streak = streak or Streak(now)
    was_loop = streak.loop is not None
    streak.record(writes, now)
    if was_loop or not streak.loop:
        return streak, None
    remedy = "make the hook's reply the same for the same input, or stop whatever else writes there"
    message = f"{streak.loop}, so this parent is slowed to one sync a second; {remedy}"
    return streak, Problem(Reason.SYNC_LOOP, message, failing=False)


def _signature(write: Write) -> object:
    if write.action == "create":
        return write.body
    return write.target, write.action, [paths.lookup(write.outcome(), path) for path in write.paths]


def _describe(places: Sequence[Place]) -> str:
    fields: dict[str, list[paths.Path]] = {}
    for target, path in places:
        fields.setdefault(target, []).extend([path] if path else [])
    return "; ".join(
        f"we keep changing {paths.listed(tuple(changed_paths))} of {target}"
        if changed_paths
        else f"we keep deleting and creating {target}"
        for target, changed_paths in list(fields.items())[:3]
    )
