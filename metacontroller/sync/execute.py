"""Executes the plans of a sync. Every write that a sync makes starts here.

A `Plan` is a list of stages, and a stage is a list of steps. Stages run in order. The steps of a stage run
concurrently if it sets `at_once`, and otherwise one by one. The executor never adds a step. It records a
`Result` for each, in the plan's order, and collects them in an `Outcome`.

When a step fails, its stage's `on_failure` says what is skipped: nothing, the rest of the stage, the rest of
the plan, or the rest of the sync. Only in the last case is the error raised. Otherwise it goes into the
outcome in one of three forms:

- A conflict means that an object has changed since the snapshot. It is not a failure: the sync is repeated.
- A refusal is a write that the server rejected in a stage with `may_retry`. `plan_retries` decides what to do
  about it.
- A problem is any other error. If the server gave no answer, the rest of the plan is skipped too.

A plan is made from a snapshot, and the cluster can change during the hook call or an earlier write. The
executor therefore checks some conditions just before it sends a request:

- A write with `follows` is sent only if this sync has written or removed the object that it names.
- A write with `needs_finalizer` is sent only if the parent has that finalizer.
- Before a write with `needs_live_parent`, or one that relies on a finalizer added in this sync, the server
  must confirm that the parent exists and is not being deleted.
- A deletion that a reply asked for is sent only if the parent has not been edited, and the child still has
  the same UID and generation and is still ours.
- A deletion that counts against deletionLimit is sent only after a `DeletionReservation` has been admitted,
  and the count has been saved in the controller's status (where a status can be stored).

A parent with many children does not run a plan to its end at any price. It stops as soon as the parent is
deleted. After a turn of a few seconds, it also stops if the parent has been edited or if another parent is
waiting for a worker. The next sync plans what is left.

sync/parent.py makes the edits to the parent itself, and sync/writer.py sends the requests.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from metacontroller.kube.write_client import Written
from metacontroller.model.errors import ApiError, Conflict, Error
from metacontroller.model.objects import CachedObject
from metacontroller.plan.core.deletion import CheckedDeletion, DeletionReservation
from metacontroller.plan.core.desired import Identity
from metacontroller.plan.core.outcome import Outcome, Refusal, Result, State
from metacontroller.plan.core.parent_edits import MetadataEdit, StatusEdit
from metacontroller.plan.core.pending import Pending
from metacontroller.plan.core.plan import NOTHING_TO_DO, OptionalCreate, Plan, Stage, Step, Stops
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.writes import Write
from metacontroller.runtime import logs, pacing
from metacontroller.runtime.fan_out import one_by_one
from metacontroller.sync.context import SyncContext
from metacontroller.sync.parent import SyncedParent
from metacontroller.sync.writer import Writer

_TURN_SECONDS = 5
_TURN_TO_PLANNING = 4
_STRIDE = 50_021
"""A prime above the number of children, so that every step comes first in some turn."""
_YIELDED = Plan(pending=frozenset({Pending.YIELDED}))


class Turn(msgspec.Struct, frozen=True):
    """What a sync needs to know in order to share its worker."""

    others_wait: Callable[[], bool] = lambda: False
    """Whether another parent is waiting for a worker."""
    unfinished_before: int = 0
    """How many syncs in a row have left writes of this parent undone."""


class _Attempt(NamedTuple):
    """The result of one step, and its effect on the rest of the sync."""

    result: Result
    stops: Stops = Stops.NOTHING
    """How much of the remaining work is skipped because of this step."""
    findings: Plan | None = None
    """The problem or conflict that the step ran into, to be added to the outcome."""
    refusal: Refusal | None = None


class Executor:
    """Runs the plans of one sync, stage by stage, and records the result of each step.

    One executor serves all plans of a sync, so `outcome` includes the earlier ones.
    """

    def __init__(self, context: SyncContext, writer: Writer, parent: SyncedParent, turn: Turn) -> None:
        self._turn = turn
        self._has_progressed = False
        """Whether a write has succeeded in the stages that may be cut short."""
        self._began = context.clock.now()
        self._turn_ends = math.inf
        """From when the sync gives way, if its worker is needed or its plan is outdated."""
        self._context = context
        self._writer = writer
        self._ref = writer.ref
        self._parent = parent
        self._admitted = False
        self._results: list[Result] = []
        self._refusals: list[Refusal] = []
        self._plan = NOTHING_TO_DO
        """The sum of the plans so far, and of the problems, holds and conflicts from executing them."""
        self._done: set[Identity] = set()
        """The objects that this sync has written or removed, for `Write.follows`."""

    @property
    def outcome(self) -> Outcome:
        """The outcome of all plans so far."""
        warnings = self._writer.warnings
        return Outcome(
            plan=self._plan + Plan(problems=tuple(warnings)) if warnings else self._plan,
            parent=self._parent.current,
            parent_gone=self._parent.gone,
            parent_edited=self._parent.edited,
            results=tuple(self._results),
            refusals=tuple(self._refusals),
            known_status=self._parent.known_status,
        )

    @property
    def parent(self) -> CachedObject:
        """The parent after the writes so far."""
        return self._parent.current

    @property
    def may_write_status(self) -> bool:
        """Whether the parent still exists, and this sync has not already failed to write its status."""
        has_failed = any(
            isinstance(result.step, StatusEdit) and result.state is State.FAILED for result in self._results
        )
        cached = self._context.caches.parent(self._ref)
        return not has_failed and cached is not None and cached.uid == self.parent.uid

    def check_parent_stays(self) -> None:
        """Raise Conflict if the parent has been deleted since this sync began."""
        if self._parent.is_leaving():
            raise Conflict(f"{self._ref} was deleted during the sync")

    async def execute(self, plan: Plan) -> Outcome:
        """Execute a plan, and return the outcome so far. Raises if a failed step stops the whole sync."""
        if plan is not NOTHING_TO_DO:
            self._plan += plan
        if plan.stages:
            now = self._context.clock.now()
            # Each turn costs a hook call and a plan, so a parent for which those are slow gets longer turns.
            self._turn_ends = now + max(_TURN_SECONDS, _TURN_TO_PLANNING * (now - self._began))
        proceed = True
        for stage in plan.stages:
            if proceed:
                await pacing.next_step()
                proceed = await self._execute_stage(stage)
            else:
                self._results += [Result(step, State.SKIPPED) for step in stage.steps]
        return self.outcome

    async def _execute_stage(self, stage: Stage) -> bool:
        """Run a stage's steps, and return whether the next stage may run."""
        attempts: dict[int, _Attempt] = {}

        async def attempt(position: int) -> bool:
            step = stage.steps[position]
            if stage.at_once and stage.on_failure is not Stops.SYNC and (why := self._reason_to_stop()):
                # If this kind has taken the whole turn without a success, the later kinds still get theirs.
                is_stuck = why is _YIELDED and not self._has_progressed and stage.on_failure is Stops.NOTHING
                attempts[position] = _Attempt(
                    Result(step, State.SKIPPED), Stops.STAGE if is_stuck else Stops.PLAN, why
                )
                return False
            try:
                result = await self._run_step(step)
            except Error as error:
                attempts[position] = self._failure(stage, step, error)
                if stage.on_failure is Stops.SYNC:
                    raise
            else:
                stops = Stops.NOTHING if result.state is State.DONE else stage.on_failure
                attempts[position] = _Attempt(result, stops)
                self._has_progressed |= stage.at_once and result.write is not None
            return attempts[position].stops is Stops.NOTHING

        run = self._context.cluster.fan_out.each if stage.at_once else one_by_one
        try:
            await run(self._order_of(stage), attempt)
        finally:
            # Record the results in the plan's order. The order of the responses varies, and would change a
            # condition's message on every retry.
            self._record(
                [
                    attempts.get(position) or _Attempt(Result(step, State.SKIPPED))
                    for position, step in enumerate(stage.steps)
                ]
            )
        if not self._has_progressed:
            self._turn_ends = max(self._turn_ends, self._context.clock.now() + _TURN_SECONDS)
        return all(tried.stops in (Stops.NOTHING, Stops.STAGE) for tried in attempts.values())

    def _order_of(self, stage: Stage) -> Sequence[int]:
        """Begin elsewhere after an unfinished sync, so that a few slow failures cannot starve the rest."""
        count = len(stage.steps)
        if not (stage.at_once and count and self._turn.unfinished_before):
            return range(count)
        first = self._turn.unfinished_before * _STRIDE % count
        return [*range(first, count), *range(first)]

    def _reason_to_stop(self) -> Plan | None:
        """Why the rest of the plan is to be left to a later sync, if it is."""
        if self._parent.is_leaving():
            return Plan(conflict=f"{self._ref} was deleted during the sync")
        decisions = self._plan.decisions
        # A Secret that has been deleted to be replaced exists only in this plan, so finish that.
        if self._context.clock.now() < self._turn_ends or (decisions and decisions.replaced_secrets):
            return None
        try:
            if not self._parent.gone:
                self._parent.check_unedited()
        except Conflict:
            return _YIELDED
        return _YIELDED if self._turn.others_wait() else None

    def _record(self, attempts: list[_Attempt]) -> None:
        self._results += [attempt.result for attempt in attempts]
        self._refusals += [attempt.refusal for attempt in attempts if attempt.refusal]
        if findings := [attempt.findings for attempt in attempts if attempt.findings]:
            self._plan = Plan.sum([self._plan, *findings])

    def _failure(self, stage: Stage, step: Step, error: Error) -> _Attempt:
        state = State.CONFLICT if isinstance(error, Conflict) else State.FAILED
        failed = _Attempt(Result(step, state), stage.on_failure)
        if stage.on_failure is Stops.SYNC:
            # The error itself ends the sync, and is reported as its cause.
            return failed
        if isinstance(error, Conflict):
            return failed._replace(findings=Plan(conflict=str(error)))
        if not isinstance(error, ApiError):
            # The server is unreachable. Skip the rest of the plan, because each further step would only wait
            # for it too.
            return failed._replace(stops=Stops.PLAN, findings=Plan(problems=[Problem.of(error)]))
        if error.code == 429 and stage.on_failure is Stops.NOTHING:
            # The client has already waited and tried again. Doing so for each further object of this kind
            # would keep the worker for minutes, and press a server that has asked for less.
            return failed._replace(stops=Stops.STAGE, findings=Plan(problems=[Problem.of(error)]) + _YIELDED)
        if stage.may_retry and isinstance(step, Write):
            # Keep a copy of the error. The original's traceback refers to this executor, which would make a
            # reference cycle.
            return failed._replace(refusal=Refusal(step, error.reworded(str(error))))
        problem = Problem.refusal(stage.purpose, error) if stage.purpose else Problem.of(error)
        return failed._replace(findings=Plan(problems=[problem]))

    async def _run_step(self, step: Step) -> Result:
        match step:
            case Write():
                return await self._write(step)
            case DeletionReservation():
                return await self._admit(step)
            case CheckedDeletion():
                return await self._delete(step)
            case MetadataEdit():
                return await self._parent.edit_metadata(step)
            case StatusEdit():
                return await self._parent.edit_status(step)
            case OptionalCreate():
                return await self._create_if_allowed(step)

    async def _write(self, write: Write) -> Result:
        """Send one write if its preconditions hold.

        The write is skipped if the write that it follows was not made, or if its finalizer is missing. If it
        needs the parent and that has been deleted, this raises Conflict.
        """
        if write.follows and write.follows not in self._done:
            return Result(write, State.SKIPPED)
        finalizer = write.needs_finalizer
        if finalizer and finalizer not in self._parent.current.finalizers:
            if self._parent.current.terminating:
                raise Conflict(f"{self._ref} was deleted during the sync")
            # An earlier step failed to add the finalizer, and has already reported why.
            return Result(write, State.SKIPPED)
        # If the server had already begun to delete the parent when we added the finalizer, it does not wait
        # for that finalizer. So check that the parent still exists before relying on a new one.
        finalizer_is_new = finalizer is not None and finalizer not in self._parent.first_finalizers
        if write.needs_live_parent or finalizer_is_new:
            await self._parent.confirm_alive()
        written = await self._send_or_conflict(write)
        self._done.add((write.resource.group_kind, write.key))
        if written.obj.uid == self._parent.current.uid:
            # A decorator has patched its own parent. Record the new version, so that it is not mistaken for
            # someone else's edit.
            self._parent.note_patched(written.obj)
        return Result(write, State.DONE, write, written.obj)

    async def _create_if_allowed(self, step: OptionalCreate) -> Result:
        try:
            written = await self._writer.write(step.write)
        except ApiError as error:
            if error.denied or error.code == 404:
                logs.once(step.consequence)
            elif error.code != 409:
                raise
            return Result(step, State.DONE)
        return Result(step, State.DONE, step.write, written.obj)

    async def _admit(self, step: DeletionReservation) -> Result:
        for checked in step.deletions:
            self._recheck_deletion(checked)
        limiter = self._context.guards.limiter
        counted = [checked.deletion for checked in step.deletions if checked.counts]
        names = {deletion.obj.uid: str(deletion) for deletion in counted}
        counted_later = [checked.deletion for checked in step.later if checked.counts]
        later = {deletion.obj.uid: str(deletion) for deletion in counted_later}
        admitted = limiter.admit(self._ref, names, self._context.clock.unix_time(), later)
        if admitted and counted and limiter.limit:
            # Store the count before deleting anything, so that a crash cannot leave a deletion uncounted.
            await self._context.save_limiter()
            admitted = limiter.stands(self._ref)
        if not admitted:
            self._plan += Plan(held=[*counted, *counted_later])
            return Result(step, State.SKIPPED)
        self._admitted = True
        return Result(step, State.DONE)

    async def _delete(self, step: CheckedDeletion) -> Result:
        current = step
        uid = step.deletion.obj.uid
        if step.counts and not self._admitted:
            return Result(step, State.SKIPPED)

        def recheck() -> None:
            nonlocal current
            try:
                current = self._recheck_deletion(step) if step.deletion.cause.is_reply else step
            except Conflict:
                self._context.guards.limiter.refund(uid)
                raise

        recheck()
        write = current.write()
        # Under pressure the request may wait for a long time before it is sent, so check again then.
        written = await self._send_or_conflict(write, before_send=recheck)
        self._context.guards.limiter.confirm(uid)
        if written.gone:
            self._done.add((write.resource.group_kind, write.key))
        return Result(step, State.DONE, write, written.obj)

    def _recheck_deletion(self, step: CheckedDeletion) -> CheckedDeletion:
        """Return the deletion for the child's current version.

        Raises Conflict if the child or the parent has been edited since the plan was made.
        """
        if not self._parent.gone:
            self._parent.check_unedited()
        return step.on_version(self._context.caches.child(step.deletion.resource, step.deletion.obj.key))

    async def _send_or_conflict(self, write: Write, before_send: Callable[[], None] | None = None) -> Written:
        try:
            return await self._writer.write(write, before_send)
        except ApiError as error:
            # A 409 or a 404 only shows that the cache was behind, so the sync is repeated. The exception is a
            # 404 for a create, which means that the namespace is missing.
            if error.code == 409 or (error.code == 404 and write.action != "create"):
                raise Conflict(f"{write.target}: {error}") from error
            refusal = error.reworded(write.without_generated_name(str(error)))
            raise refusal.during(f"{write.action} {write.target}") from error
