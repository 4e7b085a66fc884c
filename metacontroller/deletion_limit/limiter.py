"""The deletionLimit of one controller, over all of its parents."""

import math
from collections.abc import Hashable, Iterable, Mapping
from itertools import chain, takewhile
from typing import NamedTuple

from metacontroller.model.specs import DeletionLimit
from metacontroller.model.status import MAX_STORED_UIDS, Deletions

_NONE: Mapping[str, str] = {}


class OtherReplicas(NamedTuple):
    """What other processes that are under the same limit have stored."""

    recent: int = 0
    pending: frozenset[str] = frozenset()
    approved: frozenset[str] = frozenset()
    engaged: bool = False


class DeletionLimiter:
    """Counts deletions in a sliding window, and holds those past the limit until they are approved.

    Admitting a deletion counts it in the same step, so syncs that run at once cannot overrun the limit.
    The count is then stored, by compare-and-swap. If that shows that another process has used up the limit
    first, the admission is taken back.
    """

    def __init__(self, stored: Deletions | None = None, *, engaged: bool = False, approval: str = "") -> None:
        self.limit: DeletionLimit | None = None
        self.waiting: dict[Hashable, Mapping[str, str]] = {}
        """For each parent, the names of its held children by UID."""
        self.approval = stored.approval if stored else approval
        """The last value of the annotation that was acted on."""
        self._engaged = engaged
        self._elsewhere = OtherReplicas()
        self._unstored: set[str] = set()
        """The counted UIDs that other processes may not know of yet."""
        self._storing: dict[Hashable, Mapping[str, str]] = {}
        """For each parent between `admit` and `stands`, what it would be waiting for if it were held."""
        self._recent: dict[Hashable, float] = {}
        """When each counted deletion was admitted, the oldest first."""
        self._pending: set[str] = set()
        """The UIDs among those that are not known to be deleted yet."""
        self._approved_earlier: set[str] = set()
        """The UIDs that an approval covered before a restart or a handover. They pass for one more window."""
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
        self._arrived: set[Hashable] = set()
        """The parents that came from another process during a hold, and have not synced since."""
        self._handed_over: set[str] = set()
        """The UIDs that were held for parents which have gone to another process."""

    @property
    def engaged(self) -> bool:
        """Whether the limit has been reached, so that every further deletion is held."""
        return self.limit is not None and self._engaged

    def start(self, limit: DeletionLimit | None, parents: Iterable[Hashable]) -> None:
        """Take in the limit and the parents that there are, each time that the controller starts."""
        self.limit = limit
        present = set(parents)
        self._unsynced = present if self._unsynced is None else self._unsynced & present
        self._arrived &= present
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
            known = self._approved.get(parent, set()) | self._approved_earlier | self._elsewhere.approved
            approved = known & everything.keys()
        self._approved_earlier -= approved
        self._drop(parent)
        if approved:
            self._approved[parent] = approved
        unapproved = everything.keys() - approved if wanted else set()
        if self.limit and unapproved and not self._count(self.limit, unapproved, now):
            self.waiting[parent] = everything
            self._engaged = True
            return False
        if self.limit and unapproved:
            self._storing[parent] = everything
        self._release_if_idle()
        return True

    def stands(self, parent: Hashable) -> bool:
        """Whether a parent's admission still stands, now that the count has been stored."""
        self._unstored.difference_update(self._storing.pop(parent, ()))
        return parent not in self.waiting

    def share_with(self, elsewhere: OtherReplicas) -> None:
        """Take in what other processes have stored. What we have not is held if it no longer fits."""
        self._elsewhere = elsewhere
        if not elsewhere.engaged:
            self._handed_over.clear()
        if self.limit is None or not self._unstored:
            return
        if not elsewhere.engaged and len(self._recent) + elsewhere.recent <= self.limit.count:
            return
        for parent, everything in self._storing.items():
            if not self._unstored.isdisjoint(everything):
                self.waiting[parent] = everything
                self._engaged = True
        for uid in list(self._unstored):
            self.refund(uid)

    def take_over(self, parents: Iterable[Hashable]) -> None:
        """Take in parents from another process during a hold, which then lasts until they have synced."""
        self._arrived.update(parents)
        self._engaged = True
        self._release_if_idle()

    def hand_over(self, parent: Hashable) -> None:
        """Take in that a parent goes to another process, which must learn what was held or approved."""
        self._approve_for_a_window(self._approved.get(parent, set()))
        self._handed_over.update(self.waiting.get(parent, ()))
        self.forget(parent)

    def held_uids(self) -> list[str]:
        """What the next approval covers, wherever the parents are by then."""
        return sorted(self._handed_over.union(*self.waiting.values()))[:MAX_STORED_UIDS]

    def confirm(self, uid: str) -> None:
        """Take in that an admitted deletion has been made."""
        self._pending.discard(uid)

    def refund(self, uid: str) -> None:
        """Take in that an admitted deletion was never sent."""
        self._pending.discard(uid)
        self._unstored.discard(uid)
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
        if approval == self.approval or self._unsynced is None:
            return []
        self.approval = approval
        if not approval:
            return []
        self._approved |= {parent: set(held) for parent, held in self.waiting.items()}
        self._approve_for_a_window(self._handed_over)
        self._trusted |= self._unsynced
        parents = [*self.waiting, *self._unsynced, *self._arrived]
        self.waiting = {}
        self._unsynced = set()
        self._arrived = set()
        self._handed_over = set()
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
            approval=self.approval,
            pending=sorted(self._pending)[:MAX_STORED_UIDS],
            approved=sorted(approved)[:MAX_STORED_UIDS],
        )

    def _count(self, limit: DeletionLimit, uids: set[str], now: float) -> bool:
        elsewhere = self._elsewhere
        uncounted = [uid for uid in uids if uid not in self._recent and uid not in elsewhere.pending]
        if self._engaged or elsewhere.engaged:
            return False
        if len(self._recent) + elsewhere.recent + len(uncounted) > limit.count:
            return False
        self._unstored.update(uncounted)
        self._recent |= dict.fromkeys(uncounted, now)
        self._pending.update(uncounted)
        return True

    def _approve_for_a_window(self, uids: set[str]) -> None:
        if uids:
            self._approved_earlier |= uids
            self._approved_earlier_until = None

    def _expire(self, limit: DeletionLimit, now: float) -> None:
        old = takewhile(lambda uid: now - self._recent[uid] >= limit.window_seconds, self._recent)
        for uid in list(old):
            del self._recent[uid]
        self._pending = {uid for uid in self._pending if uid in self._recent}
        self._unstored &= self._pending
        if self._approved_earlier_until is None:
            self._approved_earlier_until = now + limit.window_seconds
        elif now >= self._approved_earlier_until:
            self._approved_earlier.clear()

    def _drop(self, parent: Hashable) -> None:
        self.waiting.pop(parent, None)
        self._storing.pop(parent, None)
        self._approved.pop(parent, None)
        self._trusted.discard(parent)
        self._arrived.discard(parent)
        if self._unsynced:
            self._unsynced.discard(parent)

    def _release_if_idle(self) -> None:
        if not self.waiting and not self._arrived and self._unsynced is not None and not self._unsynced:
            self._engaged = False
