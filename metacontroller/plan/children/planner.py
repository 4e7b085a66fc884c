"""Plans what to do with each returned child: create, adopt, update or replace it, or leave it alone.

`ChildPlanner` plans every child on its own. `plan/order/gate.py` then holds back those that must wait for a
dependency, and `plan/sync.py` puts the writes in order.
"""

from collections.abc import Iterable, Mapping, Sequence

import msgspec
from msgspec.structs import replace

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
from metacontroller.plan.children import adoption, depends_on, keep_pods, leftovers, namespaces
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
from metacontroller.plan.update import child, dry_run, old_versions

_UNWATCHED = frozenset({Pending.UNWATCHED})


class ChildPlan(msgspec.Struct, frozen=True):
    """What this sync does with one returned child."""

    desired: Desired
    writes: Sequence[Write] = ()
    """The writes to the child, or to the Pods of a StatefulSet. No two are to the same object."""
    deletion: Deletion | None = None
    """The deletion with which a recreation begins."""
    problem: Problem | None = None
    in_sync: InSync | None = None
    """The cache entry for a child that needs no write."""
    pending: Reasons = DONE
    resync: Resync | None = None
    conflict: str | None = None
    misplaced: bool = False
    """Whether the hook returned the child in a namespace that is not allowed."""
    waiting: Wait | None = None
    """The dependency that the child waits for before it is written."""

    @property
    def is_idle(self) -> bool:
        """Whether the child is in sync, and there is nothing to write or to report."""
        return self.in_sync is not None and not self.writes and self.waiting is None and self.problem is None

    @property
    def is_at_rest(self) -> bool:
        """Whether the child has converged, as far as its update method allows."""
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
    """Compares returned children with the observed ones. It writes nothing, and has no mutable state."""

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
        self._bystanders = {bystander.obj.uid: bystander for bystander in snapshot.bystanders}

    def live(self, desired: Desired) -> CachedObject | None:
        """The observed child with the same identity as a returned one, or None."""
        entry = self.observed.get(desired.identity)
        return entry[1] if entry else None

    def plan_all(self, children: Iterable[Desired]) -> NeedsServer[list[ChildPlan]]:
        """Plan all of these children, and return the plans in the same order."""
        wanted = list(children)
        cached: list[ChildPlan | None] = []
        for batch in in_steps(wanted):
            yield CHECKPOINT
            cached += map(self._plan_from_cache, batch)
        undecided = (desired for desired, plan in zip(wanted, cached, strict=True) if plan is None)
        decided: list[ChildPlan] = yield Independent(map(self.plan, undecided))
        in_order = iter(decided)
        return [plan or next(in_order) for plan in cached]

    def plan(self, desired: Desired, *, refused: bool = False) -> NeedsServer[ChildPlan]:
        """Plan one child. Pass `refused` to plan it again after the server has refused its first write."""
        try:
            plan = yield from self._plan(desired, refused)
        except Conflict as conflict:
            return ChildPlan(desired, pending=IN_PROGRESS, conflict=str(conflict))
        except ApiError as error:
            observed = self.observed.get(desired.identity)
            if observed and (repair := old_versions.repair(*observed, desired.resource.api_version, error)):
                return ChildPlan(desired, [repair], pending=IN_PROGRESS)
            return ChildPlan(desired, problem=Problem.refusal(f"plan {desired}", error))
        if plan.writes and plan.desired.rule and self._owner.is_outside(desired.namespace):
            finalizer = self._owner.outside_finalizer
            writes = [replace(write, needs_finalizer=finalizer) for write in plan.writes]
            plan = replace(plan, writes=writes)
        if plan.writes and self._awaits_namespace(desired):
            namespace = NAMESPACES.group_kind, ("", desired.namespace)
            writes = [replace(write, follows=write.follows or namespace) for write in plan.writes]
            plan = replace(plan, writes=writes, pending=plan.pending | IN_PROGRESS)
        return plan

    def knowledge(self, plans: Iterable[ChildPlan]) -> dict[str, InSync]:
        """Build the next `ChildCache.in_sync` from these plans. Children that no longer exist are dropped."""
        known = {obj.uid: entry for _, obj in self.observed.values() if (entry := self._known.get(obj.uid))}
        for plan in plans:
            if plan.in_sync:
                _, obj = self.observed[plan.desired.identity]
                known[obj.uid] = plan.in_sync
        return known

    def _plan_from_cache(self, desired: Desired) -> ChildPlan | None:
        """Plan a child that was in sync, if neither it nor the reply for it has changed. Otherwise None.

        This is only a shortcut. A test checks that it gives the same result as `plan`.
        """
        entry = self.observed.get(desired.identity)
        if entry is None or self._owner.is_outside(desired.namespace):
            return None
        _, obj = entry
        if obj.terminating or names.KEEPING_PODS in obj.our_annotations:
            return None
        known = self._still_in_sync(desired, obj)
        if known is None or known.outdated or not depends_on.is_current(obj, desired):
            return None
        return ChildPlan(desired, in_sync=known)

    def _awaits_namespace(self, desired: Desired) -> bool:
        """Whether a child may be written only once this sync has written its Namespace."""
        namespace = desired.namespace
        if namespace in self.namespaces.relabelled and desired.rule:
            return not self.snapshot.owner.permits(desired.rule, namespace)
        return namespace in self.namespaces.coming

    def _still_in_sync(self, desired: Desired, obj: CachedObject) -> InSync | None:
        known = self._known.get(obj.uid)
        return (
            known
            if known and known.desired == desired.digest and known.version == obj.content_version
            else None
        )

    def _plan(self, desired: Desired, refused: bool) -> NeedsServer[ChildPlan]:
        rule = desired.rule
        namespace = desired.namespace
        if namespace in self.namespaces.refused:
            # The plan for the Namespace itself reports the problem, so its contents do not repeat it.
            return ChildPlan(desired, pending=IN_PROGRESS)
        if rule is None:
            return (yield from self._plan_undeclared(desired))
        if self._owner.only_creates(rule, namespace):
            return (yield from self._plan_only_created(desired, rule))
        if not self._owner.permits(rule, namespace):
            return _misplaced(desired)
        if desired.identity in self.observed:
            return (yield from self._plan_existing(desired, rule, refused))
        return (yield from self._plan_missing(desired, rule))

    def _plan_existing(self, desired: Desired, rule: ChildRule, refused: bool) -> NeedsServer[ChildPlan]:
        resource, obj = self.observed[desired.identity]
        if obj.terminating:
            # The name is taken until the child is gone. Its deletion event triggers the next sync.
            return ChildPlan(desired, pending=IN_PROGRESS)
        if names.KEEPING_PODS in obj.our_annotations and resource.kind == "StatefulSet":
            writes = yield from keep_pods.plan_hand_over(self._owner, desired, obj)
            return ChildPlan(desired, writes, pending=IN_PROGRESS, resync=POLL)
        if known := self._still_in_sync(desired, obj):
            return _in_sync(desired, resource, obj, known)
        known = self._known.get(obj.uid)
        if resource != desired.resource:
            obj = yield from ReadBody(desired.resource, obj).ask()
        step = yield from child.plan_update(self._owner, obj, desired, rule, known, refused=refused)
        if names.RELABELLING_PODS in obj.our_annotations and not isinstance(step, Deletion):
            writes = yield from keep_pods.plan_undo(self._owner, desired.resource, obj)
            return ChildPlan(desired, writes, pending=IN_PROGRESS, resync=POLL)
        if isinstance(step, InSync):
            return _in_sync(desired, desired.resource, obj, step)
        if isinstance(step, Write):
            return ChildPlan(desired, [replace(depends_on.carried_by(step, desired), fulfils=desired)])
        if isinstance(step, child.Preparation):
            return ChildPlan(desired, [step.write], pending=IN_PROGRESS)
        if isinstance(step, Deletion):
            return ChildPlan(desired, self._replacement(step), deletion=step, pending=IN_PROGRESS)
        return ChildPlan(desired, problem=step)

    def _replacement(self, deletion: Deletion) -> list[Write]:
        """Plan to create a recreated Secret in the same sync that deletes it. Empty for other kinds.

        If the creation waited for the next sync, the hook would see no Secret and generate a new password.
        """
        desired = deletion.replacement
        if desired is None or desired.identity[0] != SECRETS.group_kind:
            return []
        creation = depends_on.carried_by(child.creation(self._owner, desired), desired)
        return [replace(creation, fulfils=desired, follows=desired.identity)]

    def _plan_missing(self, desired: Desired, rule: ChildRule) -> NeedsServer[ChildPlan]:
        if cause := self._why_not_created(desired):
            return ChildPlan(desired, problem=Problem(Reason.SYNC_ERROR, f"{desired} {cause}"))
        declared = self.snapshot.controller.declared_as(desired.resource)
        assert declared
        obstacle = yield from FindCached(declared, desired.key).ask()
        if obstacle:
            return (yield from self._plan_adoption(desired, rule, obstacle))
        creation = depends_on.carried_by(child.creation(self._owner, desired), desired)
        if rule.update_strategy.on_immutable_change == "RecreateKeepPods":
            takeover = yield from keep_pods.plan_takeover(self._owner, creation, desired)
            if takeover:
                return ChildPlan(desired, takeover, pending=IN_PROGRESS, resync=POLL)
        return ChildPlan(desired, [replace(creation, fulfils=desired)])

    def _why_not_created(self, desired: Desired) -> str | None:
        namespace = desired.namespace
        parent = self._owner.parent
        if not self.snapshot.controller.watches(desired.resource, namespace):
            return "is outside --watch-namespace; add its namespace there"
        too_late = parent.terminating and self._owner.outside_finalizer not in parent.finalizers
        if too_late and self._owner.is_outside(namespace):
            return "is not created: a parent that is being deleted cannot get its first outside child"
        return None

    def _plan_adoption(
        self, desired: Desired, rule: ChildRule, obstacle: CachedObject
    ) -> NeedsServer[ChildPlan]:
        if obstacle.uid in self.snapshot.hidden:
            return ChildPlan(desired, pending=IN_PROGRESS)
        if bystander := self._bystanders.get(obstacle.uid):
            whole = bystander.obj
            ownership = claims.classify(self._owner, rule, whole)
            adopt = claims.relink(self._owner, bystander.resource, rule, whole, ownership)
            if bystander.resource != desired.resource:
                whole = yield from ReadBody(desired.resource, whole).ask()
        else:
            if claims.classify(self._owner, rule, obstacle) is not Ownership.OTHERS:
                raise Conflict(f"{desired} appeared during the sync")
            if problem := adoption.conflict(self._owner, desired, rule, obstacle):
                return ChildPlan(desired, problem=problem)
            whole = yield from ReadBody(desired.resource, obstacle).ask()
            adopt = adoption.adopt(self._owner, desired, rule, whole)
        remarks = yield from leftovers.remarks(self._owner, desired, whole.decode())
        adopt = replace(adopt, reason="; ".join([adopt.reason, *remarks]))
        return ChildPlan(desired, [adopt], pending=IN_PROGRESS)

    def _plan_only_created(self, desired: Desired, rule: ChildRule) -> NeedsServer[ChildPlan]:
        """Plan a cluster-scoped child whose rule lacks `outside`. Several parents may return the same one."""
        owner = self._owner
        goes_with_parent = owner.tracks_by_label(rule, "")
        fate = "deleted only with their parent" if goes_with_parent else "never deleted"
        remedy = "to manage them, set outside.clusterScoped on their rule"
        message = f"{desired.resource} are only created, never updated, and {fate}; {remedy}"
        warning = Problem(Reason.CHILD_UNMANAGED, message, failing=False)
        if not goes_with_parent:
            desired = desired.unmanaged()
        declared = self.snapshot.controller.declared_as(desired.resource)
        assert declared
        live: CachedObject | None = (
            (yield from FindCached(declared, desired.key).ask()) if desired.name else None
        )
        writes = []
        if live is None:
            if goes_with_parent and (cause := self._why_not_created(desired)):
                return ChildPlan(desired, problem=Problem(Reason.SYNC_ERROR, f"{desired} {cause}"))
            creation = depends_on.carried_by(child.creation(owner, desired), desired)
            # An owner reference does not say which namespace the parent is in, so record that as well.
            body = with_annotations(creation.body, {names.PARENT: owner.address})
            writes.append(replace(creation, body=body))
        elif conflict := namespaces.conflict_over_unmanaged(owner, desired, live):
            return ChildPlan(desired, problem=conflict)
        elif goes_with_parent and live.controller_ref and owner.holds(live) and not owner.parent.terminating:
            # The child has an owner reference, but the garbage collector cannot follow one from a
            # cluster-scoped object to a namespaced parent. Replace it with the tracking label.
            whole = yield from ReadBody(declared, live).ask()
            writes.append(claims.relink(owner, declared, rule, whole, Ownership.MISLINKED))
        return ChildPlan(desired, writes, problem=warning, pending=_UNWATCHED)

    def _plan_undeclared(self, desired: Desired) -> NeedsServer[ChildPlan]:
        """Plan a child whose kind has no rule. It is created if it is missing, and otherwise left alone."""
        namespace, name = desired.key
        if self._owner.is_outside(namespace):
            return _misplaced(desired)
        remedy = f"to manage them, declare {desired.resource} in the controller"
        message = f"{desired.resource} are only created, never updated or deleted; {remedy}"
        warning = Problem(Reason.CHILD_UNMANAGED, message, failing=False)
        creation = depends_on.carried_by(child.creation(self._owner, desired), desired)
        if name:
            # We may have no right to read this kind, but a dry run of the create shows whether it exists.
            answer = yield from dry_run.under_real_name(creation)
            if isinstance(answer, ApiError) and answer.code == 409:
                return ChildPlan(desired, problem=warning, pending=_UNWATCHED)
        return ChildPlan(desired, [creation], problem=warning, pending=_UNWATCHED)


def unwanted_children(
    planner: ChildPlanner, returned: Sequence[Returned], plans: Iterable[ChildPlan]
) -> list[Deletion]:
    """Request the deletion of each observed child that the latest reply leaves out.

    If the hook returned a child with an unknown kind or a forbidden namespace, it may have meant the observed
    child of that name. That child is not deleted.
    """
    in_doubt = {plan.desired.name for plan in plans if plan.misplaced}
    in_doubt.update(key[1] for children in returned for _, key in children.unserved)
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
        deletions.append(Deletion(resource, obj, rules[resource], cause=Cause.UNWANTED, reason=reason))
    return deletions


def _in_sync(desired: Desired, resource: Resource, obj: CachedObject, known: InSync) -> ChildPlan:
    write = depends_on.update(resource, obj, desired)
    writes = (write,) if write else ()
    if known.outdated:
        message = (
            f"{desired} differs from what the hook returns at {listed(known.outdated)}, and is not updated,"
            f" since the rule for {resource} has no updateStrategy; set its method to InPlace, or to OnDelete"
            " if this is intended"
        )
        problem = Problem(Reason.CHILD_OUTDATED, message, failing=False)
        return ChildPlan(
            desired, writes, problem=problem, in_sync=known, pending=frozenset({Pending.OUTDATED})
        )
    return ChildPlan(desired, writes, in_sync=known)


def _misplaced(desired: Desired) -> ChildPlan:
    selector = desired.rule and desired.rule.outside and desired.rule.outside.namespace_selector
    rule = f"the rule for {desired.resource}" if desired.rule else f"a new rule for {desired.resource}"
    if not desired.namespace:
        cause = f"it is cluster-scoped; to allow that, set outside.clusterScoped on {rule}"
    elif selector:
        cause = f"its namespace does not match outside.namespaceSelector, which is {selector.compiled()}"
    else:
        cause = f"it is in another namespace; to allow that, set outside.namespaceSelector on {rule}"
    return ChildPlan(
        desired, problem=Problem(Reason.SYNC_ERROR, f"{desired} is refused, since {cause}"), misplaced=True
    )
