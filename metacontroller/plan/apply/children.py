"""Plans each child of a reply: create it, adopt it, update it, replace it, or leave it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import msgspec

from metacontroller.model import names
from metacontroller.model.errors import ApiError, Conflict
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.model.rules import ChildRule
from metacontroller.plan.apply import child, dry_run
from metacontroller.plan.apply.comparison import InSync
from metacontroller.plan.apply.desired import Desired, Identity
from metacontroller.plan.apply.returned import Returned
from metacontroller.plan.order import annotation
from metacontroller.plan.order.waiting import Waiting
from metacontroller.plan.ownership import adoption, claims
from metacontroller.plan.ownership.claims import Ownership
from metacontroller.plan.ownership.deletion import Cause, Deletion
from metacontroller.plan.problems import Problem
from metacontroller.plan.questions import (
    CHECKPOINT,
    FindCached,
    Independent,
    NeedsServer,
    ReadBody,
    in_steps,
)
from metacontroller.plan.rollout import keep_pods
from metacontroller.plan.snapshot import Snapshot
from metacontroller.plan.writes import Write


class ChildPlan(msgspec.Struct, frozen=True):
    """What this sync does about one returned child."""

    desired: Desired
    writes: Sequence[Write] = ()
    """Each is to another object: the child, or the Pods of a StatefulSet."""
    deletion: Deletion | None = None
    """The first half of a recreation."""
    problem: Problem | None = None
    in_sync: InSync | None = None
    """What to remember of a child that needs nothing."""
    unfinished: bool = False
    """Whether it needs another sync to become as desired."""
    polling: bool = False
    """Whether no watch will tell when to go on."""
    conflict: str | None = None
    unwatched: bool = False
    """Whether no watch would tell us of its deletion."""
    misplaced: bool = False
    """Whether it was returned with a namespace that is not allowed."""
    waiting: Waiting | None = None
    """What it waits for before it is written."""

    @property
    def is_idle(self) -> bool:
        """Whether the child is in sync, and there is nothing to write or to say about it."""
        return self.in_sync is not None and not self.writes and self.waiting is None

    @property
    def is_at_rest(self) -> bool:
        """Whether the child is as desired, as far as its update method goes."""
        return not (self.writes or self.unfinished or (self.problem and self.problem.failing))


class ChildPlanner:
    """Compares returned children with the observed ones. It changes nothing, not even itself."""

    def __init__(self, seen: Snapshot, known: Mapping[str, InSync]) -> None:
        self.seen = seen
        self.observed: dict[Identity, tuple[Resource, CachedObject]] = {
            (resource.group_kind, obj.key): (resource, obj)
            for resource, objects in seen.children.items()
            for obj in objects
        }
        self._owner = seen.owner
        self._known = known

    def live(self, each: Desired) -> CachedObject | None:
        """The observed child that a returned one stands for."""
        found = self.observed.get(each.identity)
        return found[1] if found else None

    def plan_all(self, children: Iterable[Desired]) -> NeedsServer[list[ChildPlan]]:
        """A plan for each of these children."""
        wanted = list(children)
        recalled: list[ChildPlan | None] = []
        for some in in_steps(wanted):
            yield CHECKPOINT
            recalled += map(self._recall, some)
        undecided = (each for each, plan in zip(wanted, recalled, strict=True) if plan is None)
        decided: list[ChildPlan] = yield Independent(map(self.plan, undecided))
        in_order = iter(decided)
        return [plan or next(in_order) for plan in recalled]

    def plan(self, each: Desired, *, refused: bool = False) -> NeedsServer[ChildPlan]:
        """The plan for one child. `refused` asks for a second look, after the server refused the first."""
        try:
            plan = yield from self._plan(each, refused)
        except Conflict as conflict:
            return ChildPlan(each, unfinished=True, conflict=str(conflict))
        except ApiError as error:
            return ChildPlan(each, problem=Problem.refusal(f"plan {each}", error))
        if plan.writes and plan.desired.rule and self._owner.is_outside(each.key[0]):
            finalizer = self._owner.outside_finalizer
            writes = [replace(write, needs_finalizer=finalizer) for write in plan.writes]
            return msgspec.structs.replace(plan, writes=writes)
        return plan

    def knowledge(self, plans: Iterable[ChildPlan]) -> dict[str, InSync]:
        """What is known of the children that still exist, by UID, after these plans."""
        known = {obj.uid: found for _, obj in self.observed.values() if (found := self._known.get(obj.uid))}
        for plan in plans:
            if plan.in_sync:
                _, obj = self.observed[plan.desired.identity]
                known[obj.uid] = plan.in_sync
        return known

    def _recall(self, each: Desired) -> ChildPlan | None:
        """What `plan` would come to, for a child of which neither side has changed since it was in sync.

        It only saves time. A test holds it to `plan`.
        """
        found = self.observed.get(each.identity)
        if found is None or self._owner.is_outside(each.key[0]):
            return None
        _, obj = found
        if obj.terminating or names.KEEPING_PODS in obj.our_annotations:
            return None
        known = self._still_in_sync(each, obj)
        return ChildPlan(each, in_sync=known) if known and annotation.is_current(obj, each) else None

    def _still_in_sync(self, each: Desired, obj: CachedObject) -> InSync | None:
        known = self._known.get(obj.uid)
        return (
            known if known and known.desired == each.digest and known.version == obj.content_version else None
        )

    def _plan(self, each: Desired, refused: bool) -> NeedsServer[ChildPlan]:
        rule = each.rule
        namespace = each.key[0]
        if rule is None or (not namespace and self._owner.is_outside(namespace) and not rule.outside):
            return (yield from self._plan_unmanaged(each))
        if not self._owner.permits(rule, namespace):
            return _misplaced(each)
        if each.identity in self.observed:
            return (yield from self._plan_existing(each, rule, refused))
        return (yield from self._plan_missing(each, rule))

    def _plan_existing(self, each: Desired, rule: ChildRule, refused: bool) -> NeedsServer[ChildPlan]:
        resource, obj = self.observed[each.identity]
        if obj.terminating:
            # The name is still taken. Its deletion event brings us back.
            return ChildPlan(each, unfinished=True)
        if names.KEEPING_PODS in obj.our_annotations and resource.kind == "StatefulSet":
            writes = yield from keep_pods.plan_hand_over(self._owner, each, obj)
            return ChildPlan(each, writes, unfinished=True, polling=True)
        if known := self._still_in_sync(each, obj):
            return _in_sync(each, resource, obj, known)
        known = self._known.get(obj.uid)
        if resource != each.resource:
            obj = yield ReadBody(each.resource, obj)
        step = yield from child.plan_update(self._owner, obj, each, rule, known, refused=refused)
        if names.RELABELLING_PODS in obj.our_annotations and not isinstance(step, Deletion):
            writes = yield from keep_pods.plan_undo(self._owner, each.resource, obj)
            return ChildPlan(each, writes, unfinished=True, polling=True)
        if isinstance(step, InSync):
            return _in_sync(each, each.resource, obj, step)
        if isinstance(step, Write):
            return ChildPlan(each, [replace(annotation.carried_by(step, each), fulfils=each)])
        if isinstance(step, Deletion):
            return ChildPlan(each, deletion=step, unfinished=True)
        return ChildPlan(each, problem=step)

    def _plan_missing(self, each: Desired, rule: ChildRule) -> NeedsServer[ChildPlan]:
        if cause := self._why_not_created(each):
            return ChildPlan(each, problem=Problem("SyncError", f"{each} {cause}"))
        declared = self.seen.spec.declared_as(each.resource)
        assert declared
        obstacle: CachedObject | None = yield FindCached(declared, each.key)
        if obstacle:
            return (yield from self._plan_adoption(each, rule, obstacle))
        creation = annotation.carried_by(child.creation(self._owner, each), each)
        if rule.update_strategy.on_immutable_change == "RecreateKeepPods":
            takeover = yield from keep_pods.plan_takeover(self._owner, creation, each)
            if takeover:
                return ChildPlan(each, takeover, unfinished=True, polling=True)
        return ChildPlan(each, [replace(creation, fulfils=each)])

    def _why_not_created(self, each: Desired) -> str | None:
        namespace = each.key[0]
        parent = self._owner.parent
        if not self.seen.spec.watches(each.resource, namespace):
            return "is outside --watch-namespace; add its namespace there"
        too_late = parent.terminating and self._owner.outside_finalizer not in parent.finalizers
        if too_late and self._owner.is_outside(namespace):
            return "is not created: a parent that is being deleted cannot get its first outside child"
        return None

    def _plan_adoption(
        self, each: Desired, rule: ChildRule, obstacle: CachedObject
    ) -> NeedsServer[ChildPlan]:
        if obstacle.uid in self.seen.hidden:
            return ChildPlan(each, unfinished=True)
        if claims.classify(self._owner, rule, obstacle) is not Ownership.OTHERS:
            raise Conflict(f"{each} appeared during the sync")
        if problem := adoption.conflict(self._owner, each, rule, obstacle):
            return ChildPlan(each, problem=problem)
        whole = yield ReadBody(each.resource, obstacle)
        return ChildPlan(each, [adoption.adopt(self._owner, each, rule, whole)], unfinished=True)

    def _plan_unmanaged(self, each: Desired) -> NeedsServer[ChildPlan]:
        """A child that we do not watch is created if it is missing, and otherwise left alone."""
        namespace, name = each.key
        if namespace and self._owner.is_outside(namespace):
            return _misplaced(each)
        if each.rule:
            remedy = "set outside.clusterScoped on its rule"
        else:
            remedy = f"declare {each.resource} in the controller"
        message = f"{each.resource} are only created, never updated or deleted; to manage them, {remedy}"
        warning = Problem("ChildUnmanaged", message, failing=False)
        unmanaged = each.unmanaged()
        creation = annotation.carried_by(child.creation(self._owner, unmanaged), each)
        if name:
            # We may have no right to read it, but a dry run says whether it exists.
            answer = yield from dry_run.under_real_name(creation)
            if isinstance(answer, ApiError) and answer.code == 409:
                return ChildPlan(unmanaged, problem=warning, unwatched=True)
        return ChildPlan(unmanaged, [creation], problem=warning, unwatched=True)


def unwanted(
    planner: ChildPlanner, returned: Sequence[Returned], plans: Iterable[ChildPlan]
) -> list[Deletion]:
    """The observed children that the latest reply leaves out.

    A child that was returned with an impossible kind or namespace may mean an observed one of that name,
    which is therefore spared.
    """
    in_doubt = {plan.desired.key[1] for plan in plans if plan.misplaced}
    in_doubt.update(key[1] for each in returned for _, key in each.unserved)
    rules = planner.seen.spec.resources.children
    deletions = []
    wanted = returned[0].named
    for identity, (resource, obj) in planner.observed.items():
        if identity in wanted:
            continue
        if obj.name in in_doubt and not planner.seen.owner.is_outside(obj.namespace):
            continue
        reason = "the hook no longer returns it"
        deletions.append(Deletion(resource, obj, rules[resource], Cause.UNWANTED, reason))
    return deletions


def _in_sync(each: Desired, resource: Resource, obj: CachedObject, known: InSync) -> ChildPlan:
    write = annotation.update(resource, obj, each)
    return ChildPlan(each, [write] if write else (), in_sync=known)


def _misplaced(each: Desired) -> ChildPlan:
    selector = each.rule and each.rule.outside and each.rule.outside.namespace_selector
    rule = f"the rule for {each.resource}" if each.rule else f"a new rule for {each.resource}"
    if not each.key[0]:
        cause = f"it is cluster-scoped; to allow that, set outside.clusterScoped on {rule}"
    elif selector:
        cause = f"its namespace does not match outside.namespaceSelector, which is {selector.compiled()}"
    else:
        cause = f"it is in another namespace; to allow that, set outside.namespaceSelector on {rule}"
    return ChildPlan(each, problem=Problem("SyncError", f"{each} is refused, since {cause}"), misplaced=True)
