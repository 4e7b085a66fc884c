"""Plans each of a parent's children against a reply."""

from dataclasses import dataclass, field
from typing import NamedTuple

from metacontroller.model import names
from metacontroller.model.errors import ApiError, Conflict
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource, group_of
from metacontroller.model.rules import ChildRule
from metacontroller.model.schema import nearest
from metacontroller.plan.apply import child, desired, dry_run
from metacontroller.plan.apply.comparison import InSync
from metacontroller.plan.apply.desired import Desired, Identity
from metacontroller.plan.ownership import adoption, claims
from metacontroller.plan.ownership.claims import Ownership
from metacontroller.plan.ownership.deletion import Cause, Deletion
from metacontroller.plan.writes import Problem, Write
from metacontroller.reconcile import keep_pods
from metacontroller.reconcile.binding import Children
from metacontroller.reconcile.observe import Observed
from metacontroller.reconcile.turn import Turn
from metacontroller.runtime.tasks import checkpoint


class Planned(NamedTuple):
    desired: Desired
    step: child.Step | None
    """None if the child must wait."""
    settles: bool = False
    """Whether the step, if it is a write, leaves the child as desired."""

    @property
    def unfinished(self) -> bool:
        """Whether the child needs another sync to become as desired."""
        adopts = isinstance(self.step, Write) and self.step.action == "adopt"
        return adopts or self.step is None or isinstance(self.step, Deletion)


@dataclass(slots=True)
class Wanted:
    """The children of one reply."""

    named: dict[Identity, Desired] = field(default_factory=dict)
    nameless: list[Desired] = field(default_factory=list)


class Planner:
    def __init__(self, turn: Turn, observed: Observed) -> None:
        self._turn, self._family = turn, turn.owner
        self._by_kind = {each.group_kind: kind for each, kind in turn.binding.children.items()}
        self._mistaken: set[str] = set()
        """The names of children with a kind or namespace that cannot be. One may mean a child that exists."""
        self.observed: dict[Identity, tuple[Resource, CachedObject]] = {}
        for resource, entries in observed.items():
            group_kind = resource.group_kind
            self.observed.update(((group_kind, obj.key), (resource, obj)) for obj in entries)

    async def read(self, returned: list[Object]) -> Wanted:
        """Raises HookFailed if any child is unfit, so that the reply changes nothing."""
        binding, wanted = self._turn.binding, Wanted()
        for count, body in enumerate(returned):
            await checkpoint(count)
            api_version, kind = body["apiVersion"], body["kind"]
            resource = binding.declared.get((api_version, kind))
            resource = resource or await binding.cluster.discovery.find(api_version, "kind", kind)
            if resource is None:
                self._mistaken.add(body["metadata"].get("name"))
                self._turn.report.problems.append(self._unknown(api_version, kind))
                continue
            declared = self._declared(resource)
            each = desired.prepare(self._family, resource, declared.rule if declared else None, body)
            if each.key[1]:
                wanted.named[each.identity] = each
            else:
                wanted.nameless.append(each)
        return wanted

    def unwanted(self, wanted: Wanted) -> list[Deletion]:
        kinds = self._turn.binding.children
        return [
            Deletion(resource, obj, kinds[resource].rule, Cause.UNWANTED, "the hook no longer returns it")
            for identity, (resource, obj) in self.observed.items()
            if identity not in wanted.named
            and not (obj.name in self._mistaken and not self._family.is_outside(obj.namespace))
        ]

    async def plan(self, each: Desired, *, refused: bool = False) -> list[Planned]:
        """One child's trouble leaves the others to go on."""
        try:
            return await self._plan(each, refused)
        except Conflict as stale:
            self._turn.report.stale = str(stale)
            return [Planned(each, None)]
        except ApiError as error:
            return [Planned(each, Problem.refusal(f"plan {each}", error))]

    async def _plan(self, each: Desired, refused: bool) -> list[Planned]:
        turn, owner, rule, namespace = self._turn, self._family, each.rule, each.key[0]
        if rule is None or (owner.is_outside(namespace) and not namespace and not rule.outside):
            return await self._create_once(each)
        if not owner.permits(rule, namespace):
            return [Planned(each, self._misplaced(each))]
        if each.identity not in self.observed:
            return [await self._create(each, rule)]
        resource, obj = self.observed[each.identity]
        if obj.terminating:
            # The name is still taken. Its deletion event brings us back.
            return [Planned(each, None)]
        if names.KEEPING_PODS in obj.our_annotations and resource.kind == "StatefulSet":
            return [Planned(each, write) for write in await keep_pods.finish(turn, each, obj)] or [
                Planned(each, None)
            ]
        known = turn.state.rests.get(obj.uid)
        if known and (known.version, known.desired) == (obj.version, each.digest):
            return [Planned(each, known)]
        if resource != each.resource:
            obj = await turn.writer.read(each.resource, obj)
        step = await turn.writer.ask(child.plan_update(owner, obj, each, rule, known, refused=refused))
        if isinstance(step, InSync):
            turn.state.rests[obj.uid] = step
        return [Planned(each, step, settles=True)]

    async def _create(self, each: Desired, rule: ChildRule) -> Planned:
        turn, owner, declared = self._turn, self._family, self._declared(each.resource)
        assert declared
        cache = declared.informer.cache
        if not cache.covers(each.key[0]):
            return Planned(
                each, Problem("SyncError", f"{each} is outside --watch-namespace; add its namespace there")
            )
        parent = owner.parent
        if (
            owner.is_outside(each.key[0])
            and parent.terminating
            and owner.outside_finalizer not in parent.finalizers
        ):
            message = (
                f"{each} is not created: a parent that is being deleted cannot get its first outside child"
            )
            return Planned(each, Problem("SyncError", message))
        obstacle = cache.objects.get(each.key)
        if obstacle is None:
            creation = child.creation(owner, each)
            keeps = rule.update_strategy.on_immutable_change == "RecreateKeepPods"
            holding = await keep_pods.holding_creation(turn, creation, each) if keeps else None
            return Planned(each, holding or creation, settles=not holding)
        if obstacle.uid in turn.state.dismissed:
            return Planned(each, None)
        if claims.classify(owner, rule, obstacle) is not Ownership.OTHERS:
            raise Conflict(f"{each} appeared during the sync")
        turn.awaited.add(cache.resource, each.key)
        if problem := adoption.conflict(owner, each, rule, obstacle):
            return Planned(each, problem)
        await turn.confirm_parent()
        return Planned(
            each, adoption.adopt(owner, each, rule, await turn.writer.read(each.resource, obstacle))
        )

    async def _create_once(self, each: Desired) -> list[Planned]:
        owner = self._family
        if each.key[0] and owner.is_outside(each.key[0]):
            return [Planned(each, self._misplaced(each))]
        remedy = (
            "set outside.clusterScoped on its rule"
            if each.rule
            else f"declare {each.resource} in the controller"
        )
        message = f"{each.resource} are only created, never updated or deleted; to manage them, {remedy}"
        warning = Planned(each, Problem("ChildUnmanaged", message, failing=False))
        creation = child.creation(owner, each.unmanaged())
        # We may have no right to read it, but a dry run says whether it exists.
        answer = await self._turn.writer.ask(dry_run.under_real_name(creation)) if each.key[1] else None
        return (
            [warning]
            if isinstance(answer, ApiError) and answer.code == 409
            else [warning, Planned(each.unmanaged(), creation)]
        )

    def _declared(self, resource: Resource) -> Children | None:
        return self._turn.binding.children.get(resource) or self._by_kind.get(resource.group_kind)

    def _misplaced(self, each: Desired) -> Problem:
        self._mistaken.add(each.key[1])
        selector = each.rule and each.rule.outside and each.rule.outside.namespace_selector
        rule = f"the rule for {each.resource}" if each.rule else f"a new rule for {each.resource}"
        if not each.key[0]:
            cause = f"it is cluster-scoped; to allow that, set outside.clusterScoped on {rule}"
        elif selector:
            cause = f"its namespace does not match outside.namespaceSelector, which is {selector.compiled()}"
        else:
            cause = f"it is in another namespace; to allow that, set outside.namespaceSelector on {rule}"
        return Problem("SyncError", f"{each} is refused, since {cause}")

    def _unknown(self, api_version: str, kind: str) -> Problem:
        binding = self._turn.binding
        if any(group_of(rule.api_version) == group_of(api_version) for rule in binding.resolved.absent):
            message = f"the optional kind {kind} is not in the cluster, so it is skipped"
            return Problem("ChildSkipped", message, failing=False)
        declared = {each.kind: each for each in binding.children}
        meant = declared.get(nearest(kind, declared) or "")
        hint = (
            f"did you mean kind: {meant.kind} with apiVersion: {meant.api_version}?"
            if meant
            else "check both"
        )
        return Problem(
            "SyncError", f"the cluster serves no {kind} in {api_version}, which the hook returned; {hint}"
        )
