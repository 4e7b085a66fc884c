"""Writes the planned children: deletions first, then the rest. One refusal does not stop the others."""

import time
from collections.abc import Sequence
from dataclasses import replace

from metacontroller.model.errors import ApiError, Conflict
from metacontroller.plan.apply import child
from metacontroller.plan.ownership import claims, deletion
from metacontroller.plan.ownership.claims import Ownership
from metacontroller.plan.ownership.deletion import Cause, Deletion, Limit, Verdict
from metacontroller.plan.writes import Problem, Write
from metacontroller.reconcile import keep_pods, outside
from metacontroller.reconcile.children import Planned, Planner
from metacontroller.reconcile.turn import Turn

_NEEDED_BY_OTHERS = ("Namespace", "CustomResourceDefinition", "ServiceAccount")


class Application:
    def __init__(
        self, turn: Turn, planner: Planner, planned: Sequence[Planned], unwanted: Sequence[Deletion]
    ) -> None:
        """Decides on the deletions, and writes nothing yet."""
        self._turn, self._planner, self._report = turn, planner, turn.report
        self._writes = sorted((each for each in planned if isinstance(each.step, Write)), key=_order)
        self._report.problems += [each.step for each in planned if isinstance(each.step, Problem)]
        self._removals = [*unwanted, *(each.step for each in planned if isinstance(each.step, Deletion))]
        self._verdict = self._decide()
        self._report.unfinished = any(each.unfinished for each in planned)

    async def run(self) -> None:
        if not await self._delete():
            return
        # The server alone knows what needs what, so the refused get a second try after the rest.
        refused = [(each, error) for each in self._writes if (error := await self._write(each))]
        for each, error in refused:
            retry = error.code in (400, 403, 404) and len(refused) < len(self._writes)
            if last := await self._write(each) if retry else error:
                await self._explain(each, last)

    def _decide(self) -> Verdict:
        turn = self._turn
        removals = [each for each in map(self._refreshed, self._removals) if each]
        if self._removals and turn.superseded():
            self._report.stale = f"{turn.ref} was edited during the sync"
        elif len(removals) == len(self._removals):
            return self._judge(removals)
        # The sync is about to be repeated, and may then want none of this.
        return Verdict([], [], [])

    def _judge(self, removals: Sequence[Deletion]) -> Verdict:
        turn = self._turn
        verdict = deletion.decide(
            turn.owner, removals, turn.state.rests, Limit(turn.binding.limiter, turn.ref, time.time())
        )
        self._report.problems += verdict.problems
        self._report.held = verdict.held
        return verdict

    def _refreshed(self, removal: Deletion) -> Deletion | None:
        """A busy child has a new version by now, which is as good if it is still ours."""
        kind = self._turn.binding.children.get(removal.resource)
        now = kind.informer.cache.objects.get(removal.obj.key) if kind else removal.obj
        if not kind or (now and now.version == removal.obj.version):
            return removal
        same = now and now.uid == removal.obj.uid and now.body and now.generation == removal.obj.generation
        if now and same and claims.classify(self._turn.owner, kind.rule, now) is Ownership.OURS:
            return replace(removal, obj=now)
        self._report.stale = f"{removal} changed during the sync"
        return None

    async def _delete(self) -> bool:
        """False if the other writes must wait: a Service must not select labels that no Pod has yet."""
        keeping = [each for each in self._verdict.allowed if each[0].cause is Cause.IMMUTABLE_KEEP_PODS]
        if len(keeping) < sum(removal.cause is Cause.IMMUTABLE_KEEP_PODS for removal in self._removals):
            return False
        for removal, write in keeping:
            try:
                await keep_pods.note_pods(self._turn, removal, write)
            except ApiError as error:
                self._report.problems.append(
                    Problem.refusal(f"keep the Pods of {removal}, so it stays", error)
                )
                return False
        for _, write in self._verdict.allowed:
            try:
                await self._turn.writer.write_or_stale(write)
            except Conflict as stale:
                self._report.stale = str(stale)
            except ApiError as error:
                self._report.problems.append(Problem.of(error))
        return True

    async def _write(self, planned: Planned) -> ApiError | None:
        turn, (desired, write, settles) = self._turn, planned
        assert isinstance(write, Write)
        try:
            if desired.rule:
                await outside.prepare(turn, desired.key[0])
            obj = (await turn.writer.write_or_stale(write)).obj
        except Conflict as stale:
            self._report.stale = str(stale)
        except ApiError as error:
            # The parent is about to go with its namespace, and must not be held up.
            ending = error.code == 403 and "is being terminated" in str(error)
            return None if ending and desired.key[0] == turn.owner.parent.namespace else error
        else:
            if settles:
                turn.state.rests[obj.uid] = child.in_sync_after(turn.owner, obj, desired)
        return None

    async def _explain(self, planned: Planned, error: ApiError) -> None:
        """An invalid update gets a second plan, which finds a narrower update or the real obstacle."""
        assert isinstance(planned.step, Write)
        if error.code == 422 and planned.settles and planned.step.action == "update":
            (second,) = await self._planner.plan(planned.desired, refused=True)
            if isinstance(second.step, Problem):
                self._report.problems.append(second.step)
                return
            if isinstance(second.step, Write):
                if (again := await self._write(second)) is None:
                    return
                error = again
            elif not isinstance(second.step, Deletion):
                return
        self._report.problems.append(Problem.of(error))


def _order(planned: Planned) -> tuple[bool, str, str, str]:
    resource = planned.desired.resource
    return resource.kind not in _NEEDED_BY_OTHERS, resource.group, resource.api_version, resource.kind
