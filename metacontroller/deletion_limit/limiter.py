"""Enforces the deletionLimit of one controller, across all of its parents.

A faulty hook can drop the children of every parent at once. deletionLimit bounds the damage to `count`
deletions in a sliding window. A sync asks for all of its deletions together, and is allowed all or none.

The first sync that would exceed the limit engages a hold. From then on every deletion is held, even once the
window has room again. The hold ends when no parent wants a held deletion any more, or when someone gives the
controller's approve-deletions annotation a new value. An approval covers the UIDs that were held at that
moment. Approved deletions are not counted, and an approval does not empty the window.

The limiter does no I/O. A sync uses it in this order:

1. `admit` checks the limit and counts the deletions in one step, so concurrent syncs cannot exceed it.
2. The caller writes `stored` to the controller's status before it deletes, so no crash forgets a deletion.
   That write is a compare-and-swap. If another replica has used up the limit first, `share_with` revokes the
   admission.
3. `stands` says whether the admission is still valid.
4. `confirm` records that a deletion was made, and `refund` that it was never sent.

The count and the hold survive a restart, but which parent wanted which deletion does not. So after a restart,
a hold ends by itself only once every parent has synced. Likewise, a hold lasts until the parents that were
taken over from another replica have synced. `deletion_limit/shared.py` combines the replicas' counts.
"""

import math
from collections.abc import Hashable, Iterable, Mapping
from itertools import chain, takewhile
from typing import NamedTuple

from metacontroller.model.specs import DeletionLimit
from metacontroller.model.status import MAX_STORED_UIDS, Deletions

_NONE: Mapping[str, str] = {}


class OtherReplicas(NamedTuple):
    """The counts and the hold that other replicas under the same limit have stored."""

    recent: int = 0
    pending: frozenset[str] = frozenset()
    approved: frozenset[str] = frozenset()
    engaged: bool = False


class DeletionLimiter:
    """Counts deletions in a sliding window, and holds those past the limit until they are approved."""

    def __init__(self, stored: Deletions | None = None, *, engaged: bool = False, approval: str = "") -> None:
        self.limit: DeletionLimit | None = None
        self.waiting: dict[Hashable, Mapping[str, str]] = {}
        """For each parent, the names of its held children by UID."""
        self.approval = stored.approval if stored else approval
        """The last value of the annotation that was acted on."""
        self._engaged = engaged
        self._other_replicas = OtherReplicas()
        self._unstored: set[str] = set()
        """The counted UIDs that other processes may not know of yet."""
        self._storing: dict[Hashable, Mapping[str, str]] = {}
        """For each parent between `admit` and `stands`, the deletions to hold if its admission is revoked."""
        self._recent: dict[Hashable, float] = {}
        """When each counted deletion was admitted, the oldest first."""
        self._pending: set[str] = set()
        """The counted UIDs whose deletion has not been confirmed yet."""
        self._approved_earlier: set[str] = set()
        """The UIDs approved before a restart or a handover. They stay approved for one more window."""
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
        """The parents that had not synced since the restart when an approval arrived.

        We cannot know what was held for them, so the approval covers every deletion in their next sync.
        """
        self._arrived: set[Hashable] = set()
        """The parents that were taken over from another replica during a hold, and have not synced since."""
        self._handed_over: set[str] = set()
        """The UIDs that were held for parents that have since moved to another replica."""

    @property
    def engaged(self) -> bool:
        """Whether the limit has been reached, so that every further deletion is held."""
        return self.limit is not None and self._engaged

    def start(self, limit: DeletionLimit | None, parents: Iterable[Hashable]) -> None:
        """Set the limit, and forget parents that are gone. Call this each time the controller starts."""
        self.limit = limit
        present = set(parents)
        self._unsynced = present if self._unsynced is None else self._unsynced & present
        self._arrived &= present
        self.waiting = {parent: held for parent, held in self.waiting.items() if parent in present}
        self._release_if_idle()

    def admit(
        self, parent: Hashable, wanted: Mapping[str, str], now: float, later: Mapping[str, str] = _NONE
    ) -> bool:
        """Count one sync's deletions and return True, or hold all of them and return False.

        `wanted` maps the UID of each child to delete now to its name. `later` has the deletions that wait for
        their dependents. They are counted or held together with `wanted`, and an approval of them lasts until
        their turn.
        """
        requested = {**wanted, **later}
        if self.limit:
            self._expire(self.limit, now)
        if parent in self._trusted:
            approved = set(requested)
        else:
            known = self._approved.get(parent, set()) | self._approved_earlier | self._other_replicas.approved
            approved = known & requested.keys()
        self._approved_earlier -= approved
        self._drop(parent)
        if approved:
            self._approved[parent] = approved
        unapproved = requested.keys() - approved if wanted else set()
        if self.limit and unapproved and not self._count(self.limit, unapproved, now):
            self.waiting[parent] = requested
            self._engaged = True
            return False
        if self.limit and unapproved:
            self._storing[parent] = requested
        self._release_if_idle()
        return True

    def stands(self, parent: Hashable) -> bool:
        """Finish a parent's admission once the count has been stored. Returns False if it was revoked."""
        self._unstored.difference_update(self._storing.pop(parent, ()))
        return parent not in self.waiting

    def share_with(self, elsewhere: OtherReplicas) -> None:
        """Record what the other replicas have stored.

        If our admissions that are not stored yet no longer fit in the limit, or another replica has engaged
        the hold, those admissions are revoked and their deletions are held.
        """
        self._other_replicas = elsewhere
        if not elsewhere.engaged:
            self._handed_over.clear()
        if self.limit is None or not self._unstored:
            return
        if not elsewhere.engaged and len(self._recent) + elsewhere.recent <= self.limit.count:
            return
        for parent, requested in self._storing.items():
            if not self._unstored.isdisjoint(requested):
                self.waiting[parent] = requested
                self._engaged = True
        for uid in list(self._unstored):
            self.refund(uid)

    def take_over(self, parents: Iterable[Hashable]) -> None:
        """Record parents taken over from another replica during a hold. It lasts until they have synced."""
        self._arrived.update(parents)
        self._engaged = True
        self._release_if_idle()

    def hand_over(self, parent: Hashable) -> None:
        """Forget a parent that moves to another replica, but keep its held and approved UIDs to pass on."""
        self._approve_for_a_window(self._approved.get(parent, set()))
        self._handed_over.update(self.waiting.get(parent, ()))
        self.forget(parent)

    def held_uids(self) -> list[str]:
        """The UIDs that the next approval covers, including those of parents that have moved away."""
        return sorted(self._handed_over.union(*self.waiting.values()))[:MAX_STORED_UIDS]

    def confirm(self, uid: str) -> None:
        """Record that an admitted deletion has been made."""
        self._pending.discard(uid)

    def refund(self, uid: str) -> None:
        """Remove from the count an admitted deletion that was never sent."""
        self._pending.discard(uid)
        self._unstored.discard(uid)
        self._recent.pop(uid, None)

    def forget(self, parent: Hashable) -> None:
        """Record that a parent no longer wants any deletion. This may end the hold."""
        self._drop(parent)
        self._release_if_idle()

    def distrust(self, parent: Hashable) -> None:
        """Withdraw a parent's blanket approval, because its first sync failed or was put off.

        What the parent wants to delete later may not be what the user approved.
        """
        self._trusted.discard(parent)

    def approve(self, approval: str) -> list[Hashable]:
        """Approve the held deletions if the annotation has a new value. Returns the parents to sync."""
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
        """The state to store in the controller's status, to survive a restart. None without a limit."""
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
        """Add these deletions to the window, unless they do not fit or a hold is engaged."""
        elsewhere = self._other_replicas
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
        """End the hold once no parent has held deletions, and every parent that might have has synced."""
        if not self.waiting and not self._arrived and self._unsynced is not None and not self._unsynced:
            self._engaged = False
