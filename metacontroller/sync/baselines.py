"""Keeps the baseline of each parent of one controller, in memory and in the controller's status.

The status has them so that a restart, a handover between replicas and `plan` all know whether a parent has
changed since the hook last wanted its data. Storing them there costs no write to any parent or child.

`status.baselines.parents` has one word for each parent: `ID:DIGEST`, then `:held` or the time that the hook
asked for, if either applies. The ID is a hash of the parent's name, which also tells its bucket.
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
_MAX_STORED_IN_A_BUCKET = 256
"""That makes 16,384 in all, or up to 560 KiB. A parent beyond that has no baseline after a restart."""
_STORED_A_SECOND = 200
"""The more baselines there are, the less often they are stored, so that this costs the same at any size."""


class Baselines:
    """The baselines of the parents that this process works on. It outlasts an edit of the controller."""

    def __init__(self, status: Object, approval: str) -> None:
        """`status` is the controller's, as this process first found it."""
        self.approval = approval
        """The controller's approve-deletions annotation."""
        self.held: dict[ParentRef, list[str]] = {}
        """For each parent whose deletions are held, the names of those children."""
        self._known: dict[ParentRef, Baseline] = {}
        self._is_upgrade = "observedGeneration" in status and not says_unexplained(status)
        self._words: dict[int, list[str]] = {}
        """What is to be stored of `_known`, by bucket."""
        self._refresh_at = math.inf
        self._refreshed_at = -math.inf
        self._last_merge: tuple[object, Object] | None = None

    def of(self, ref: ParentRef) -> Baseline:
        """A parent's baseline."""
        return self._known.get(ref, UNKNOWN)

    def load(self, parents: Iterable[ParentRef], status: Object) -> None:
        """Read the baselines of parents that this process begins to work on, unless it has them."""
        stored = _stored_baselines(status)
        recorded = _stored_buckets(status)
        for ref in parents:
            if ref not in self._known:
                is_unrecorded = self._is_upgrade and bucket_of(ref.key) not in recorded
                baseline = stored.get(_id_of(ref), UNRECORDED if is_unrecorded else UNKNOWN)
                self._set(ref, baseline, [f"children of {ref}"])
                # The next status replaces all that is stored for the parent's bucket.
                self._refresh_at = -math.inf

    def keep_only(self, parents: Collection[ParentRef]) -> None:
        """Forget every other parent, as when the controller starts again and selects fewer."""
        for ref in [ref for ref in self._known if ref not in parents]:
            self.forget(ref)

    def forget(self, ref: ParentRef) -> None:
        """Drop a parent that is gone, or that another replica has taken."""
        self._set(ref, UNKNOWN)

    def note_sync(self, ref: ParentRef, outcome: Outcome, began: float) -> None:
        """Record what a sync has decided. It began at `began`, in seconds since 1970."""
        old = self.of(ref)
        new = outcome.plan.baseline
        resync = outcome.plan.resync
        delay = resync.after if resync and resync.reason is Trigger.RESYNC_AFTER else None
        if new is None and not delay:
            return
        # A time that has come explains deletions until a reply has left the parent its data again.
        pending = old.due if new is None or old.due > began else math.inf
        new = new or old
        if new.standing is Standing.WANTED:
            new = new._replace(due=min(pending, began + delay if delay else math.inf))
        self._set(ref, new, [str(deletion) for deletion in outcome.plan.held] or self.held.get(ref, []))

    def approve(self, approval: str) -> list[ParentRef]:
        """Record the annotation's value. If it is new, returns the parents that must be synced again."""
        if approval == self.approval:
            return []
        self.approval = approval
        parents = list(self.held)
        if approval:
            self.held = {}
        return parents

    def stored(self, status: Object, buckets: Buckets, now: float, *, at_once: bool = False) -> Object:
        """The value of `status.baselines`, with ours for these buckets and the stored ones for the others."""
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
        # A hook that always asks for another sync moves the time in each, which alone is not worth a write.
        if (old.standing, old.digest, old.due < math.inf) == (new.standing, new.digest, new.due < math.inf):
            return
        pause = 0 if Standing.HELD in (old.standing, new.standing) else len(self._known) / _STORED_A_SECOND
        self._refresh_at = min(self._refresh_at, self._refreshed_at + pause)

    def _refresh(self, now: float) -> None:
        self._words = {}
        self._last_merge = None
        self._refresh_at = math.inf
        self._refreshed_at = now
        for standing in (Standing.HELD, Standing.WANTED):
            for ref, baseline in self._known.items():
                if baseline.standing is standing:
                    words = self._words.setdefault(bucket_of(ref.key), [])
                    if len(words) < _MAX_STORED_IN_A_BUCKET:
                        words.append(_word(ref, baseline))

    @property
    def has_news(self) -> bool:
        """Whether a baseline has changed since the last call of `stored` that took the changes in."""
        return self._refresh_at < math.inf


def stored_baseline(ref: ParentRef, status: Object) -> Baseline:
    """One parent's baseline, as a controller's status has it."""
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
    found = _WORD.fullmatch(word)
    if found is None:
        return None
    standing = Standing.HELD if found["held"] else Standing.WANTED
    return found["id"], Baseline(standing, int(found["digest"], 16), float(found["due"] or math.inf))


def _stored_words(status: Object) -> list[str]:
    return str(dig(status, "baselines", "parents") or "").split()


def _stored_buckets(status: Object) -> Buckets:
    try:
        return parse_buckets(dig(status, "baselines", "buckets") or "")
    except ValueError:
        return NONE
