"""The deletionLimit of one controller, over all of its parents."""

import math
from collections.abc import Hashable, Iterable, Mapping
from itertools import chain, takewhile

from metacontroller.model.specs import DeletionLimit
from metacontroller.model.status import Deletions

_MOST_STORED_UIDS = 1000
"""Any beyond these are counted, or held, again after a restart."""
_NONE: Mapping[str, str] = {}


class DeletionLimiter:
    """Counts deletions in a sliding window, and holds those past the limit until they are approved.

    Admitting a deletion counts it in the same step, so syncs that run at once cannot overrun the limit.
    """

    def __init__(self, stored: Deletions | None = None, *, engaged: bool = False, approval: str = "") -> None:
        self.limit: DeletionLimit | None = None
        self.waiting: dict[Hashable, Mapping[str, str]] = {}
        """For each parent, the names of its held children by UID."""
        self._engaged = engaged
        self._approval = stored.approval if stored else approval
        self._recent: dict[Hashable, float] = {}
        """When each counted deletion was admitted, the oldest first."""
        self._pending: set[str] = set()
        """The UIDs among those that are not known to be deleted yet."""
        self._approved_earlier: set[str] = set()
        """The UIDs that an approval covered before a restart. They pass for one more window."""
        self._approved_earlier_until: float | None = None
        if stored:
            self._pending = set(stored.pending)
            self._approved_earlier = set(stored.approved)
            made = range(stored.recent - len(self._pending))
            self._recent = dict.fromkeys(chain(made, self._pending), stored.latest)
        self._approved: dict[Hashable, set[str]] = {}
        """For each parent, the UIDs that an approval covers."""
        self._unsynced: set[Hashable] | None = None if engaged else set()
        """After a restart, the parents that may still want held deletions. None until they are known."""
        self._trusted: set[Hashable] = set()
        """Those of them that were approved before their first sync, whatever that wants."""

    @property
    def engaged(self) -> bool:
        """Whether the limit has been reached, so that every further deletion is held."""
        return self.limit is not None and self._engaged

    def start(self, limit: DeletionLimit | None, parents: Iterable[Hashable]) -> None:
        """Take in the limit and the parents that there are, each time that the controller starts."""
        self.limit = limit
        present = set(parents)
        self._unsynced = present if self._unsynced is None else self._unsynced & present
        self.waiting = {parent: held for parent, held in self.waiting.items() if parent in present}
        self._release_if_idle()

    def admit(
        self, parent: Hashable, wanted: Mapping[str, str], now: float, later: Mapping[str, str] = _NONE
    ) -> bool:
        """Whether one sync may make all of these deletions, given as names by UID. If not, it makes none.

        `later` are those that must follow in order. They are judged with the first, and keep their approval.
        """
        everything = {**wanted, **later}
        if self.limit:
            self._expire(self.limit, now)
        if parent in self._trusted:
            approved = set(everything)
        else:
            approved = (self._approved.get(parent, set()) | self._approved_earlier) & everything.keys()
        self._approved_earlier -= approved
        self._drop(parent)
        if approved:
            self._approved[parent] = approved
        unapproved = everything.keys() - approved if wanted else set()
        if self.limit and unapproved and not self._count(self.limit, unapproved, now):
            self.waiting[parent] = everything
            self._engaged = True
            return False
        self._release_if_idle()
        return True

    def confirm(self, uid: str) -> None:
        """Take in that an admitted deletion has been made."""
        self._pending.discard(uid)

    def refund(self, uid: str) -> None:
        """Take in that an admitted deletion was never sent."""
        self._pending.discard(uid)
        self._recent.pop(uid, None)

    def forget(self, parent: Hashable) -> None:
        """Take in that a parent wants no deletion any more."""
        self._drop(parent)
        self._release_if_idle()

    def distrust(self, parent: Hashable) -> None:
        """Take in that a sync failed or was put off: what its parent wants later is not what was approved."""
        self._trusted.discard(parent)

    def approve(self, approval: str) -> list[Hashable]:
        """On a new value of the annotation, let through what waits now. Returns the parents to sync."""
        if approval == self._approval or self._unsynced is None:
            return []
        self._approval = approval
        if not approval:
            return []
        self._approved |= {parent: set(held) for parent, held in self.waiting.items()}
        self._trusted |= self._unsynced
        parents = [*self.waiting, *self._unsynced]
        self.waiting = {}
        self._unsynced = set()
        self._engaged = False
        return parents

    def stored(self, now: float) -> Deletions | None:
        """What the controller's status must hold for the count to survive a restart. None without a limit."""
        if self.limit is None:
            return None
        self._expire(self.limit, now)
        approved = self._approved_earlier.union(*self._approved.values())
        return Deletions(
            recent=len(self._recent),
            latest=math.ceil(max(self._recent.values(), default=0)),
            approval=self._approval,
            pending=sorted(self._pending)[:_MOST_STORED_UIDS],
            approved=sorted(approved)[:_MOST_STORED_UIDS],
        )

    def _count(self, limit: DeletionLimit, uids: set[str], now: float) -> bool:
        uncounted = [uid for uid in uids if uid not in self._recent]
        if self._engaged or len(self._recent) + len(uncounted) > limit.count:
            return False
        self._recent |= dict.fromkeys(uncounted, now)
        self._pending.update(uncounted)
        return True

    def _expire(self, limit: DeletionLimit, now: float) -> None:
        old = takewhile(lambda uid: now - self._recent[uid] >= limit.window_seconds, self._recent)
        for uid in list(old):
            del self._recent[uid]
        self._pending = {uid for uid in self._pending if uid in self._recent}
        if self._approved_earlier_until is None:
            self._approved_earlier_until = now + limit.window_seconds
        elif now >= self._approved_earlier_until:
            self._approved_earlier.clear()

    def _drop(self, parent: Hashable) -> None:
        self.waiting.pop(parent, None)
        self._approved.pop(parent, None)
        self._trusted.discard(parent)
        if self._unsynced:
            self._unsynced.discard(parent)

    def _release_if_idle(self) -> None:
        if not self.waiting and self._unsynced is not None and not self._unsynced:
            self._engaged = False
