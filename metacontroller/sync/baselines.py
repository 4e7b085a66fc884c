"""Keeps the baseline of each parent of one controller, in memory and in the controller's status.

A baseline is a digest of a parent and its objects, taken at the last reply that did not drop the parent's
data. If a later reply drops the data although the digest is unchanged, nothing explains the deletion, and
plan/unexplained.py holds it.

Baselines are stored in the controller's status so that they survive a restart or a handover between replicas,
and so that `metacontroller plan` can read them. Storing them there needs no write to any parent or child.

`status.baselines.parents` has one space-separated word for each parent: `ID:DIGEST`. That is followed by
`:held` if its deletions are held, or by the time of the resync that the hook asked for, if any. The ID is the
parent's bucket followed by a hash of its name, so a replica can replace the words of its own buckets and keep
the others.
"""

import hashlib
import math
import re
from collections.abc import Collection, Iterable

from metacontroller.model.buckets import NONE, Buckets, bucket_of, format_buckets, parse_buckets
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig, format_key
from metacontroller.model.status import says_unexplained
from metacontroller.plan.core.baseline import UNKNOWN, UNRECORDED, Baseline, Standing
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.pending import Trigger
from metacontroller.plan.unexplained import is_approved

_WORD = re.compile(r"(?P<id>[0-9a-f]{10}):(?P<digest>[0-9a-f]{12})(?::(?P<held>held)|:(?P<due>[0-9]+))?")
_MAX_STORED_PER_BUCKET = 256
"""Allows 16,384 baselines in all, or up to 560 KiB. Further parents have no baseline after a restart."""
_STORED_PER_SECOND = 200
"""Spaces out the status writes as baselines grow in number, so that the cost is the same at any size."""


class Baselines:
    """The baselines of the parents that this process works on. They survive an edit of the controller."""

    def __init__(self, status: Object, approval: str) -> None:
        """`status` is the controller's status when this process first saw the controller."""
        self.approval = approval
        """The controller's approve-deletions annotation."""
        self.held: dict[ParentRef, list[str]] = {}
        """For each parent whose deletions are held, the names of those children."""
        self._known: dict[ParentRef, Baseline] = {}
        self._is_upgrade = "observedGeneration" in status and not says_unexplained(status)
        self._words: dict[int, list[str]] = {}
        """The entries of `_known` in their stored form, by bucket."""
        self._changed: set[int] = set()
        """The buckets with a baseline that is newer than `_words`."""
        self._storing: set[int] = set()
        """The buckets with a change in `_words` that no status write has carried yet."""
        self._refresh_at = math.inf
        self._refreshed_at = -math.inf
        self._last_merge: tuple[object, Object] | None = None

    def of(self, ref: ParentRef) -> Baseline:
        """A parent's baseline."""
        return self._known.get(ref, UNKNOWN)

    def load(self, parents: Iterable[ParentRef], status: Object) -> None:
        """Read the stored baselines of parents that this process takes on. Known baselines are kept."""
        stored = _stored_baselines(status)
        recorded = _stored_buckets(status)
        for ref in parents:
            if ref not in self._known:
                is_unrecorded = self._is_upgrade and bucket_of(ref.key) not in recorded
                baseline = stored.get(_id_of(ref), UNRECORDED if is_unrecorded else UNKNOWN)
                self._set(ref, baseline, [f"children of {ref}"])
                # The next status write replaces every stored word of this parent's bucket. Rebuild our words
                # first, or that write would erase the baseline.
                self._refresh_at = -math.inf

    def keep_only(self, parents: Collection[ParentRef]) -> None:
        """Forget every other parent, as when the controller starts again and selects fewer."""
        for ref in [ref for ref in self._known if ref not in parents]:
            self.forget(ref)

    def forget(self, ref: ParentRef) -> None:
        """Drop a parent that is gone, or that another replica has taken."""
        self._set(ref, UNKNOWN)

    def note_sync(self, ref: ParentRef, outcome: Outcome, began: float) -> None:
        """Record the baseline that a sync has decided on. `began` is the sync's start, as Unix time."""
        old = self.of(ref)
        new = outcome.plan.baseline
        resync = outcome.plan.resync
        delay = resync.after if resync and resync.reason is Trigger.RESYNC_AFTER else None
        if new is None and not delay:
            return
        # A requested resync that has fallen due explains deletions. Keep its time until a reply has set a new
        # baseline.
        pending = old.due if new is None or old.due > began else math.inf
        new = new or old
        if new.standing is Standing.WANTED:
            new = new._replace(due=min(pending, began + delay if delay else math.inf))
        self._set(ref, new, [str(deletion) for deletion in outcome.plan.held] or self.held.get(ref, []))

    def approve(self, approval: str) -> list[ParentRef]:
        """Record the approve-deletions annotation. If it has changed, return the parents to sync again."""
        if approval == self.approval:
            return []
        self.approval = approval
        parents = list(self.held)
        if approval:
            self.held = {}
        return parents

    def stored(self, status: Object, buckets: Buckets, now: float, *, at_once: bool = False) -> Object:
        """Build `status.baselines` from our baselines for `buckets`, and the stored ones for the rest."""
        if self._refresh_at <= now or (at_once and self._refresh_at < math.inf):
            self._refresh(now)
        inputs = status.get("baselines"), buckets
        if self._last_merge is None or self._last_merge[0] != inputs:
            others = [word for word in _stored_words(status) if _bucket_in(word) not in buckets]
            words = sorted([*others, *(word for bucket in buckets for word in self._words.get(bucket, ()))])
            merged = {
                "buckets": format_buckets(buckets | _stored_buckets(status)),
                "parents": " ".join(words),
            }
            self._last_merge = inputs, merged
        return self._last_merge[1]

    def unstored_buckets(self) -> set[int]:
        """The buckets that must not go to another replica yet, because it would find outdated baselines."""
        return self._changed | self._storing

    def note_write_attempt(self, *, can_store: bool) -> None:
        """Record that a status write has been tried. No handover waits for one that fails."""
        self._storing = set()
        if not can_store:
            self._changed = set()

    def _set(self, ref: ParentRef, new: Baseline, held: list[str] | None = None) -> None:
        old = self.of(ref)
        if new.standing is Standing.UNKNOWN:
            self._known.pop(ref, None)
        else:
            self._known[ref] = new
        if new.standing is Standing.HELD and not is_approved(new, self.approval):
            self.held[ref] = held or []
        else:
            self.held.pop(ref, None)
        # A hook that always asks for a resync moves the due time in every sync. That alone is not worth a
        # status write.
        if (old.standing, old.digest, old.due < math.inf) == (new.standing, new.digest, new.due < math.inf):
            return
        self._changed.add(bucket_of(ref.key))
        pause = 0 if Standing.HELD in (old.standing, new.standing) else len(self._known) / _STORED_PER_SECOND
        self._refresh_at = min(self._refresh_at, self._refreshed_at + pause)

    def _refresh(self, now: float) -> None:
        self._storing |= self._changed
        self._changed = set()
        self._words = {}
        self._last_merge = None
        self._refresh_at = math.inf
        self._refreshed_at = now
        for standing in (Standing.HELD, Standing.WANTED):
            for ref, baseline in self._known.items():
                if baseline.standing is standing:
                    words = self._words.setdefault(bucket_of(ref.key), [])
                    if len(words) < _MAX_STORED_PER_BUCKET:
                        words.append(_word(ref, baseline))

    @property
    def has_news(self) -> bool:
        """Whether a baseline has changed in a way that `stored` has not returned yet."""
        return self._refresh_at < math.inf


def stored_baseline(ref: ParentRef, status: Object) -> Baseline:
    """Read one parent's baseline from a controller's status."""
    return _stored_baselines(status).get(_id_of(ref), UNKNOWN)


def _stored_baselines(status: Object) -> dict[str, Baseline]:
    return dict(filter(None, map(_parse, _stored_words(status))))


def _id_of(ref: ParentRef) -> str:
    digest = hashlib.sha256(f"{ref.resource.group_kind}/{format_key(ref.key)}".encode()).hexdigest()
    return f"{bucket_of(ref.key):02x}{digest[:8]}"


def _bucket_in(word: str) -> int | None:
    return int(word[:2], 16) if _parse(word) else None


def _word(ref: ParentRef, baseline: Baseline) -> str:
    word = f"{_id_of(ref)}:{baseline.digest:012x}"
    if baseline.standing is Standing.HELD:
        return f"{word}:held"
    return f"{word}:{math.floor(baseline.due)}" if baseline.due < math.inf else word


def _parse(word: str) -> tuple[str, Baseline] | None:
    match = _WORD.fullmatch(word)
    if match is None:
        return None
    standing = Standing.HELD if match["held"] else Standing.WANTED
    return match["id"], Baseline(standing, int(match["digest"], 16), float(match["due"] or math.inf))


def _stored_words(status: Object) -> list[str]:
    return str(dig(status, "baselines", "parents") or "").split()


def _stored_buckets(status: Object) -> Buckets:
    try:
        return parse_buckets(dig(status, "baselines", "buckets") or "")
    except ValueError:
        return NONE
