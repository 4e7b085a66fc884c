"""Carries out one sync's writes and probes, and logs each write."""

from typing import TypeVar

from metacontroller.kube.cluster import Written
from metacontroller.model.errors import ApiError, Conflict
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.plan import diffs, paths
from metacontroller.plan.writes import Answer, DryRun, NeedsServer, Problem, Write
from metacontroller.reconcile.binding import Binding
from metacontroller.reconcile.contract import ParentRef
from metacontroller.reconcile.report import Report
from metacontroller.runtime import logs, metrics
from metacontroller.runtime.logs import log

T = TypeVar("T")
_MOST_PATHS_LOGGED = 50


class Writer:
    def __init__(self, binding: Binding, ref: ParentRef) -> None:
        self.report = Report()
        self._binding, self._ref = binding, ref

    async def write(self, write: Write) -> Written:
        """Raises ApiError if the server refuses."""
        self.report.guard(write.resource, filter(None, [write.before]))
        written = await self._send(write)
        self._pass_on(write.target, written.warnings)
        return written

    async def write_or_stale(self, write: Write) -> Written:
        try:
            return await self.write(write)
        except ApiError as error:
            if is_stale(write.action == "create", error):
                raise Conflict(f"{write.target}: {error}") from error
            raise error.during(f"{write.action} {write.target}") from error

    async def ask(self, decision: NeedsServer[T]) -> T:
        """Run a decision to its end, answering its probes."""
        try:
            probe = next(decision)
            while True:
                probe = decision.send(await self._answer(probe))
        except StopIteration as done:
            result: T = done.value
            return result

    async def dry_run(self, probe: DryRun) -> CachedObject:
        written = await self._binding.cluster.write(
            probe.verb, probe.resource, probe.key, probe.body, dry_run=True
        )
        if probe.verb == "status":
            self._pass_on(probe.resource.describe(probe.key), written.warnings)
        return written.obj

    async def read(self, resource: Resource, known: CachedObject) -> CachedObject:
        """The body of an object that the cache has no reason to hold, or has in another API version."""
        found = await self._binding.cluster.api.read(resource, known.key)
        if found is None or found.version != known.version:
            self._binding.cluster.invalidate(resource, known.key)
            raise Conflict(f"{resource.describe(known.key)} changed")
        return found

    async def _send(self, write: Write) -> Written:
        binding = self._binding
        written = await binding.cluster.write(write.verb, write.resource, write.key, write.body)
        self.report.writes.append(write)
        verb = "update" if write.verb == "status" else write.verb
        binding.series.of(metrics.WRITES, *binding.series.controller, verb).inc()
        diff = {"diff": self.report.scrub(diffs.unified(write))} if logs.wants(logs.DIFFS) else {}
        target = write.resource.describe(write.key if write.key[1] else written.obj.key)
        log_write(binding.label, str(self._ref), write, target, **diff)
        return written

    async def _answer(self, probe: DryRun) -> Answer:
        try:
            return (await self.dry_run(probe)).decode()
        except ApiError as error:
            creating = probe.verb == "create" or "uid" not in probe.body["metadata"]
            if not creating and is_stale(creating, error):
                raise Conflict(f"{probe.resource.describe(probe.key)}: {error}") from error
            return error

    def _pass_on(self, target: str, warnings: tuple[str, ...]) -> None:
        for warning in warnings:
            # That one is ours, not the hook's, and a schema is free to leave it out.
            if "status.observedGeneration" not in warning:
                self.report.problems.append(Problem("ServerWarning", f"{target}: {warning}", failing=False))


def log_write(controller: str, parent: str, write: Write, target: str, **more: str) -> None:
    changed = [paths.format_path(path) for path in write.paths[:_MOST_PATHS_LOGGED]]
    told = {"action": write.action, "object": target, "reason": write.reason, "paths": changed}
    log.info("write", controller=controller, parent=parent, **told, **more)


def is_stale(creating: bool, error: ApiError) -> bool:
    """Whether a refusal only shows that the cache was behind. A create's 404 is a missing namespace."""
    return error.code == 409 or (error.code == 404 and not creating)
