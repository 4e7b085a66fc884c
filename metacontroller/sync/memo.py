"""Caches the results of one parent's earlier syncs. Losing them costs only requests and CPU."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from metacontroller.model.objects import CachedObject, content_hash
from metacontroller.plan.core.child_cache import EMPTY_CACHE
from metacontroller.plan.core.desired import NO_KNOWN_CHILDREN
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.owner import ChildSelector, Owner
from metacontroller.plan.core.parent_edits import KnownStatus
from metacontroller.plan.core.plan import Plan
from metacontroller.plan.core.revisions import History
from metacontroller.plan.related import Query
from metacontroller.plan.update import child

_FEW_CHILDREN = 10
"""An idle parent with at most this many children does not keep them decoded.

Decoding so few again is quick, and keeping them for many idle parents would use much memory.
"""
_CUSTOMIZE_SECONDS = 20 * 60


class _NoOp(msgspec.Struct, frozen=True):
    """A sync that found nothing to do. Another with the same objects and replies need not be planned."""

    fingerprint: tuple[int, int, str]
    plan: Plan


class _CustomizeAnswer(NamedTuple):
    """The customize hook's rules, and the version of the parent that they were for."""

    version: str
    content_hash: int
    expires: float
    queries: tuple[Query, ...]


class Memo:
    """The results of one parent's earlier syncs that a later one may use again."""

    __slots__ = (
        "_customize",
        "_flush_requested",
        "_no_op",
        "_selector",
        "cache",
        "epoch",
        "history",
        "known_status",
    )

    def __init__(self, known_status: KnownStatus | None = None) -> None:
        self.cache = EMPTY_CACHE
        self.known_status = known_status
        self.history: History | None = None
        self.epoch = 0
        """Counts the changes that do not show in the hook's request. Each forces a sync to plan in full."""
        self._selector: tuple[str, ChildSelector] | None = None
        self._customize: _CustomizeAnswer | None = None
        self._no_op: _NoOp | None = None
        self._flush_requested = False

    def child_selector(
        self, parent: CachedObject, read: Callable[[CachedObject], ChildSelector]
    ) -> tuple[ChildSelector, bool]:
        """Return the parent's child selector, and whether it has changed since the previous call."""
        version, known = self._selector or (None, None)
        if known is not None and version == parent.content_version:
            return known, False
        selector = read(parent)
        if selector == known:
            # The orphan index already holds the known selector. Reuse it, to avoid keeping a second copy for
            # every parent.
            selector = known
        self._selector = parent.content_version, selector
        return selector, selector is not known

    def read_history(
        self, owner: Owner, revisions: Sequence[CachedObject], field_paths: Sequence[str]
    ) -> History:
        """The parent's revisions, which are decoded again only if they or the parent have changed."""
        if self.history is None or not self.history.describes(owner, revisions):
            self.history = History.of(owner, revisions, field_paths)
        return self.history

    def related_queries(self, parent: CachedObject, now: float) -> tuple[Query, ...] | None:
        """The customize hook's last rules, or None if they have expired or the parent has been edited."""
        known = self._customize
        if known is None or now >= known.expires:
            return None
        if known.version != parent.content_version:
            if known.content_hash != _content_of(parent):
                return None
            self._customize = known._replace(version=parent.content_version)
        return known.queries

    def keep_related_queries(self, parent: CachedObject, queries: tuple[Query, ...], now: float) -> None:
        """Remember what the customize hook has answered for this version of the parent."""
        self._customize = _CustomizeAnswer(
            parent.content_version, _content_of(parent), now + _CUSTOMIZE_SECONDS, queries
        )

    def forget_related_queries(self) -> None:
        """Make the next sync call the customize hook."""
        self._customize = None

    def repeated_plan(self, fingerprint: tuple[int, int], parent: CachedObject) -> Plan | None:
        """The plan of the last sync, if that left nothing to do for the same epoch, objects and replies."""
        is_same = self._no_op and self._no_op.fingerprint == (*fingerprint, parent.content_version)
        return self._no_op.plan if self._no_op and is_same else None

    def keep_if_settled(self, fingerprint: tuple[int, int], parent: CachedObject | None, plan: Plan) -> None:
        """Remember a sync that leaves nothing to do for `parent`, so that its repeat can skip planning."""
        self._no_op = _NoOp((*fingerprint, parent.content_version), plan.repeated()) if parent else None

    def plan_again(self) -> None:
        """Make the next sync plan in full, even if the hook's request and reply are the same."""
        self.epoch += 1

    def request_flush(self) -> None:
        """Make the next sync ask the customize hook and the API server again.

        A running sync is not interrupted.
        """
        self._flush_requested = True
        self._customize = None

    def flush(self, *, is_due: bool) -> None:
        """Drop the cached answers of the API server, if a flush is due or was requested.

        Those answers can go out of date. For example, once a CRD's schema is fixed, the server stores a field
        that it used to prune.
        """
        if is_due or self._flush_requested:
            self._flush_requested = False
            self.cache = self.cache.without_answers()
            self.known_status = None
            self._no_op = None

    def keep(self, outcome: Outcome, *, server_side: bool) -> None:
        """Remember what a sync has learned of the children and of the parent's status."""
        self.known_status = outcome.known_status
        cache = outcome.plan.cache
        if cache is None or outcome.plan.decisions is None:
            return
        in_sync = dict(cache.in_sync)
        for result in outcome.results:
            if result.stored and result.write and result.write.fulfils:
                in_sync[result.stored.uid] = child.in_sync_after(
                    server_side, result.stored, result.write.fulfils
                )
        is_worth_keeping = len(cache.children.by_digest) > _FEW_CHILDREN or self._no_op is None
        children = cache.children if is_worth_keeping else NO_KNOWN_CHILDREN
        self.cache = cache._replace(children=children, in_sync=in_sync).compact()


def _content_of(parent: CachedObject) -> int:
    return hash((content_hash(parent), parent.generation))
