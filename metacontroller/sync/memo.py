"""What is remembered of one parent between syncs.

Losing it, as in a restart, costs requests and repeats Events. For these fields it costs more:

- `escaped` is all that is left of a parent that overtook its finalizer.
- `orphaning` stands in for the orphan marker where we may not keep one.
- Without `learnt.hidden`, the finalize hook sees the retained children once more.
- Without `learnt.deferred`, the last children of an ordered teardown go with their parent, not before it.
- Without `learnt.in_sync`, a child that another controller may have made is kept, not deleted.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from metacontroller.model.objects import CachedObject
from metacontroller.plan.apply import child
from metacontroller.plan.apply.desired import NO_KNOWN_CHILDREN
from metacontroller.plan.findings import Followup
from metacontroller.plan.learnt import NOTHING_LEARNT, Learnt
from metacontroller.plan.loops import Streak
from metacontroller.plan.outcome import Outcome
from metacontroller.plan.ownership.owner import ChildSelector
from metacontroller.plan.parent import KnownStatus
from metacontroller.plan.related import Query
from metacontroller.plan.requeue import Timers
from metacontroller.plan.rollout.revisions import History

_NO_TIMERS = Timers()
_NOTHING_REPORTED: frozenset[int] = frozenset()
_REPORT_SECONDS = 30 * 60
"""Half of the time for which an API server keeps an Event by default."""
_FEW_CHILDREN = 10
"""So many are quickly read again, and remembering them for each of many parents at rest would add up."""


class LastNoOp(NamedTuple):
    """A sync that found nothing to do. Another with the same objects and replies need not be planned."""

    fingerprint: int
    followup: Followup


class CustomizeAnswer(NamedTuple):
    """The customize hook's rules, and the parent that they were for."""

    version: str
    content_hash: int
    expires: float
    queries: tuple[Query, ...]


@dataclass(slots=True)
class Memo:
    """One parent's memory. It is dropped when the parent is deleted or replaced."""

    uid: str

    # What saves work
    child_selector: tuple[str, ChildSelector] | None = None
    """With the parent's version that it was read from."""
    customize_answer: CustomizeAnswer | None = None
    history: History | None = None
    learnt: Learnt = NOTHING_LEARNT
    known_status: KnownStatus | None = None
    last_no_op: LastNoOp | None = None
    flush_requested: bool = False
    """Whether the next sync begins with `forget_answers`."""
    epoch: int = 0
    """Raised by a change that no object in the request shows, so that the next sync is planned in full."""

    # What has been seen or reported
    ignored_status: bool = False
    """A child's status has changed since the last sync began, and ignoreStatusChanges has hidden that."""
    waiting: int = 0
    """A hash of what the children were last said to wait for; 0 if none waits."""
    skipped: bool = False
    """Whether the last reply had skipChildren."""
    on_canary: bool = False
    """Which hooks the remembered answers are from."""
    orphaning: bool = False
    cleanup_finalizer_added: float = -math.inf
    """When this process saw the parent gain a finalizer for outside children or patches."""
    escaped: CachedObject | None = None
    """The parent, if it is gone and its outside children or patches are not. See `lifecycle.escaped`."""
    reported: frozenset[int] = _NOTHING_REPORTED
    """Hashes of the problems that have had their one Event."""
    reported_until: float = 0
    hook_events: int = 0
    """A hash of the hook's last list of Events."""

    # When to come back
    timers: Timers = _NO_TIMERS
    repeating: bool = False
    """Whether the last sync left work for another, which a timer will start shortly."""
    generation: int = 0
    streak: Streak | None = None

    def note_orphaning(self, parent: CachedObject) -> None:
        """Look at each version of the parent: the orphan finalizer comes and goes too quickly for a sync."""
        if parent.terminating and "orphan" in parent.finalizers and parent.uid == self.uid:
            self.orphaning = True

    def forget_answers(self) -> None:
        """Drop what the server has told us. It may store more now, as after a CRD's schema was corrected."""
        self.flush_requested = False
        self.learnt = self.learnt.without_answers()
        self.known_status = None
        self.last_no_op = None

    def expire_reports(self, now: float) -> None:
        """Let a problem that lasts, or comes back, have another Event before the server drops the first."""
        if self.reported and now < self.reported_until:
            return
        self.reported = _NOTHING_REPORTED
        self.reported_until = now + _REPORT_SECONDS

    def remember(self, outcome: Outcome, server_side: bool) -> None:
        """Keep what a sync has learnt of the children and the status."""
        self.known_status = outcome.known_status
        learnt = outcome.learnt
        if learnt is None:
            return
        in_sync = dict(learnt.in_sync)
        for result in outcome.results:
            if result.stored and result.write and result.write.fulfils:
                stored = result.stored
                in_sync[stored.uid] = child.in_sync_after(server_side, stored, result.write.fulfils)
        is_worth_keeping = len(learnt.children.by_digest) > _FEW_CHILDREN or not outcome.is_no_op
        children = learnt.children if is_worth_keeping else NO_KNOWN_CHILDREN
        self.learnt = learnt._replace(children=children, in_sync=in_sync).compact()
