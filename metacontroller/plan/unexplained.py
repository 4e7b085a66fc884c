"""Holds a reply that takes a parent's data away although nothing has happened to explain that.

A hook is a function of its request. If it returned a claim a minute ago, and now drops it when shown the
same things, then the hook has changed, and most likely by mistake. So whenever a reply leaves the parent its
data, we keep a `Baseline`: a digest of all that could explain a later deletion. That is the parent's content,
labels and annotations; which children it has; which Jobs and Pods have ended; and the version of each related
object. A time that the hook asked for explains a deletion too. Statuses do not, since they change all the
time, and a bad release of a hook would be let through by the first that did.

The guard applies when a reply takes away all of the parent's Secrets, or all of its children of one kind that
hold data. All deletions of that reply are then held. They stay held until the hook returns the children again
or someone approves, since what happens after a hook has dropped a child cannot be the reason why it did.

Without a baseline we go by the traces that changes leave in objects. A deletion leaves none.
"""

import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from metacontroller.model import jsontext, names
from metacontroller.model.objects import SECRETS, CachedObject, Resource, dig
from metacontroller.model.rules import ChildRule
from metacontroller.model.status import condition_of
from metacontroller.plan.core import data
from metacontroller.plan.core.baseline import UNKNOWN, Baseline, Circumstances, Standing
from metacontroller.plan.core.claims import was_applied
from metacontroller.plan.core.controller import ResolvedController
from metacontroller.plan.core.deletion import CheckedDeletion, Deletion
from metacontroller.plan.core.plan import NOTHING_TO_DO, Plan
from metacontroller.plan.core.snapshot import Phase, Snapshot

_JOB_ENDINGS = ("SuccessCriteriaMet", "Complete", "FailureTarget", "Failed")
_NOTHING_TO_GUARD = Plan(baseline=UNKNOWN)
_TRACE_SECONDS = 10 * 60
"""A change that is older than this has most likely been answered by an earlier reply."""


class Judgement(NamedTuple):
    """What becomes of a reply's deletions."""

    allowed: Sequence[CheckedDeletion]
    plan: Plan = NOTHING_TO_DO
    """The deletions that are held, and the parent's next baseline if that changes."""


def guards(controller: ResolvedController) -> bool:
    """Whether a controller has a kind of child whose unexplained deletion would be held."""
    return any(_is_guarded(resource, rule) for resource, rule in controller.resources.children.items())


def approval_digest(approval: str) -> int:
    """What a held parent remembers of the approval annotation, in order to notice a new value."""
    return zlib.crc32(approval.encode())


def is_approved(baseline: Baseline, approval: str) -> bool:
    """Whether the annotation has been given a new value since a parent's deletions were held."""
    is_new = approval != "" and approval_digest(approval) != baseline.digest
    return baseline.standing is Standing.HELD and is_new


def judge(
    snapshot: Snapshot,
    due: Sequence[CheckedDeletion],
    later: Sequence[CheckedDeletion],
    created: set[Resource],
) -> Judgement:
    """Judge the deletions that are due now, together with those that wait for their dependents.

    `created` has the kinds of which the reply adds a child.
    """
    rules = snapshot.controller.resources.children
    kinds = [resource for resource, rule in rules.items() if _is_guarded(resource, rule)]
    if not kinds:
        return Judgement(due)
    guarded = [_guarded_children(snapshot, resource) for resource in kinds]
    if snapshot.phase is Phase.FINALIZING or not (any(guarded) or created.intersection(kinds)):
        return Judgement(due, _NOTHING_TO_GUARD)
    dropped = {each.deletion.obj.uid for each in chain(due, later) if each.deletion.replacement is None}
    if snapshot.baseline.standing is Standing.HELD:
        # The same reply may have created a child under a new name, so that not all of the kind are dropped
        # now.
        lost = [obj for children in guarded for obj in children if obj.uid in dropped]
    else:
        lost = [
            obj for children in guarded if _are_all_dropped(snapshot, children, dropped) for obj in children
        ]
    if not lost:
        return Judgement(due, Plan(baseline=Baseline(Standing.WANTED, _circumstances(snapshot).packed())))
    if is_approved(snapshot.baseline, snapshot.approval):
        return Judgement([each._replace(approved=True) for each in due])
    if _is_explained(snapshot, lost):
        return Judgement(due)
    hold = Plan(
        held=[each.deletion for each in chain(due, later) if not _is_disposable(each.deletion)],
        baseline=Baseline(Standing.HELD, approval_digest(snapshot.approval)),
    )
    return Judgement([each for each in due if _is_disposable(each.deletion)], hold)


def _is_guarded(resource: Resource, rule: ChildRule) -> bool:
    is_precious = resource.group_kind == SECRETS.group_kind or data.may_hold_data(resource)
    return is_precious and not rule.retained and not rule.chooses_deletion


def _is_disposable(deletion: Deletion) -> bool:
    """Whether a rule has opted out, so that the deletion is made although the rest of the reply is held."""
    rule = deletion.rule
    assert rule
    return rule.chooses_deletion or (rule.ignore_deletion_limit and not _is_guarded(deletion.resource, rule))


def _guarded_children(snapshot: Snapshot, resource: Resource) -> list[CachedObject]:
    is_secret = resource.group_kind == SECRETS.group_kind
    living = (obj for obj in snapshot.children.get(resource, ()) if not obj.terminating)
    return [obj for obj in living if is_secret or data.holds_data(resource, obj)]


def _are_all_dropped(snapshot: Snapshot, children: Sequence[CachedObject], dropped: set[str]) -> bool:
    """A child that the hook has never returned is kept in any case, so it does not count as remaining."""
    if dropped.isdisjoint(obj.uid for obj in children):
        return False
    left = (obj for obj in children if obj.uid not in dropped)
    return not any(obj.uid in snapshot.decisions.returned or was_applied(snapshot.owner, obj) for obj in left)


def _is_explained(snapshot: Snapshot, lost: Sequence[CachedObject]) -> bool:
    baseline = snapshot.baseline
    match baseline.standing:
        case Standing.WANTED:
            return baseline.due <= snapshot.now or Circumstances.unpacked(baseline.digest).differ_from(
                _circumstances(snapshot)
            )
        case Standing.HELD:
            return False
        case Standing.UNKNOWN:
            return _has_unanswered_edit(snapshot) or _has_recent_change(snapshot, lost)
        case Standing.UNRECORDED:
            return _has_unanswered_edit(snapshot) or _may_have_had_a_reason(snapshot, lost)


def _may_have_had_a_reason(snapshot: Snapshot, lost: Sequence[CachedObject]) -> bool:
    """Whether the release before an upgrade may have seen a reason for a deletion that it left undone.

    We give the benefit of the doubt here, so that an upgrade holds back no deletion that has a reason.
    """
    if snapshot.related:
        # A related object that was deleted during the upgrade has left no trace.
        return True
    # A deletion that waits for a dependent or for deletionLimit can be pending for any length of time.
    children = chain.from_iterable(snapshot.children.values())
    may_wait = snapshot.controller.spec.deletion_limit or any(
        names.DEPENDS_ON in obj.our_annotations for obj in children
    )
    created = min(_seconds(dig(obj.decode(), "metadata", "creationTimestamp")) for obj in lost)
    # Times are in whole seconds, so an edit in the very second of the creation shows only in the generation.
    since = created - 1 if snapshot.parent.generation > 1 else created
    if may_wait and snapshot.parent.generation > 1:
        return True
    return any(
        at > (since if may_wait else max(since, snapshot.now - _TRACE_SECONDS))
        for at in _times_of_changes(snapshot)
    )


def _circumstances(snapshot: Snapshot) -> Circumstances:
    """All that can explain a deletion. Every process must arrive at the same digests."""
    parent = snapshot.parent
    own = {parent.uid, *(obj.uid for objects in snapshot.children.values() for obj in objects)}
    children = [
        (obj.uid, obj.terminating, _ending(resource, obj))
        for resource, objects in snapshot.children.items()
        for obj in objects
    ]
    # A controller object gets a new version with every heartbeat in its status.
    related = [
        (obj.uid, str(obj.generation) if resource.group == names.GROUP else obj.version)
        for resource, objects in snapshot.related.items()
        for obj in objects
        if obj.uid not in own
    ]
    content = _content(snapshot.owner.resource, parent), _ending(snapshot.owner.resource, parent)
    kinds = [
        sorted(resource.group_kind for resource in groups) for groups in (snapshot.children, snapshot.related)
    ]
    return Circumstances.of([parent.uid, content], kinds, [sorted(children), sorted(related)])


def _content(resource: Resource, parent: CachedObject) -> object:
    """What an edit of the parent changes, and a write of its status or of our own annotations does not."""
    if resource.group_kind == SECRETS.group_kind:
        # The digest is published, and must say nothing of a Secret's values.
        return parent.version
    annotations = [each for each in parent.annotations().items() if not each[0].startswith(names.PREFIX)]
    metadata = sorted(parent.labels.items()), sorted(annotations)
    if resource.has_status and parent.generation:
        return metadata, parent.generation
    fields = {field: value for field, value in parent.decode().items() if field not in ("metadata", "status")}
    return metadata, jsontext.canonical(fields)


def _ending(resource: Resource, obj: CachedObject) -> list[object]:
    """All that a Pod's or a Job's status says about its end. It is empty while it runs, and for other kinds.

    A Job's end takes several writes of its status, and a hook may be waiting for any of them.
    """
    if resource.group_kind == "Pod":
        phase = dig(obj.status(), "phase")
        return [phase] if phase in ("Succeeded", "Failed") else []
    if resource.group_kind != "Job.batch":
        return []
    status = obj.status()
    counts = [(field, count) for field in ("succeeded", "failed") if (count := dig(status, field))]
    return [
        *counts,
        *(type_ for type_ in _JOB_ENDINGS if dig(condition_of(status, type_), "status") == "True"),
    ]


def _has_unanswered_edit(snapshot: Snapshot) -> bool:
    """Whether the parent's status says that no reply has been applied for its present spec."""
    if not snapshot.controller.type.owns_status(snapshot.owner.resource):
        return False
    status = snapshot.parent.status()
    # With a Synced condition, the status's own observedGeneration lags for as long as anything is held.
    synced = condition_of(status, "Synced") if snapshot.controller.type.synced_condition else None
    is_answered = synced is not None and synced.get("reason") not in ("HookFailed", "Paused")
    observed = dig(synced if is_answered else status, "observedGeneration")
    return isinstance(observed, int) and observed < snapshot.parent.generation


def _has_recent_change(snapshot: Snapshot, lost: Sequence[CachedObject]) -> bool:
    """Whether something has changed since the last of our own writes that we can date."""
    created = (_seconds(dig(obj.decode(), "metadata", "creationTimestamp")) for obj in lost)
    ours = (at for at, manager, _ in _writes_to(snapshot.parent) if manager.startswith(names.COMPONENT))
    answered = max(snapshot.now - _TRACE_SECONDS, *created, *ours)
    return any(at > answered for at in _times_of_changes(snapshot))


def _times_of_changes(snapshot: Snapshot) -> Iterator[float]:
    """When the parent was edited, a related object was written, or a Job or a Pod ended, to the second."""
    for at, manager, subresource in _writes_to(snapshot.parent):
        if subresource != "status" and not manager.startswith(names.COMPONENT):
            yield at
    ended = (
        obj for resource, objects in snapshot.children.items() for obj in objects if _ending(resource, obj)
    )
    for obj in chain(ended, *snapshot.related.values()):
        yield from (at for at, _, _ in _writes_to(obj))


def _writes_to(obj: CachedObject) -> Iterator[tuple[float, str, str]]:
    """The time, the field manager and the subresource of each manager's last write to an object."""
    for entry in dig(obj.decode(), "metadata", "managedFields") or ():
        yield _seconds(entry.get("time")), entry.get("manager", ""), entry.get("subresource", "")


def _seconds(timestamp: str | None) -> float:
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else 0
