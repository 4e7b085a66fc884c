"""What is remembered of one parent between syncs. Losing any of it costs requests, never correctness."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from metacontroller.model.objects import CachedObject
from metacontroller.plan.apply.comparison import InSync
from metacontroller.plan.loops import Streak
from metacontroller.plan.ownership.owner import ChildSelector
from metacontroller.plan.related import Query
from metacontroller.plan.rollout.revisions import Revision


class LastNoOp(NamedTuple):
    """The inputs and replies of a sync that found nothing to do."""

    fingerprint: int
    resync_after: float | None


class Customized(NamedTuple):
    version: str
    content_hash: int
    expires: float
    queries: tuple[Query, ...]


class History(NamedTuple):
    fingerprint: int
    revisions: list[Revision]
    parents: dict[str, CachedObject]
    """The parent as it was at each revision but the latest, by the revision's name."""


@dataclass(slots=True)
class ParentState:
    uid: str
    # What saves work
    child_selector: tuple[str, ChildSelector] | None = None
    """With the parent's version that it was read from."""
    customized: Customized | None = None
    history: History | None = None
    rests: dict[str, InSync] = field(default_factory=dict)
    """By the child's UID."""
    status: tuple[int, int] | None = None
    """Digests of the status that we last sent, and of what the server made of it."""
    idle: LastNoOp | None = None
    epoch: int = 0
    """Raised by a change that no object in the request shows, so that the next sync is not taken for idle."""
    # What has been said or seen
    said: frozenset[int] = frozenset()
    hook_events: int = 0
    dismissed: frozenset[str] = frozenset()
    """The retained children that a finalize reply has left out."""
    orphaning: bool = False
    # When to come back
    failures: int = 0
    repeats: int = 0
    resync_at: float = math.inf
    extra_at: float = math.inf
    generation: int = 0
    streak: Streak | None = None
