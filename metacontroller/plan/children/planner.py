"""Plans each child of a reply: create it, adopt it, update it, replace it, or leave it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import msgspec

from metacontroller.model import names
from metacontroller.model.errors import ApiError, Conflict
from metacontroller.model.objects import (
    NAMESPACES,
    SECRETS,
    CachedObject,
    Resource,
    with_annotations,
)
from metacontroller.model.reports import Reason, Wait
from metacontroller.model.rules import ChildRule
from metacontroller.plan.children import adoption, depends_on, keep_pods, namespaces
from metacontroller.plan.children.namespaces import NO_NAMESPACES, ReturnedNamespaces
from metacontroller.plan.children.returned import Returned
from metacontroller.plan.core import claims
from metacontroller.plan.core.child_cache import InSync
from metacontroller.plan.core.claims import Ownership
from metacontroller.plan.core.deletion import Cause, Deletion
from metacontroller.plan.core.desired import Desired, Identity
from metacontroller.plan.core.pending import DONE, IN_PROGRESS, POLL, Pending, Reasons, Resync
from metacontroller.plan.core.plan import NOTHING_TO_DO, Plan
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import (
    CHECKPOINT,
    FindCached,
    Independent,
    NeedsServer,
    ReadBody,
    in_steps,
)
from metacontroller.plan.core.snapshot import Snapshot
from metacontroller.plan.core.writes import Write
from metacontroller.plan.fields.paths import listed
from metacontroller.plan.update import child, dry_run

_UNWATCHED = frozenset({Pending.UNWATCHED})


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
    pending: Reasons = DONE
    resync: Resync | None = None
    conflict: str | None = None
    misplaced: bool = False
    """Whether it was returned with a namespace that is not allowed."""
    waiting: Wait | None = None
    """What it waits for before it is written."""

    @property
    def is_idle(self) -> bool:
        """Whether the child is in sync, and there is nothing to write or to say about it."""
        return self.in_sync is not None and not self.writes and self.waiting is None and self.problem is None

    @property
    def is_at_rest(self) -> bool:
        """Whether the child is as desired, as far as its update method goes."""
        return not (
            self.writes or Pending.PROGRESS in self.pending or (self.problem and self.problem.failing)
        )

    @property
    def is_unwatched(self) -> bool:
        """Whether the child is only created, so that we know nothing of its status."""
        return Pending.UNWATCHED in self.pending

    @property
    def findings(self) -> Plan:
        """The child's part of its parent's plan, except for the writes, which are ordered later."""
        if not (self.problem or self.pending or self.waiting):
            return NOTHING_TO_DO
        return Plan(
            problems=[self.problem] if self.problem else (),
            pending=self.pending,
            waits=[self.waiting] if self.waiting else (),
            conflict=self.conflict,
            resync=self.resync,
        )


class ChildPlanner:
    """Compares returned children with the observed ones. It changes nothing, not even itself."""

    def __init__(
        self, snapshot: Snapshot, known: Mapping[str, InSync], namespaces: ReturnedNamespaces = NO_NAMESPACES
    ) -> None:
        self.snapshot = snapshot
        self.namespaces = namespaces
        self.observed: dict[Identity, tuple[Resource, CachedObject]] = {
            (resource.group_kind, obj.key): (resource, obj)
            for resource, objects in snapshot.children.items()
            for obj in objects
        }
        self._owner = namespaces.ahead(snapshot.owner)
        self._known = known
        self._bystanders = {each.obj.uid: each for each in snapshot.bystanders}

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
            return ChildPlan(each, pending=IN_PROGRESS, conflict=str(conflict))
        except ApiError as error:
            return ChildPlan(each, problem=Problem.refusal(f"plan {each}", error))
        if plan.writes and plan.desired.rule and self._owner.is_outside(each.namespace):
            finalizer = self._owner.outside_finalizer
            writes = [replace(write, needs_finalizer=finalizer) for write in plan.writes]
            plan = msgspec.structs.replace(plan, writes=writes)
        if plan.writes and self._awaits_namespace(each):
            namespace = NAMESPACES.group_kind, ("", each.namespace)
            writes = [replace(write, follows=write.follows or namespace) for write in plan.writes]
            plan = msgspec.structs.replace(plan, writes=writes, pending=plan.pending | IN_PROGRESS)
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
        if found is None or self._owner.is_outside(each.namespace):
            return None
        _, obj = found
        if obj.terminating or names.KEEPING_PODS in obj.our_annotations:
            return None
        known = self._still_in_sync(each, obj)
        if known is None or known.outdated or not depends_on.is_current(obj, each):
            return None
        return ChildPlan(each, in_sync=known)

    def _awaits_namespace(self, each: Desired) -> bool:
        """Whether a child may be written only once this sync has written its Namespace."""
        namespace = each.namespace
        if namespace in self.namespaces.relabelled and each.rule:
            return not self.snapshot.owner.permits(each.rule, namespace)
        return namespace in self.namespaces.coming

    def _still_in_sync(self, each: Desired, obj: CachedObject) -> InSync | None:
        known = self._known.get(obj.uid)
        return (
            known if known and known.desired == each.digest and known.version == obj.content_version else None
        )

    def _plan(self, each: Desired, refused: bool) -> NeedsServer[ChildPlan]:
        rule = each.rule
        namespace = each.namespace
        if namespace in self.namespaces.refused:
            # The Namespace's own plan says why.
            return ChildPlan(each, pending=IN_PROGRESS)
        if rule is None:
            return (yield from self._plan_undeclared(each))
        if self._owner.only_creates(rule, namespace):
            return (yield from self._plan_only_created(each, rule))
        if not self._owner.permits(rule, namespace):
            return _misplaced(each)
        if each.identity in self.observed:
            return (yield from self._plan_existing(each, rule, refused))
        return (yield from self._plan_missing(each, rule))

    def _plan_existing(self, each: Desired, rule: ChildRule, refused: bool) -> NeedsServer[ChildPlan]:
        resource, obj = self.observed[each.identity]
        if obj.terminating:
            # The name is still taken. Its deletion event brings us back.
            return ChildPlan(each, pending=IN_PROGRESS)
        if names.KEEPING_PODS in obj.our_annotations and resource.kind == "StatefulSet":
            writes = yield from keep_pods.plan_hand_over(self._owner, each, obj)
            return ChildPlan(each, writes, pending=IN_PROGRESS, resync=POLL)
        if known := self._still_in_sync(each, obj):
            return _in_sync(each, resource, obj, known)
        known = self._known.get(obj.uid)
        if resource != each.resource:
            obj = yield from ReadBody(each.resource, obj).ask()
        step = yield from child.plan_update(self._owner, obj, each, rule, known, refused=refused)
        if names.RELABELLING_PODS in obj.our_annotations and not isinstance(step, Deletion):
            writes = yield from keep_pods.plan_undo(self._owner, each.resource, obj)
            return ChildPlan(each, writes, pending=IN_PROGRESS, resync=POLL)
        if isinstance(step, InSync):
            return _in_sync(each, each.resource, obj, step)
        if isinstance(step, Write):
            return ChildPlan(each, [replace(depends_on.carried_by(step, each), fulfils=each)])
        if isinstance(step, Deletion):
            return ChildPlan(each, self._replacement(step), deletion=step, pending=IN_PROGRESS)
        return ChildPlan(each, problem=step)

    def _replacement(self, deletion: Deletion) -> list[Write]:
        """A Secret is created again from the same reply: a hook that saw none would mint a new password."""
        each = deletion.replacement
        if each is None or each.identity[0] != SECRETS.group_kind:
            return []
        creation = depends_on.carried_by(child.creation(self._owner, each), each)
        return [replace(creation, fulfils=each, follows=each.identity)]

    def _plan_missing(self, each: Desired, rule: ChildRule) -> NeedsServer[ChildPlan]:
        if cause := self._why_not_created(each):
            return ChildPlan(each, problem=Problem(Reason.SYNC_ERROR, f"{each} {cause}"))
        declared = self.snapshot.controller.declared_as(each.resource)
        assert declared
        obstacle = yield from FindCached(declared, each.key).ask()
        if obstacle:
            return (yield from self._plan_adoption(each, rule, obstacle))
        creation = depends_on.carried_by(child.creation(self._owner, each), each)
        if rule.update_strategy.on_immutable_change == "RecreateKeepPods":
            takeover = yield from keep_pods.plan_takeover(self._owner, creation, each)
            if takeover:
                return ChildPlan(each, takeover, pending=IN_PROGRESS, resync=POLL)
        return ChildPlan(each, [replace(creation, fulfils=each)])

    def _why_not_created(self, each: Desired) -> str | None:
        namespace = each.namespace
        parent = self._owner.parent
        if not self.snapshot.controller.watches(each.resource, namespace):
            return "is outside --watch-namespace; add its namespace there"
        too_late = parent.terminating and self._owner.outside_finalizer not in parent.finalizers
        if too_late and self._owner.is_outside(namespace):
            return "is not created: a parent that is being deleted cannot get its first outside child"
        return None

    def _plan_adoption(
        self, each: Desired, rule: ChildRule, obstacle: CachedObject
    ) -> NeedsServer[ChildPlan]:
        if obstacle.uid in self.snapshot.hidden:
            return ChildPlan(each, pending=IN_PROGRESS)
        if bystander := self._bystanders.get(obstacle.uid):
            adopt = claims.relink(self._owner, bystander.resource, rule, bystander.obj, Ownership.ORPHAN)
            return ChildPlan(each, [adopt], pending=IN_PROGRESS)
        if claims.classify(self._owner, rule, obstacle) is not Ownership.OTHERS:
            raise Conflict(f"{each} appeared during the sync")
        if problem := adoption.conflict(self._owner, each, rule, obstacle):
            return ChildPlan(each, problem=problem)
        whole = yield from ReadBody(each.resource, obstacle).ask()
        return ChildPlan(each, [adoption.adopt(self._owner, each, rule, whole)], pending=IN_PROGRESS)

    def _plan_only_created(self, each: Desired, rule: ChildRule) -> NeedsServer[ChildPlan]:
        """Plan a cluster-scoped child whose rule lacks `outside`. Several parents may return the same one."""
        owner = self._owner
        goes_with_parent = owner.tracks_by_label(rule, "")
        fate = "deleted only with their parent" if goes_with_parent else "never deleted"
        remedy = "to manage them, set outside.clusterScoped on their rule"
        message = f"{each.resource} are only created, never updated, and {fate}; {remedy}"
        warning = Problem(Reason.CHILD_UNMANAGED, message, failing=False)
        if not goes_with_parent:
            each = each.unmanaged()
        declared = self.snapshot.controller.declared_as(each.resource)
        assert declared
        live: CachedObject | None = (yield from FindCached(declared, each.key).ask()) if each.name else None
        writes = []
        if live is None:
            if goes_with_parent and (cause := self._why_not_created(each)):
                return ChildPlan(each, problem=Problem(Reason.SYNC_ERROR, f"{each} {cause}"))
            creation = depends_on.carried_by(child.creation(owner, each), each)
            # An owner reference does not say which namespace the parent is in.
            body = with_annotations(creation.body, {names.PARENT: owner.address})
            writes.append(replace(creation, body=body))
        elif conflict := namespaces.conflict_over_unmanaged(owner, each, live):
            return ChildPlan(each, problem=conflict)
        elif goes_with_parent and live.controller_ref and owner.holds(live) and not owner.parent.terminating:
            # It was stored with an owner reference, which the garbage collector cannot follow from there.
            whole = yield from ReadBody(declared, live).ask()
            writes.append(claims.relink(owner, declared, rule, whole, Ownership.MISLINKED))
        return ChildPlan(each, writes, problem=warning, pending=_UNWATCHED)

    def _plan_undeclared(self, each: Desired) -> NeedsServer[ChildPlan]:
        """A child of a kind that we do not watch is created if it is missing, and otherwise left alone."""
        namespace, name = each.key
        if self._owner.is_outside(namespace):
            return _misplaced(each)
        remedy = f"to manage them, declare {each.resource} in the controller"
        message = f"{each.resource} are only created, never updated or deleted; {remedy}"
        warning = Problem(Reason.CHILD_UNMANAGED, message, failing=False)
        creation = depends_on.carried_by(child.creation(self._owner, each), each)
        if name:
            # We may have no right to read it, but a dry run says whether it exists.
            answer = yield from dry_run.under_real_name(creation)
            if isinstance(answer, ApiError) and answer.code == 409:
                return ChildPlan(each, problem=warning, pending=_UNWATCHED)
        return ChildPlan(each, [creation], problem=warning, pending=_UNWATCHED)


def unwanted_children(
    planner: ChildPlanner, returned: Sequence[Returned], plans: Iterable[ChildPlan]
) -> list[Deletion]:
    """The observed children that the latest reply leaves out.

    A child that was returned with an impossible kind or namespace may mean an observed one of that name,
    which is therefore spared.
    """
    in_doubt = {plan.desired.name for plan in plans if plan.misplaced}
    in_doubt.update(key[1] for each in returned for _, key in each.unserved)
    rules = planner.snapshot.controller.resources.children
    deletions = []
    wanted = returned[0].named
    for identity, (resource, obj) in planner.observed.items():
        if identity in wanted or obj.namespace in planner.namespaces.refused:
            continue
        if planner.snapshot.owner.only_creates(rules[resource], obj.namespace):
            continue
        if obj.name in in_doubt and not planner.snapshot.owner.is_outside(obj.namespace):
            continue
        reason = "the hook no longer returns it"
        deletions.append(Deletion(resource, obj, rules[resource], Cause.UNWANTED, reason))
    return deletions


def _in_sync(each: Desired, resource: Resource, obj: CachedObject, known: InSync) -> ChildPlan:
    write = depends_on.update(resource, obj, each)
    writes = (write,) if write else ()
    if known.outdated:
        message = (
            f"{each} differs from what the hook returns at {listed(known.outdated)}, and is not updated,"
            f" since the rule for {resource} has no updateStrategy; set its method to InPlace, or to OnDelete"
            " if this is intended"
        )
        problem = Problem(Reason.CHILD_OUTDATED, message, failing=False)
        return ChildPlan(each, writes, problem=problem, in_sync=known, pending=frozenset({Pending.OUTDATED}))
    return ChildPlan(each, writes, in_sync=known)


def _misplaced(each: Desired) -> ChildPlan:
    selector = each.rule and each.rule.outside and each.rule.outside.namespace_selector
    rule = f"the rule for {each.resource}" if each.rule else f"a new rule for {each.resource}"
    if not each.namespace:
        cause = f"it is cluster-scoped; to allow that, set outside.clusterScoped on {rule}"
    elif selector:
        cause = f"its namespace does not match outside.namespaceSelector, which is {selector.compiled()}"
    else:
        cause = f"it is in another namespace; to allow that, set outside.namespaceSelector on {rule}"
    return ChildPlan(
        each, problem=Problem(Reason.SYNC_ERROR, f"{each} is refused, since {cause}"), misplaced=True
    )
