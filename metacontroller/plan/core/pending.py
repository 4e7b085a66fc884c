"""The result of a sync in two values: why its parent is not done, and when to sync it again.

Any planner, and the executor, may add a `Pending` reason. Code that reads the reasons never lists those that
count against a parent. It lists those that it may ignore, so a new reason counts against the parent until
someone decides otherwise. All such lists are in this module.
"""

from enum import IntEnum, StrEnum, auto
from typing import NamedTuple


class Pending(IntEnum):
    """Why a parent does not match its hook's reply yet, or cannot be known to."""

    PAUSED = auto()
    """The parent's annotation asks us to leave it alone, so the hook was not called."""
    SKIPPED = auto()
    """The hook answered skipChildren."""
    DEPENDENCY = auto()
    """A child waits for another child."""
    APPROVAL = auto()
    """Deletions are held, by deletionLimit or because nothing explains them."""
    CONFLICT = auto()
    """An object changed during the sync, which must be repeated."""
    FAILURE = auto()
    PROGRESS = auto()
    """A child needs another sync, as in the middle of a recreation. A watch event or a poll will cause it."""
    NEXT_STEP = auto()
    """The next step needs another sync at once, because no watch event will cause one."""
    YIELDED = auto()
    """The sync has left writes undone, because its turn was over or the server asked for less."""
    OUTDATED = auto()
    """A child differs from the reply, and stays so because its rule has no update method."""
    UNWATCHED = auto()
    """A child is only created and not watched, so only a new plan can tell whether it still exists."""
    FINALIZATION = auto()
    """Only in a preview: the parent would be finalized, and its finalize hook was not called."""


Reasons = frozenset[Pending]
DONE: Reasons = frozenset()
IN_PROGRESS = frozenset({Pending.PROGRESS})
NEXT_STEP = frozenset({Pending.NEXT_STEP})

_PERMANENT = frozenset({Pending.OUTDATED, Pending.UNWATCHED})
"""The reasons that further syncs do not clear."""
_TRANSIENT = frozenset({Pending.PROGRESS, Pending.NEXT_STEP})
"""The reasons that further syncs clear without anyone's help."""


def is_synced(pending: Reasons) -> bool:
    """Whether the parent's Synced condition may be True."""
    return pending <= {Pending.UNWATCHED}


def is_applied(pending: Reasons) -> bool:
    """Whether every planned write has been made, so that we may release the parent."""
    return pending <= _PERMANENT | _TRANSIENT | {Pending.SKIPPED}


def is_repeatable(pending: Reasons) -> bool:
    """Whether a sync without writes would end the same again, given the same objects and the same reply."""
    return pending <= {Pending.SKIPPED, Pending.DEPENDENCY, Pending.PROGRESS, Pending.OUTDATED}


def adoption_is_done(pending: Reasons) -> bool:
    """Whether the parent has adopted everything that its hook wants it to."""
    return pending <= _PERMANENT | {Pending.APPROVAL}


def wants_no_deletion(pending: Reasons) -> bool:
    """Whether deletionLimit may forget what it holds, or has approved, for the parent."""
    return pending <= _PERMANENT | _TRANSIENT


def knows_its_deletions(pending: Reasons) -> bool:
    """Whether the sync got far enough to know which deletions the parent wants.

    If it did not, an approval that was given before this sync must not cover what the next sync deletes.
    """
    return pending <= _PERMANENT | _TRANSIENT | {Pending.DEPENDENCY, Pending.APPROVAL, Pending.CONFLICT}


class Trigger(StrEnum):
    """Why a parent is queued. The value appears in the log."""

    START = "start"
    PARENT_CREATED = "parent created"
    PARENT_CHANGED = "parent changed"
    PARENT_GONE = "parent gone"
    CHILD_CREATED = "child created"
    CHILD_CHANGED = "child changed"
    CHILD_DELETED = "child deleted"
    READINESS_CHANGED = "child readiness changed"
    ORPHAN_CHANGED = "orphan changed"
    OBSTACLE_CHANGED = "obstacle changed"
    RELATED_CHANGED = "related object changed"
    OTHER_PARENT_CHANGED = "status of a related parent changed"
    PATCHED_CHANGED = "patched object changed"
    NAMESPACE_CHANGED = "namespace changed"
    CREDENTIALS_CHANGED = "credentials changed"
    CONTROLLER_CHANGED = "another controller changed"
    WATCH_RECOVERED = "watch recovered"
    APPROVED = "deletions approved"
    RESYNC_AT = "resync-at"
    RESYNC = "resync"
    RESYNC_AFTER = "resyncAfterSeconds"
    POLL = "poll"
    CLEANUP = "cleanup"
    NEXT_STEP = "next step"
    NEXT_TURN = "next turn"
    RETRY = "retry"
    RETRY_AFTER = "Retry-After"
    CONFLICT = "conflict"
    PREVIEW = "plan"


class Resync(NamedTuple):
    """A request to sync a parent again after some seconds, even if no object changes."""

    after: float
    reason: Trigger


POLL = Resync(0.5, Trigger.POLL)
"""The resync for work that is in progress, when no watch event will tell us that it has finished."""
