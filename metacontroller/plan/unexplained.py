"""Holds the deletion of a parent's data if nothing has changed that would explain it.

A hook is a function of its request. If it returned a PersistentVolumeClaim a minute ago, and now drops it for
the same input, then the hook itself has changed, most likely by mistake. So after every reply that keeps the
parent's data, we store a `Baseline`: a digest of everything that could explain a later deletion. It covers
the parent's content, labels and annotations, which children exist, which Jobs and Pods have ended, and the
version of each related object. A deletion is also explained once a resync that the hook asked for is due.
Other status changes explain nothing: they happen all the time, so the first one would let a bad release of
the hook through.

The guard applies when a reply drops all of the parent's Secrets, or all of its children of one kind that
holds data. All deletions of that reply are then held, unless their rule has opted out. They stay held until
the hook returns the children again or someone approves, because a change that comes after the hook dropped a
child cannot be the reason why it did.

For a parent without a baseline, we look for evidence of recent changes in the objects themselves, such as the
times in managedFields. A deleted object leaves no such evidence.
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
_RECENT_SECONDS = 10 * 60
"""The maximum age of a change that counts as recent. An earlier reply has most likely seen an older one."""


class Judgement(NamedTuple):
    """The decision on a reply's deletions: which are allowed, and which are held."""

    allowed: Sequence[CheckedDeletion]
    plan: Plan = NOTHING_TO_DO
    """The deletions that are held, and the parent's next baseline if that changes."""


def guards(controller: ResolvedController) -> bool:
    """Whether a controller has a kind of child whose unexplained deletion would be held."""
    return any(_is_guarded(resource, rule) for resource, rule in controller.resources.children.items())


def approval_digest(approval: str) -> int:
    """Hash the approval annotation. A held parent's baseline stores this in order to detect a new value."""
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
    dropped = {
        checked.deletion.obj.uid for checked in chain(due, later) if checked.deletion.replacement is None
    }
    if snapshot.baseline.standing is Standing.HELD:
        # The reply that was held may also have created a child under a new name, so that the hook no longer
        # drops every child of the kind. To keep the hold, any dropped child counts now.
        lost = [obj for children in guarded for obj in children if obj.uid in dropped]
    else:
        lost = [
            obj for children in guarded if _are_all_dropped(snapshot, children, dropped) for obj in children
        ]
    if not lost:
        return Judgement(due, Plan(baseline=Baseline(Standing.WANTED, _circumstances(snapshot).packed())))
    if is_approved(snapshot.baseline, snapshot.approval):
        return Judgement([checked._replace(approved=True) for checked in due])
    if _is_explained(snapshot, lost):
        return Judgement(due)
    hold = Plan(
        held=[checked.deletion for checked in chain(due, later) if not _is_disposable(checked.deletion)],
        baseline=Baseline(Standing.HELD, approval_digest(snapshot.approval)),
    )
    return Judgement([checked for checked in due if _is_disposable(checked.deletion)], hold)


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
    """Whether the reply drops at least one of these children, and keeps none that the hook has returned.

    `dropped` holds UIDs. A child that the hook has never returned is kept whatever the reply says, so it does
    not count as one that remains.
    """
    if dropped.isdisjoint(obj.uid for obj in children):
        return False
    remaining = (obj for obj in children if obj.uid not in dropped)
    return not any(
        obj.uid in snapshot.decisions.returned or was_applied(snapshot.owner, obj) for obj in remaining
    )


def _is_explained(snapshot: Snapshot, lost: Sequence[CachedObject]) -> bool:
    """Whether something has happened that explains why the hook dropped the `lost` children."""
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
        # A related object may have been deleted during the upgrade, which leaves no evidence.
        return True
    # A deletion that waits for a dependent or for deletionLimit can be pending for any length of time.
    children = chain.from_iterable(snapshot.children.values())
    may_wait = snapshot.controller.spec.deletion_limit or any(
        names.DEPENDS_ON in obj.our_annotations for obj in children
    )
    created = min(_seconds(dig(obj.decode(), "metadata", "creationTimestamp")) for obj in lost)
    # Timestamps have whole seconds, so an edit in the same second as the child's creation does not look later
    # than it. If the generation shows that the parent was edited, count that second too.
    since = created - 1 if snapshot.parent.generation > 1 else created
    if may_wait and snapshot.parent.generation > 1:
        return True
    return any(
        changed_at > (since if may_wait else max(since, snapshot.now - _RECENT_SECONDS))
        for changed_at in _times_of_changes(snapshot)
    )


def _circumstances(snapshot: Snapshot) -> Circumstances:
    """Digest everything that can explain a deletion. Every process must compute the same digests."""
    parent = snapshot.parent
    own = {parent.uid, *(obj.uid for objects in snapshot.children.values() for obj in objects)}
    children = [
        (obj.uid, obj.terminating, _ending(resource, obj))
        for resource, objects in snapshot.children.items()
        for obj in objects
    ]
    # A controller object gets a new resourceVersion with every heartbeat in its status, which would explain
    # any deletion. Use its generation instead.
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
    """The part of the parent that an edit changes, without its status and our own annotations."""
    if resource.group_kind == SECRETS.group_kind:
        # The digest is stored in the controller's status, so it must not reveal a Secret's values.
        return parent.version
    annotations = [item for item in parent.annotations().items() if not item[0].startswith(names.PREFIX)]
    metadata = sorted(parent.labels.items()), sorted(annotations)
    if resource.has_status and parent.generation:
        return metadata, parent.generation
    fields = {field: value for field, value in parent.decode().items() if field not in ("metadata", "status")}
    return metadata, jsontext.canonical(fields)


def _ending(resource: Resource, obj: CachedObject) -> list[object]:
    """The parts of a Pod's or a Job's status that say that it has ended. Empty for other kinds.

    A Job's status is written several times as it ends, and a hook may be waiting for any of those writes. So
    the result includes its counts of finished Pods and each of its final conditions.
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
    """Whether the parent's status shows that no reply has been applied for its current spec."""
    if not snapshot.controller.type.owns_status(snapshot.owner.resource):
        return False
    status = snapshot.parent.status()
    # With a Synced condition, status.observedGeneration lags for as long as anything is held. Use the
    # condition's observedGeneration instead, unless its reason says that there was no reply.
    synced = condition_of(status, "Synced") if snapshot.controller.type.synced_condition else None
    is_answered = synced is not None and synced.get("reason") not in ("HookFailed", "Paused")
    observed = dig(synced if is_answered else status, "observedGeneration")
    return isinstance(observed, int) and observed < snapshot.parent.generation


def _has_recent_change(snapshot: Snapshot, lost: Sequence[CachedObject]) -> bool:
    """Whether something has changed recently, and after the last of our own writes whose time we know."""
    created = (_seconds(dig(obj.decode(), "metadata", "creationTimestamp")) for obj in lost)
    ours = (
        written_at
        for written_at, manager, _ in _writes_to(snapshot.parent)
        if manager.startswith(names.COMPONENT)
    )
    answered = max(snapshot.now - _RECENT_SECONDS, *created, *ours)
    return any(changed_at > answered for changed_at in _times_of_changes(snapshot))


def _times_of_changes(snapshot: Snapshot) -> Iterator[float]:
    """Yield the times at which the parent was edited, a related object was written, or a Job or Pod ended."""
    for written_at, manager, subresource in _writes_to(snapshot.parent):
        if subresource != "status" and not manager.startswith(names.COMPONENT):
            yield written_at
    ended = (
        obj for resource, objects in snapshot.children.items() for obj in objects if _ending(resource, obj)
    )
    for obj in chain(ended, *snapshot.related.values()):
        yield from (written_at for written_at, _, _ in _writes_to(obj))


def _writes_to(obj: CachedObject) -> Iterator[tuple[float, str, str]]:
    """The time, the field manager and the subresource of each manager's last write to an object."""
    for entry in dig(obj.decode(), "metadata", "managedFields") or ():
        yield _seconds(entry.get("time")), entry.get("manager", ""), entry.get("subresource", "")


def _seconds(timestamp: str | None) -> float:
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else 0
