"""Children outside their parent's namespace, which the garbage collector cannot reach.

We delete them ourselves, so the parent gets a finalizer before the first of them exists. A deletion with
--cascade=orphan leaves no trace on the parent once the garbage collector is done, but it strips the owner
references of the parent's dependents. So one empty ControllerRevision, the orphan marker, is kept beside the
parent: if that has lost its reference, the children are to stay.

The finalizer is named after the controller but not its kind. Where a composite and a decorator share a name,
the first to finish says so in an annotation, and the second removes the finalizer.
"""

import hashlib
from collections.abc import Sequence

from metacontroller.model import names
from metacontroller.model.errors import InvalidSpec
from metacontroller.model.objects import REVISIONS, CachedObject, Key, Resource, dig, group_of, with_metadata
from metacontroller.model.reports import Reason
from metacontroller.plan import abandoned
from metacontroller.plan.core import claims, deletion
from metacontroller.plan.core.controller import ResolvedController
from metacontroller.plan.core.controller_types import read_controller
from metacontroller.plan.core.deletion import Cause, Deletion
from metacontroller.plan.core.inventory import ChildKind
from metacontroller.plan.core.owner import Owner
from metacontroller.plan.core.parent_edits import MetadataEdit
from metacontroller.plan.core.pending import Resync, Trigger
from metacontroller.plan.core.plan import OptionalCreate, Plan, Stage, Step, Stops, deletion_stages
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import CHECK_VIEW, NeedsServer
from metacontroller.plan.core.snapshot import Snapshot
from metacontroller.plan.core.writes import Write
from metacontroller.plan.order import teardown

WITHOUT_MARKER = (
    "may not keep ControllerRevisions, so if a parent is deleted with --cascade=orphan while we are down,"
    " its outside children are deleted all the same; grant list, create and delete on controllerrevisions"
)
_LOOK_AGAIN = Resync(2, Trigger.CLEANUP)
_REASON = "it has children elsewhere"


def marker_key(controller: ResolvedController, parent: CachedObject) -> Key:
    """The namespace and name of a parent's orphan marker."""
    digest = hashlib.sha256(f"{controller.label}/{parent.uid}".encode()).hexdigest()
    return parent.namespace, f"outside-{digest[:32]}"


def needs_cleanup(controller: ResolvedController, parent: CachedObject) -> bool:
    """Whether the parent is being deleted, and waits for us to deal with its outside children."""
    return parent.terminating and controller.type.outside_finalizer in parent.finalizers


def is_orphaning(parent: CachedObject, marker: CachedObject | None) -> bool:
    """Whether a terminating parent was deleted with --cascade=orphan."""
    if "orphan" in parent.finalizers:
        return True
    return marker is not None and not dig(marker.decode(), "metadata", "ownerReferences")


def shares_finalizer(resource: Resource, controller: CachedObject, parents: Resource) -> bool:
    """Whether a controller object may have outside children for parents of this resource."""
    try:
        spec = read_controller(resource, controller).spec
    except InvalidSpec:
        # It may have run before, and when unsure the finalizer stays.
        return True
    if controller.terminating and spec.finalizer_policy == "Release":
        return False
    kinds = {(group_of(rule.api_version), rule.resource) for rule in spec.parent_rules().values()}
    has_outside = any(rule.outside for rule in spec.child_rules().values())
    return has_outside and (parents.group, parents.plural) in kinds


def guard_stages(snapshot: Snapshot, writes: Sequence[Write], on_failure: Stops = Stops.SYNC) -> list[Stage]:
    """The stage that must precede these writes, so that each outside child is known to go with the parent.

    The first such child needs the finalizer and the orphan marker, and the first of each kind an entry in the
    inventory.
    """
    owner = snapshot.owner
    finalizer = owner.outside_finalizer
    has_finalizer = finalizer in snapshot.parent.finalizers
    written = {write.resource.group_kind for write in writes if write.needs_finalizer == finalizer}
    if not written and not has_finalizer:
        return []
    present = {
        resource.group_kind
        for resource, objects in snapshot.children.items()
        if any(owner.is_outside(obj.namespace) for obj in objects)
    }
    edit = _inventory_edit(snapshot, written | present, may_begin=bool(written))
    # The finalizer alone does not show that we have a marker: a controller of our name may have added it.
    if not written or (has_finalizer and (present or snapshot.parent.terminating)):
        return [Stage([edit], on_failure)] if edit else []
    key = marker_key(snapshot.controller, snapshot.parent)
    metadata = {"namespace": key[0], "name": key[1]}
    body = {"apiVersion": REVISIONS.api_version, "kind": REVISIONS.kind, "metadata": metadata}
    body = owner.linked({**body, "parentPatch": {}}, tracked=True)
    body = with_metadata(body, ownerReferences=[owner.reference()])
    marker = Write.create(REVISIONS, key, body, reason="to notice an orphaning deletion")
    steps: list[Step] = [
        OptionalCreate(marker, WITHOUT_MARKER),
        (edit or MetadataEdit(_REASON))._replace(add_finalizer=finalizer),
    ]
    return [Stage(steps, on_failure)]


def _inventory_edit(snapshot: Snapshot, in_use: set[str], *, may_begin: bool) -> MetadataEdit | None:
    """The edit that makes the inventory list the kinds in use, unless they are retained, and any former ones.

    A parent from before there were inventories gets one only with `may_begin`, so that an upgrade writes
    nothing.
    """
    rules = snapshot.controller.resources.children
    recorded = snapshot.controller.type.inventory.read_leniently(snapshot.parent).outside
    declared = {str(resource) for resource in rules}
    kinds = {kind for kind in recorded if str(kind) not in declared}
    for resource, rule in rules.items():
        if resource.group_kind in in_use and not rule.retained:
            kinds.add(ChildKind(rule.api_version, rule.resource))
    if kinds == set(recorded) or not (recorded or may_begin):
        return None
    return MetadataEdit(
        _REASON, annotate=snapshot.controller.type.inventory.setting(outside=tuple(sorted(kinds)))
    )


def plan_cleanup(snapshot: Snapshot) -> NeedsServer[Plan]:
    """Delete or release the outside children of a terminating parent, and let it go once none is left."""
    owner = snapshot.owner
    rules = snapshot.controller.resources.children
    children = [
        Deletion(resource, obj, rules[resource], Cause.PARENT_DELETED, "its parent is being deleted")
        for resource, objects in snapshot.children.items()
        for obj in objects
        if owner.is_outside(obj.namespace) and not owner.is_retained(rules[resource])
    ]
    unwatched = yield from abandoned.outside_deletions(snapshot)
    # A backup of an outside child has its tracking label too.
    children = [each for each in (*children, *unwatched) if not claims.is_copy(owner, each.obj)]
    if stale := (yield from CHECK_VIEW.ask()):
        return Plan(problems=[stale])
    if children and not snapshot.orphaning:
        if any(_awaits_another_finalize_hook(owner, each.resource) for each in children):
            return Plan()
        # Only their order among themselves counts: the others go after the parent.
        dependents = teardown.stored_dependents((each.resource, each.obj) for each in children)
        removal = teardown.in_reverse_order(children, dependents, snapshot)
        stages = deletion_stages(deletion.review(owner, removal.due).allowed, Stops.SYNC)
        # Their deletion events bring us back, unless their kind has left the controller.
        return Plan(stages, resync=_LOOK_AGAIN if unwatched else None) + removal.plan

    reason = "its parent was deleted with orphan propagation"
    steps: list[Step] = [claims.release(owner, each.resource, each.obj, reason) for each in children]
    if snapshot.orphaning and snapshot.orphan_marker:
        # The garbage collector will not take it, and after the next step no sync may follow.
        marker = Deletion(
            REVISIONS, snapshot.orphan_marker, None, Cause.BOOKKEEPING, "it has served its purpose"
        )
        steps += deletion.review(owner, [marker]).allowed
    annotation = names.outside_done(snapshot.controller.type.name)
    done = snapshot.parent.our_annotations.get(annotation)
    if snapshot.namesake is None or done == f"{snapshot.namesake}/{snapshot.parent.uid}":
        steps.append(
            MetadataEdit("no children are left elsewhere", remove_finalizers=(owner.outside_finalizer,))
        )
        return Plan([Stage(steps)])

    # If both write this at once, the one whose value is overwritten sees the other's in its next sync.
    ours = f"{snapshot.controller.type.SPEC.RESOURCE.kind}/{snapshot.parent.uid}"
    steps.append(
        MetadataEdit("no children of this controller are left elsewhere", annotations={annotation: ours})
    )
    message = (
        f"the finalizer {owner.outside_finalizer} stays until the {snapshot.namesake}"
        f" {snapshot.controller.type.name} has"
        " dealt with its outside children too; if that controller does not run, mend or delete it"
    )
    waiting = [Problem(Reason.FINALIZER_SHARED, message, failing=False)] if done == ours else []
    # No event tells us if that controller is deleted.
    return Plan([Stage(steps)], waiting, resync=_LOOK_AGAIN)


def _awaits_another_finalize_hook(owner: Owner, resource: Resource) -> bool:
    """Children of a shared kind may be another controller's, whose finalize hook still needs them."""
    finalizers = (names.finalizer("CompositeController", each) for each in owner.sharing(resource))
    return any(each in owner.parent.finalizers for each in finalizers)
