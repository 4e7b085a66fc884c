"""Edits the parent for the executor, and checks that nobody has edited or deleted it during the sync."""

from collections.abc import Awaitable, Callable, Container

from msgspec.structs import replace

from metacontroller.kube.events import publishable
from metacontroller.model import jsontext
from metacontroller.model.errors import ApiError, Conflict
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, content_hash
from metacontroller.model.status import conditions_of, status_of
from metacontroller.plan.core.outcome import Result, State
from metacontroller.plan.core.parent_edits import (
    READY_TYPES,
    KnownStatus,
    MetadataEdit,
    StatusEdit,
    edit_metadata,
    edit_status,
)
from metacontroller.plan.core.plan import Step
from metacontroller.plan.core.writes import Purpose, Write
from metacontroller.sync.context import SyncContext
from metacontroller.sync.writer import Writer

_Edit = Callable[[CachedObject], Awaitable[tuple[Write | None, CachedObject]]]
"""Edits one version of the parent. Returns the write, if one was needed, and the resulting parent."""


class SyncedParent:
    """Tracks the parent during one sync: records our own writes, and detects edits by others."""

    def __init__(
        self,
        context: SyncContext,
        writer: Writer,
        parent: CachedObject,
        known_status: KnownStatus | None,
        *,
        gone: bool,
    ) -> None:
        self._first = parent
        self._disturbed = False
        """Whether someone else has changed the parent in any way during the sync."""
        self.current = parent
        """The parent's latest version in this sync, including our own writes and any change of its status."""
        self.first_finalizers = parent.finalizers
        self.gone = gone
        self.edited = False
        """Whether one of our writes found that someone else had changed more than its status."""
        self.known_status = known_status
        self._confirmed = False
        self._context = context
        self._writer = writer
        self._ref = writer.ref

    def check_unedited(self) -> None:
        """Raise Conflict if the cache shows that the parent has been edited, paused or deleted."""
        cached = self._context.caches.parent(self._ref)
        if cached and cached.body and not self.edited and not self._is_edited(cached):
            if cached.version != self.current.version:
                # Remember this version, so that a long run of deletions compares its content only once.
                self.current = cached
                self._disturbed = True
            if not self._context.controller.type.pauses(cached):
                return
        raise Conflict(f"{self._ref} was edited during the sync")

    def note_patched(self, parent: CachedObject) -> None:
        """Record the answer to our own patch of the parent, which may include someone else's change too."""
        self.current = parent
        self._disturbed = True

    def is_leaving(self) -> bool:
        """Whether the cache shows that the parent has been deleted since this sync last saw it."""
        if self.gone:
            return False
        cached = self._context.caches.parent(self._ref)
        return (
            cached is None or cached.uid != self.current.uid or cached.terminating > self._first.terminating
        )

    def has_only_new_conditions(self) -> bool:
        """Whether only we have changed the parent during the sync, and in its status only our conditions."""
        controller = self._context.controller.type
        ours = ["Synced"] * controller.synced_condition + [*READY_TYPES] * controller.ready_condition
        cached = self._context.caches.parent(self._ref)
        if (
            not ours
            or self._disturbed
            or cached is None
            or cached.content_version != self.current.content_version
        ):
            return False
        return jsontext.same(_status_without(self._first, ours), _status_without(self.current, ours))

    def _is_edited(self, newer: CachedObject) -> bool:
        """Whether `newer` differs from the current parent in more than its status.

        The generation cannot tell us, because it ignores labels and a ConfigMap's data.
        """
        if newer.content_version == self.current.content_version:
            return False
        return content_hash(newer) != content_hash(self.current)

    async def confirm_alive(self) -> None:
        """Raise Conflict if the parent is gone or being deleted.

        This asks the server, as the cache may lag.
        """
        if self._confirmed:
            return
        live = await self._writer.live_parent()
        if live is None or live.uid != self.current.uid or live.terminating:
            self._context.cluster.client.invalidate(*self._ref, self._context.caches.writer_id(self._ref))
            raise Conflict(f"{self._ref} is being deleted")
        self._confirmed = True

    async def edit_metadata(self, edit: MetadataEdit) -> Result:
        """Change the parent's labels, annotations or finalizers."""

        async def attempt(parent: CachedObject) -> tuple[Write | None, CachedObject]:
            write = edit_metadata(self._ref.resource, parent, edit)
            if write is None:
                return None, parent
            written = await self._writer.write(replace(write, purpose=Purpose.BOOKKEEPING))
            self.gone = written.gone
            self._confirmed = False
            return write, written.obj

        return await self._edit(edit, "update", attempt)

    async def edit_status(self, step: StatusEdit) -> Result:
        """Write the parent's status, unless that would change nothing.

        Raises Conflict after the write if the hook has not seen another writer's change of a shared status.
        """
        edit = step.with_messages(publishable)
        is_overtaken = False

        async def attempt(parent: CachedObject) -> tuple[Write | None, CachedObject]:
            nonlocal is_overtaken
            on_this_version = edit.outdated() if self.edited else edit
            write, unchanged = edit_status(self._ref.resource, parent, on_this_version, self.known_status)
            write = write and replace(write, purpose=Purpose.BOOKKEEPING)
            if write is None or await self._is_only_pruned(write, parent):
                self.known_status = unchanged
                return None, parent
            written = await self._writer.write(write)
            is_overtaken = edit.returned is not None and edit.is_overtaken_in(parent)
            stored = status_of(written.obj.decode())
            self.known_status = KnownStatus(unchanged.sent, jsontext.digest(stored))
            return write, written.obj

        result = await self._edit(step, "write the status of", attempt)
        if is_overtaken:
            raise Conflict(f"the status of {self._ref} changed during the sync")
        return result

    async def _is_only_pruned(self, write: Write, parent: CachedObject) -> bool:
        """Whether a status differs from the stored one only in fields that the server prunes.

        After a restart we no longer know what the server made of our last status. A dry run finds out, so
        that the restart does not cause a needless write.
        """
        if self.known_status is not None or self._writer.written:
            return False
        trial = await self._writer.dry_run(write)
        return jsontext.same(status_of(trial.obj.decode()), status_of(parent.decode()))

    async def _edit(self, step: Step, operation: str, attempt: _Edit) -> Result:
        """Apply an edit to the newest known version of the parent, and retry it after a conflict."""
        if self.gone:
            return Result(step, State.DONE)
        sent_write: Write | None = None

        async def on_version(parent: CachedObject) -> CachedObject:
            nonlocal sent_write
            self._disturbed |= parent.version != self.current.version
            if self._is_edited(parent):
                self.edited = True
            sent_write, stored = await attempt(parent)
            return stored

        try:
            self.current = await self._context.cluster.edit(self._ref.resource, self._newest(), on_version)
        except ApiError as error:
            raise error.during(f"{operation} {self._ref}") from error
        return Result(step, State.DONE, sent_write, self.current if sent_write else None)

    def _newest(self) -> CachedObject:
        cached = self._context.caches.parent(self._ref)
        if (
            cached
            and cached.body
            and cached.uid == self.current.uid
            and cached.content_version != self.current.content_version
        ):
            return cached
        return self.current


def _status_without(parent: CachedObject, condition_types: Container[str]) -> Object:
    status = status_of(parent.decode())
    conditions = [each for each in conditions_of(status) if each.get("type") not in condition_types]
    return status | {"conditions": conditions, "observedGeneration": None}
