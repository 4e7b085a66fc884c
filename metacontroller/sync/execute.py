"""Carries out plans. This is the only code that calls `Writer.write`."""

from collections.abc import Awaitable, Callable

from metacontroller.kube.cluster import Written
from metacontroller.kube.events import publishable
from metacontroller.model import jsontext
from metacontroller.model.errors import ApiError, Conflict, Error
from metacontroller.model.objects import CachedObject, content_hash
from metacontroller.plan.findings import NO_CONCLUSION, NO_FOLLOWUP, Learnt
from metacontroller.plan.outcome import Outcome, Refusal, Result, State
from metacontroller.plan.ownership.deletion import Admission, CheckedDeletion, Deletion
from metacontroller.plan.parent import (
    KnownStatus,
    MetadataEdit,
    StatusEdit,
    edit_metadata,
    edit_status,
    status_of,
)
from metacontroller.plan.problems import Problem
from metacontroller.plan.stages import OptionalCreate, Plan, Stage, Step, Stops
from metacontroller.plan.writes import Write
from metacontroller.runtime import logs
from metacontroller.sync.environment import Environment
from metacontroller.sync.writer import Writer

_Edit = Callable[[CachedObject], Awaitable[tuple[Write | None, CachedObject]]]
"""Edits one version of the parent. It returns its write, if one was needed, and the parent afterwards."""


class Executor:
    """Takes the steps of one sync's plans in order, and keeps the result of each.

    It adds no step. It checks, at the last moment, that what a step was planned on still holds, and that a
    status write would change something.
    """

    def __init__(
        self,
        env: Environment,
        writer: Writer,
        parent: CachedObject,
        known_status: KnownStatus | None,
        *,
        parent_gone: bool,
    ) -> None:
        self._env = env
        self._writer = writer
        self._ref = writer.ref
        self._parent = parent
        """It follows our own writes, and changes of its status."""
        self._first_finalizers = parent.finalizers
        self._parent_gone = parent_gone
        self._parent_edited = False
        self._parent_confirmed = False
        self._known_status = known_status
        self._admitted = False
        self._results: list[Result] = []
        self._problems: list[Problem] = []
        self._refusals: list[Refusal] = []
        self._held: list[Deletion] = []
        self._conflict: str | None = None
        self._conclusion = NO_CONCLUSION
        self._followup = NO_FOLLOWUP
        self._learnt: Learnt | None = None

    @property
    def outcome(self) -> Outcome:
        """What has come of all plans so far."""
        return Outcome(
            parent=self._parent,
            parent_gone=self._parent_gone,
            parent_edited=self._parent_edited,
            results=tuple(self._results),
            problems=tuple(self._problems),
            refusals=tuple(self._refusals),
            held=self._held,
            conflict=self._conflict,
            conclusion=self._conclusion,
            followup=self._followup,
            learnt=self._learnt,
            known_status=self._known_status,
        )

    async def execute(self, plan: Plan) -> Outcome:
        """Carry out one more plan. Raises the error of a step whose failure stops the sync."""
        self._problems += plan.problems
        self._conflict = plan.conflict or self._conflict
        self._conclusion = plan.conclusion or self._conclusion
        self._followup = plan.followup or self._followup
        self._learnt = plan.learnt or self._learnt
        stopped = Stops.NOTHING
        for stage in plan.stages:
            if stopped is Stops.STAGE:
                stopped = Stops.NOTHING
            for step in stage.steps:
                if stopped is Stops.NOTHING:
                    stopped = await self._attempt(stage, step)
                else:
                    self._results.append(Result(step, State.SKIPPED))
        return self.outcome

    async def _attempt(self, stage: Stage, step: Step) -> Stops:
        """Take one step, and say what is now left undone."""
        try:
            result = await self._take(step)
        except Error as error:
            self._results.append(
                Result(step, State.CONFLICT if isinstance(error, Conflict) else State.FAILED)
            )
            if stage.on_failure is Stops.SYNC:
                raise
            return self._note_failure(stage, step, error)
        self._results.append(result)
        return Stops.NOTHING if result.state is State.DONE else stage.on_failure

    def _note_failure(self, stage: Stage, step: Step, error: Error) -> Stops:
        if isinstance(error, Conflict):
            self._conflict = str(error)
        elif not isinstance(error, ApiError):
            # The server is out of reach, and each further step would wait for it in vain.
            self._problems.append(Problem.of(error))
            return Stops.PLAN
        elif stage.may_retry and isinstance(step, Write):
            # A copy, since the original's traceback leads back to this executor.
            copy = ApiError(error.code, error.reason, str(error), error.causes)
            self._refusals.append(Refusal(step, copy))
        else:
            self._problems.append(
                Problem.refusal(stage.purpose, error) if stage.purpose else Problem.of(error)
            )
        return stage.on_failure

    async def _take(self, step: Step) -> Result:
        match step:
            case Write():
                return await self._write(step)
            case Admission():
                return await self._admit(step)
            case CheckedDeletion():
                return await self._delete(step)
            case MetadataEdit():
                return await self._edit_metadata(step)
            case StatusEdit():
                return await self._edit_status(step)
            case OptionalCreate():
                return await self._create_if_allowed(step)

    # Children

    async def _write(self, write: Write) -> Result:
        finalizer = write.needs_finalizer
        if finalizer and finalizer not in self._parent.finalizers:
            if self._parent.terminating:
                raise Conflict(f"{self._ref} was deleted during the sync")
            # The step that should have added it has reported why it could not.
            return Result(write, State.SKIPPED)
        # A deletion that the server had already begun takes no notice of a finalizer that came after.
        finalizer_is_new = finalizer is not None and finalizer not in self._first_finalizers
        if write.needs_live_parent or finalizer_is_new:
            await self._confirm_parent()
        written = await self._send_or_conflict(write)
        if written.obj.uid == self._parent.uid:
            # A decorator has patched its own object, which is nobody else's edit.
            self._parent = written.obj
        return Result(write, State.DONE, write, written.obj)

    async def _create_if_allowed(self, step: OptionalCreate) -> Result:
        try:
            written = await self._send(step.write)
        except ApiError as error:
            if error.denied or error.code == 404:
                logs.once(step.consequence)
            elif error.code != 409:
                raise
            return Result(step, State.DONE)
        return Result(step, State.DONE, step.write, written.obj)

    async def _admit(self, step: Admission) -> Result:
        for each in step.deletions:
            self._still_wanted(each)
        limiter = self._env.limiter
        counted = [each.deletion for each in step.deletions if each.counts]
        names = {deletion.obj.uid: str(deletion) for deletion in counted}
        later = {each.deletion.obj.uid: str(each.deletion) for each in step.later if each.counts}
        if not limiter.admit(self._ref, names, self._env.clock.unix_time(), later):
            self._held = counted
            return Result(step, State.SKIPPED)
        if counted and limiter.limit:
            # First, so that no crash can forget a deletion.
            await self._env.save_limiter()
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
                self._env.limiter.refund(uid)
                raise
        write = current.write()
        written = await self._send_or_conflict(write)
        self._env.limiter.confirm(uid)
        return Result(step, State.DONE, write, written.obj)

    def _still_wanted(self, step: CheckedDeletion) -> CheckedDeletion:
        """The deletion for the child as it is now. Raises Conflict if it or the parent has been edited."""
        if not self._parent_gone:
            self._check_parent_is_unedited()
        return step.on_version(self._env.caches.child(step.deletion.resource, step.deletion.obj.key))

    # The parent

    def _check_parent_is_unedited(self) -> None:
        current = self._env.caches.parent(self._ref)
        if current and current.body and not self._parent_edited and not self._is_edited(current):
            if current.version != self._parent.version:
                # So that a long run of deletions compares each version once.
                self._parent = current
            if not self._env.spec.type.pauses(current):
                return
        raise Conflict(f"{self._ref} was edited during the sync")

    def _is_edited(self, newer: CachedObject) -> bool:
        """Whether more than its status differs. The generation misses labels and a ConfigMap's data."""
        if newer.content_version == self._parent.content_version:
            return False
        return content_hash(newer) != content_hash(self._parent)

    async def _confirm_parent(self) -> None:
        """Raises Conflict unless the server says that the parent lives. The cache may be behind."""
        if self._parent_confirmed:
            return
        live = await self._writer.live_parent()
        if live is None or live.uid != self._parent.uid or live.terminating:
            self._env.cluster.invalidate(*self._ref, self._env.caches.writer_id(self._ref))
            raise Conflict(f"{self._ref} is being deleted")
        self._parent_confirmed = True

    async def _edit_metadata(self, edit: MetadataEdit) -> Result:
        async def attempt(parent: CachedObject) -> tuple[Write | None, CachedObject]:
            write = edit_metadata(self._ref.resource, parent, edit)
            if write is None:
                return None, parent
            written = await self._send(write)
            self._parent_gone = written.gone
            self._parent_confirmed = False
            return write, written.obj

        return await self._edit_parent(edit, "update", attempt)

    async def _edit_status(self, step: StatusEdit) -> Result:
        edit = step.with_messages(publishable)

        async def attempt(parent: CachedObject) -> tuple[Write | None, CachedObject]:
            write, unchanged = edit_status(self._ref.resource, parent, edit, self._known_status)
            if write is None or await self._is_only_pruned(write, parent):
                self._known_status = unchanged
                return None, parent
            written = await self._send(write)
            stored = status_of(written.obj.decode())
            self._known_status = KnownStatus(unchanged.sent, jsontext.digest(stored))
            return write, written.obj

        return await self._edit_parent(step, "write the status of", attempt)

    async def _is_only_pruned(self, write: Write, parent: CachedObject) -> bool:
        """After a restart, a status may differ by no more than what the server drops from it."""
        if self._known_status is not None or self._writer.written:
            return False
        writer = self._env.caches.writer_id(self._ref)
        trial = await self._env.cluster.write(
            write.verb, write.resource, write.key, write.body, writer=writer, base=write.base, dry_run=True
        )
        self._note_warnings(write, trial)
        return jsontext.same(status_of(trial.obj.decode()), status_of(parent.decode()))

    async def _edit_parent(self, step: Step, doing: str, attempt: _Edit) -> Result:
        """Apply an edit to the newest known version of the parent, and after a conflict to a newer one."""
        if self._parent_gone:
            return Result(step, State.DONE)
        made: Write | None = None

        async def on_version(parent: CachedObject) -> CachedObject:
            nonlocal made
            if self._is_edited(parent):
                self._parent_edited = True
            made, stored = await attempt(parent)
            return stored

        try:
            self._parent = await self._env.cluster.edit(self._ref.resource, self._newest_parent(), on_version)
        except ApiError as error:
            raise error.during(f"{doing} {self._ref}") from error
        return Result(step, State.DONE, made, self._parent if made else None)

    def _newest_parent(self) -> CachedObject:
        cached = self._env.caches.parent(self._ref)
        if (
            cached
            and cached.body
            and cached.uid == self._parent.uid
            and cached.content_version != self._parent.content_version
        ):
            return cached
        return self._parent

    # Sending

    async def _send_or_conflict(self, write: Write) -> Written:
        try:
            return await self._send(write)
        except ApiError as error:
            # These only show that the cache was behind. A create's 404 is a missing namespace.
            if error.code == 409 or (error.code == 404 and write.action != "create"):
                raise Conflict(f"{write.target}: {error}") from error
            refusal = ApiError(
                error.code, error.reason, write.without_generated_name(str(error)), error.causes
            )
            raise refusal.during(f"{write.action} {write.target}") from error

    async def _send(self, write: Write) -> Written:
        written = await self._writer.write(write)
        self._note_warnings(write, written)
        return written

    def _note_warnings(self, write: Write, written: Written) -> None:
        for warning in written.warnings:
            # That field is ours, not the hook's, and a schema is free to leave it out.
            if "status.observedGeneration" not in warning:
                self._problems.append(Problem("ServerWarning", f"{write.target}: {warning}", failing=False))
