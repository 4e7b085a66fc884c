"""Tells a parent whose syncs go round in circles from one that is making progress."""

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
"""How long a parent that loops is left alone after each sync."""
FORGET_SECONDS = 3.0
REPEATS = 12
"""Syncs in a row that make the very same writes as an earlier one: a fight, or a hook that flips."""
STEPS = 150
"""Syncs in a row that write new values to the same fields. A counter and a nonce differ only in ending."""
_QUICK_SECONDS = 0.5
_BUSY_SECONDS = 60
_MAX_PLACES = 4096
_GENERATED_LENGTH = 5

Place = tuple[str, paths.Path | None]
"""An object, and a field of it, or None for its creation or deletion."""


@dataclass(slots=True)
class Streak:
    """The recent writes of one parent, since anything outside our control last changed."""

    at: float
    interrupted: bool = False
    """A sync has written nothing since."""
    loop: str | None = None
    """What keeps happening, once that counts as a loop."""
    has_patches: bool = False
    """Whether a patch is among the writes."""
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
        self.has_patches |= any(write.action == "patch" for write in writes)
        self.interrupted = False
        # Replacing what we have only just made is no progress, even under a new name each time.
        churns = any(write.verb == "delete" and self._made(write.target) for write in writes)
        news = any(hash(place) not in self._places and (place[1] or not churns) for place in places)
        if len(self._places) > _MAX_PLACES:
            self._places.clear()
        self._places.update(map(hash, places))
        if slow or news:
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
        """Whether writes keep coming. No sync marks their end, and the next may be waiting for a worker."""
        return now - self.at <= (FORGET_SECONDS if self.interrupted else _BUSY_SECONDS)

    def _made(self, target: str) -> bool:
        generated = f"{target[:-_GENERATED_LENGTH]}*"
        return hash((target, None)) in self._places or hash((generated, None)) in self._places


def follow(
    streak: Streak | None, writes: Sequence[Write], from_outside: bool, now: float
) -> tuple[Streak | None, Problem | None]:
    """A parent's streak after one more sync, and the Warning if that sync has made a loop of it.

    `from_outside` says that the sync was caused by something that our own writes cannot have caused.
    """
    # Only an edit of the parent makes a new revision, whether or not that raised its generation.
    from_outside = from_outside or any(
        each.action == "create" and each.resource == REVISIONS for each in writes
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
        f"we keep changing {paths.listed(tuple(each))} of {target}"
        if each
        else f"we keep deleting and creating {target}"
        for target, each in list(fields.items())[:3]
    )
