"""The deletion limit of one controller, over all of its parents."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import takewhile

from metacontroller.model.specs import DeletionLimit
from metacontroller.model.status import Deletions


class DeletionLimiter:
    """Admitting a deletion counts it in the same step, so syncs that run at once cannot overrun the limit."""

    def __init__(self, stored: Deletions | None = None, *, engaged: bool = False, approval: str = "") -> None:
        self.limit: DeletionLimit | None = None
        self.waiting: dict[Hashable, Mapping[str, str]] = {}
        """For each parent, the names of its held children by UID."""
        self._engaged = engaged
        self._approval = stored.approval if stored else approval
        self._recent: dict[Hashable, float] = (
            dict.fromkeys(range(stored.recent), stored.latest) if stored else {}
        )
        self._approved: dict[Hashable, set[str]] = {}
        # What waited before a restart is known again only when every parent has been heard.
        self._unheard: set[Hashable] | None = None if engaged else set()
        self._trusted: set[Hashable] = set()

    @property
    def engaged(self) -> bool:
        return self.limit is not None and self._engaged

    def start(self, parents: Iterable[Hashable]) -> None:
        """Name the parents that there are, each time that the controller starts."""
        present = set(parents)
        self._unheard = present if self._unheard is None else self._unheard & present
        self.waiting = {parent: held for parent, held in self.waiting.items() if parent in present}
        self._release_if_idle()

    def admit(self, parent: Hashable, wanted: Mapping[str, str], now: float) -> bool:
        """Whether one sync may make all of these deletions. If not, it may make none."""
        approved = (
            set(wanted) if parent in self._trusted else self._approved.get(parent, set()) & wanted.keys()
        )
        self._drop(parent)
        if approved:
            self._approved[parent] = approved
        fresh = wanted.keys() - approved
        if self.limit and fresh and not self._count(self.limit, fresh, now):
            self.waiting[parent], self._engaged = wanted, True
            return False
        self._release_if_idle()
        return True

    def forget(self, parent: Hashable) -> None:
        self._drop(parent)
        self._release_if_idle()

    def distrust(self, parent: Hashable) -> None:
        """A sync failed or was put off, so what its parent wants later is not what was approved."""
        self._trusted.discard(parent)

    def approve(self, approval: str) -> list[Hashable]:
        """On a new value, let through what waits now. Returns the parents to sync."""
        if approval == self._approval or self._unheard is None:
            return []
        self._approval = approval
        if not approval:
            return []
        self._approved |= {parent: set(held) for parent, held in self.waiting.items()}
        self._trusted |= self._unheard
        parents = [*self.waiting, *self._unheard]
        self.waiting, self._unheard, self._engaged = {}, set(), False
        return parents

    def stored(self, now: float) -> Deletions | None:
        if self.limit is None:
            return None
        self._expire(self.limit, now)
        latest = int(max(self._recent.values(), default=0))
        return Deletions(recent=len(self._recent), latest=latest, approval=self._approval)

    def _count(self, limit: DeletionLimit, uids: set[str], now: float) -> bool:
        self._expire(limit, now)
        uncounted = [uid for uid in uids if uid not in self._recent]
        if self._engaged or len(self._recent) + len(uncounted) > limit.count:
            return False
        self._recent |= dict.fromkeys(uncounted, now)
        return True

    def _expire(self, limit: DeletionLimit, now: float) -> None:
        old = takewhile(lambda uid: now - self._recent[uid] >= limit.window_seconds, self._recent)
        for uid in list(old):
            del self._recent[uid]

    def _drop(self, parent: Hashable) -> None:
        self.waiting.pop(parent, None)
        self._approved.pop(parent, None)
        self._trusted.discard(parent)
        if self._unheard:
            self._unheard.discard(parent)

    def _release_if_idle(self) -> None:
        if not self.waiting and self._unheard is not None and not self._unheard:
            self._engaged = False
