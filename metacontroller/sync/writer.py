"""Sends one sync's writes, or in a preview holds them back."""

from metacontroller.kube.write_client import WriteClient, Written
from metacontroller.model import jsontext, objects
from metacontroller.model.errors import ApiError
from metacontroller.model.objects import REVISIONS, CachedObject
from metacontroller.model.reports import Reason
from metacontroller.model.status import status_of
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.writes import Write
from metacontroller.plan.update import dry_run
from metacontroller.runtime import metrics
from metacontroller.sync import events
from metacontroller.sync.context import SyncContext


class Writer:
    """Sends each write to the API server, and logs and counts it. Only the executor calls it.

    Children and patches are written with the client that it is handed, and with no other. Only the parent
    itself and our ControllerRevisions are written with the daemon's own.
    """

    def __init__(self, context: SyncContext, ref: ParentRef, children: WriteClient) -> None:
        self.ref = ref
        self.children = children
        self.written: list[Write] = []
        """What has been written so far. It is all that is left of a sync that is cancelled."""
        self.warnings: list[Problem] = []
        """Those that the server has sent along with its answers."""
        self._context = context
        self._id = context.caches.writer_id(ref)

    async def write(self, write: Write) -> Written:
        """Make one write. Raises ApiError if the server refuses."""
        written = await self._send(write, dry_run=False)
        self.written.append(write)
        series = self._context.series
        verb = "update" if write.verb == "status" else write.verb
        series.of(metrics.WRITES, *series.controller, verb).inc()
        # Only the server knows a generated name.
        key = write.key if write.name else written.obj.key
        events.log_write(self._context.controller.label, str(self.ref), write, write.resource.describe(key))
        return written

    async def dry_run(self, write: Write) -> Written:
        """What the server would make of a write. Raises ApiError if it would refuse."""
        return await self._send(write, dry_run=True)

    async def live_parent(self) -> CachedObject | None:
        """The parent as the server has it now."""
        return await self._context.cluster.api.read(*self.ref)

    async def _send(self, write: Write, *, dry_run: bool) -> Written:
        is_bookkeeping = write.resource == REVISIONS or (
            (write.resource, write.key) == self.ref and write.action != "patch"
        )
        client = self._context.cluster.client if is_bookkeeping else self.children
        written = await client.write(write, writer=self._id, dry_run=dry_run)
        for warning in written.warnings:
            # That field is ours, not the hook's, and a schema is free to leave it out.
            if "status.observedGeneration" not in warning:
                self.warnings.append(
                    Problem(Reason.SERVER_WARNING, f"{write.target}: {warning}", failing=False)
                )
        return written


class DryRunWriter(Writer):
    """Has the server validate each write, and answers as if it had been made."""

    async def write(self, write: Write) -> Written:
        trial = await self._validate(write)
        self.written.append(write)
        obj = self._as_written(write, trial.obj if trial else None)
        if write.action == "adopt":
            for informer in self._context.cluster.informers.holding(write.resource, write.key):
                informer.cache.assume(obj)
        return Written(obj, write.verb == "delete", trial.warnings if trial else ())

    async def live_parent(self) -> CachedObject | None:
        """The parent that is previewed, which may exist only in a file."""
        return self._context.caches.parent(self.ref)

    def _as_written(self, write: Write, answer: CachedObject | None) -> CachedObject:
        expected = write.outcome()
        if expected is None:
            assert write.before
            return write.before
        if answer and (write.resource, write.key) != self.ref:
            return answer
        if answer and write.action == "status":
            # The rest of the answer is the stored parent's, which lacks what a file proposes.
            expected = {**expected, "status": status_of(answer.decode())}
        return objects.parse(write.resource, jsontext.encode(expected))

    async def _validate(self, write: Write) -> Written | None:
        """Raises what the server finds invalid. Other refusals may be due to the writes that we held back."""
        if write.verb == "delete" or (write.before and not write.before.version):
            return None
        try:
            return await self.dry_run(write)
        except ApiError as error:
            if error.code in (400, 422) and not dry_run.inconclusive(error):
                raise
            return None
