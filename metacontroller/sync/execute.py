"""Carries out plans. Every write of a sync starts here."""

from typing import NamedTuple

from metacontroller.kube.write_client import Written
from metacontroller.model.errors import ApiError, Conflict, Error
from metacontroller.plan.core.deletion import CheckedDeletion, DeletionReservation
from metacontroller.plan.core.desired import Identity
from metacontroller.plan.core.outcome import Outcome, Refusal, Result, State
from metacontroller.plan.core.parent_edits import MetadataEdit, StatusEdit
from metacontroller.plan.core.plan import NOTHING_TO_DO, OptionalCreate, Plan, Stage, Step, Stops
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.writes import Write
from metacontroller.runtime import logs
from metacontroller.runtime.fan_out import one_by_one
from metacontroller.sync.context import SyncContext
from metacontroller.sync.parent import SyncedParent
from metacontroller.sync.writer import Writer


class _Attempt(NamedTuple):
    """What came of one step."""

    result: Result
    stops: Stops = Stops.NOTHING
    """What is now left undone."""
    findings: Plan | None = None
    """The problem or the conflict that the step met."""
    refusal: Refusal | None = None


class Executor:
    """Takes the steps of one sync's plans, stage by stage, and keeps the result of each.

    It adds no step. It checks, at the last moment, that what a step was planned on still holds, and that a
    status write would change something.
    """

    def __init__(self, context: SyncContext, writer: Writer, parent: SyncedParent) -> None:
        self._context = context
        self._writer = writer
        self._ref = writer.ref
        self._parent = parent
        self._admitted = False
        self._results: list[Result] = []
        self._refusals: list[Refusal] = []
        self._plan = NOTHING_TO_DO
        """The sum of the plans so far, and of what executing them has found."""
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

    async def execute(self, plan: Plan) -> Outcome:
        """Carry out one more plan. Raises the error of a step whose failure stops the sync."""
        if plan is not NOTHING_TO_DO:
            self._plan += plan
        goes_on = True
        for stage in plan.stages:
            if goes_on:
                goes_on = await self._execute_stage(stage)
            else:
                self._results += [Result(step, State.SKIPPED) for step in stage.steps]
        return self.outcome

    async def _execute_stage(self, stage: Stage) -> bool:
        """Take a stage's steps, and say whether the plan goes on."""
        attempts: dict[int, _Attempt] = {}

        async def attempt(position: int) -> bool:
            step = stage.steps[position]
            try:
                result = await self._take(step)
            except Error as error:
                attempts[position] = self._failure(stage, step, error)
                if stage.on_failure is Stops.SYNC:
                    raise
            else:
                stops = Stops.NOTHING if result.state is State.DONE else stage.on_failure
                attempts[position] = _Attempt(result, stops)
            return attempts[position].stops is Stops.NOTHING

        run = self._context.cluster.fan_out.each if stage.at_once else one_by_one
        try:
            await run(range(len(stage.steps)), attempt)
        finally:
            # In the plan's order and not the answers', or a condition's message would change at each try.
            self._keep(
                [
                    attempts.get(position) or _Attempt(Result(step, State.SKIPPED))
                    for position, step in enumerate(stage.steps)
                ]
            )
        return all(each.stops in (Stops.NOTHING, Stops.STAGE) for each in attempts.values())

    def _keep(self, attempts: list[_Attempt]) -> None:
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
            # The server is out of reach, and each further step would wait for it in vain.
            return failed._replace(stops=Stops.PLAN, findings=Plan(problems=[Problem.of(error)]))
        if stage.may_retry and isinstance(step, Write):
            # A copy, since the original's traceback leads back to this executor.
            copy = ApiError(error.code, error.reason, str(error), error.causes)
            return failed._replace(refusal=Refusal(step, copy))
        problem = Problem.refusal(stage.purpose, error) if stage.purpose else Problem.of(error)
        return failed._replace(findings=Plan(problems=[problem]))

    async def _take(self, step: Step) -> Result:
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
        if write.follows and write.follows not in self._done:
            return Result(write, State.SKIPPED)
        finalizer = write.needs_finalizer
        if finalizer and finalizer not in self._parent.current.finalizers:
            if self._parent.current.terminating:
                raise Conflict(f"{self._ref} was deleted during the sync")
            # The step that should have added it has reported why it could not.
            return Result(write, State.SKIPPED)
        # A deletion that the server had already begun takes no notice of a finalizer that came after.
        finalizer_is_new = finalizer is not None and finalizer not in self._parent.first_finalizers
        if write.needs_live_parent or finalizer_is_new:
            await self._parent.confirm_alive()
        written = await self._send_or_conflict(write)
        self._done.add((write.resource.group_kind, write.key))
        if written.obj.uid == self._parent.current.uid:
            # A decorator has patched its own object, which is nobody else's edit.
            self._parent.current = written.obj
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
        for each in step.deletions:
            self._still_wanted(each)
        limiter = self._context.guards.limiter
        counted = [each.deletion for each in step.deletions if each.counts]
        names = {deletion.obj.uid: str(deletion) for deletion in counted}
        later = {each.deletion.obj.uid: str(each.deletion) for each in step.later if each.counts}
        admitted = limiter.admit(self._ref, names, self._context.clock.unix_time(), later)
        if admitted and counted and limiter.limit:
            # First, so that no crash can forget a deletion.
            await self._context.save_limiter()
            admitted = limiter.stands(self._ref)
        if not admitted:
            self._plan += Plan(held=counted)
            return Result(step, State.SKIPPED)
        self._admitted = True
        return Result(step, State.DONE)

    async def _delete(self, step: CheckedDeletion) -> Result:
        current = step
        uid = step.deletion.obj.uid
        if step.counts and not self._admitted:
            return Result(step, State.SKIPPED)
        if step.deletion.cause.is_reply:
            try:
                current = self._still_wanted(step)
            except Conflict:
                self._context.guards.limiter.refund(uid)
                raise
        write = current.write()
        written = await self._send_or_conflict(write)
        self._context.guards.limiter.confirm(uid)
        if written.gone:
            self._done.add((write.resource.group_kind, write.key))
        return Result(step, State.DONE, write, written.obj)

    def _still_wanted(self, step: CheckedDeletion) -> CheckedDeletion:
        """The deletion for the child as it is now. Raises Conflict if it or the parent has been edited."""
        if not self._parent.gone:
            self._parent.check_unedited()
        return step.on_version(self._context.caches.child(step.deletion.resource, step.deletion.obj.key))

    async def _send_or_conflict(self, write: Write) -> Written:
        try:
            return await self._writer.write(write)
        except ApiError as error:
            # These only show that the cache was behind. A create's 404 is a missing namespace.
            if error.code == 409 or (error.code == 404 and write.action != "create"):
                raise Conflict(f"{write.target}: {error}") from error
            refusal = ApiError(
                error.code, error.reason, write.without_generated_name(str(error)), error.causes
            )
            raise refusal.during(f"{write.action} {write.target}") from error
