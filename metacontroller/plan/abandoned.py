"""Children of kinds that have left the controller's rules.

The hook no longer sees them, so nothing says whether they are still wanted, and they are kept while their
parent lives. They still go with it. The garbage collector sees to that within the parent's namespace, and
`outside.plan_cleanup` elsewhere.
"""

from collections.abc import Iterable

from metacontroller.model import names
from metacontroller.model.errors import ApiError, SyncError
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.model.reports import Reason
from metacontroller.model.rules import ChildRule
from metacontroller.model.selectors import Selector
from metacontroller.plan.core.deletion import Cause, Deletion
from metacontroller.plan.core.inventory import ChildKind
from metacontroller.plan.core.owner import Owner
from metacontroller.plan.core.plan import NOTHING_TO_DO, Plan
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import FindResourceOf, ListObjects, NeedsServer
from metacontroller.plan.core.snapshot import Snapshot
from metacontroller.plan.order.waiting import listed


def among(owner: Owner, resource: Resource, objects: Iterable[CachedObject]) -> list[CachedObject]:
    """The objects of a former kind that are this parent's through this controller, in order of name."""
    if owner.sharing(resource):
        return []
    decorator = owner.child_selector.decorator
    selector = owner.child_selector.selector
    # A hook may copy a decorator's annotation from its parent, but only a composite adds the generated label.
    is_generated = bool(owner.child_selector.labels)
    return [
        obj
        for obj in sorted(objects, key=lambda obj: obj.key)
        if owner.holds(obj)
        and (is_generated or obj.our_annotations.get(names.DECORATOR) == decorator)
        and (selector is None or selector.matches(obj.labels) or not obj.controller_ref)
    ]


def _problem(resource: Resource, children: Iterable[CachedObject]) -> Problem:
    """The Warning that names a parent's children of one former kind."""
    named = listed([resource.describe(obj.key) for obj in children])
    message = (
        f"the controller no longer has a rule for {resource}, so these children are kept but not updated:"
        f" {named}; restore the rule, or delete them"
    )
    return Problem(Reason.CHILD_ABANDONED, message, failing=False)


def plan_warnings(snapshot: Snapshot) -> Plan:
    """A Warning for each former kind of which the parent still has children."""
    if not snapshot.abandoned:
        return NOTHING_TO_DO
    return Plan(problems=[_problem(resource, children) for resource, children in snapshot.abandoned.items()])


def outside_deletions(snapshot: Snapshot) -> NeedsServer[list[Deletion]]:
    """Ask the server for the outside children of former kinds that must go with a terminating parent."""
    controller = snapshot.controller
    recorded = controller.type.inventory.read(snapshot.parent).outside
    former = {str(resource): rule for resource, rule in controller.former.items()}
    kinds = {name: ChildKind(rule.api_version, rule.resource) for name, rule in former.items()}
    kinds |= {str(kind): kind for kind in recorded if str(kind) not in kinds}
    declared = {str(resource) for resource in controller.resources.children}
    label = Selector.of({names.PARENT_UID: snapshot.parent.uid})
    deletions = []
    for name, kind in kinds.items():
        if name in declared or (name in former and former[name].retained):
            continue
        resource = yield from FindResourceOf(kind).ask()
        if resource is None:
            continue
        rule = ChildRule.model_validate({"apiVersion": kind.api_version, "resource": kind.resource})
        found: list[CachedObject] = []
        try:
            for namespace in (controller.watched_namespaces if resource.namespaced else ()) or ("",):
                found += yield from ListObjects(resource, namespace, label).ask()
        except ApiError as error:
            # The controller's former kinds include those that this parent has never had.
            if error.denied and name not in map(str, recorded):
                continue
            raise SyncError(
                f"cannot look for the parent's {resource}, a kind that has left the controller: {error};"
                " grant list and delete on it, or delete them and remove the finalizer"
                f" {snapshot.owner.outside_finalizer}"
            ) from error
        deletions += [
            Deletion(resource, obj, rule, Cause.PARENT_DELETED, "its parent is being deleted")
            for obj in among(snapshot.owner, resource, found)
            if snapshot.owner.is_outside(obj.namespace)
        ]
    return deletions
