"""The daemon's own sync, with every write held back."""

from metacontroller.kube.cluster import Written
from metacontroller.model import jsontext, objects
from metacontroller.model.errors import ApiError
from metacontroller.plan.apply import dry_run
from metacontroller.plan.writes import Write
from metacontroller.reconcile.binding import Binding
from metacontroller.reconcile.contract import ParentRef
from metacontroller.reconcile.report import Report
from metacontroller.reconcile.state import ParentState
from metacontroller.reconcile.sync import Sync
from metacontroller.reconcile.turn import Turn
from metacontroller.reconcile.writer import Writer


class _Pretender(Writer):
    async def _send(self, write: Write) -> Written:
        warnings = await self._validated(write)
        self.report.writes.append(write)
        outcome = write.outcome()
        obj = objects.parse(write.resource, jsontext.encode(outcome)) if outcome else write.before
        assert obj
        if write.action == "adopt":
            for informer in self._binding.cluster.informers.holding(write.resource, write.key):
                informer.cache.assume(obj)
        return Written(obj, write.verb == "delete", warnings)

    async def _validated(self, write: Write) -> tuple[str, ...]:
        """Raises what the server finds invalid. Other refusals may be due to the writes that we held back."""
        if write.verb == "delete":
            return ()
        try:
            cluster = self._binding.cluster
            return (
                await cluster.write(write.verb, write.resource, write.key, write.body, dry_run=True)
            ).warnings
        except ApiError as error:
            if error.code in (400, 422) and not dry_run.inconclusive(error):
                raise
            return ()


async def preview(binding: Binding, ref: ParentRef) -> Report:
    report = await _pretend(binding, ref)
    adoptions = [write for write in report.writes if write.action == "adopt"]
    if adoptions and not report.error:
        # What becomes of an adopted object is decided by the sync that follows, and it may be a recreation.
        report = await _pretend(binding, ref)
        report.writes[:0] = adoptions
        for write in adoptions:
            report.guard(write.resource, filter(None, [write.before]))
    return report


async def _pretend(binding: Binding, ref: ParentRef) -> Report:
    writer = _Pretender(binding, ref)
    if parent := await binding.parent(ref):
        await Sync(Turn(binding, ref, parent, ParentState(parent.uid), writer), ("plan",)).run()
    return writer.report
