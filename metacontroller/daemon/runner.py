"""The life of one controller object: start it, restart it when its spec changes, and say how it is."""

import asyncio
import random
import time
from contextlib import AsyncExitStack

from metacontroller.daemon.release import Release
from metacontroller.daemon.status import Readiness, StatusWriter, describe, restore_limiter
from metacontroller.kube.events import Recorder, publishable
from metacontroller.model import names
from metacontroller.model.backoff import Backoff
from metacontroller.model.errors import Error, InvalidSpec, NotReady
from metacontroller.model.objects import CachedObject, Resource, dig
from metacontroller.model.status import condition_of
from metacontroller.plan.types import read_controller
from metacontroller.reconcile.binding import Binding, bind, resolve
from metacontroller.reconcile.contract import ParentRef, Services
from metacontroller.reconcile.workers import Workers
from metacontroller.runtime import logs, metrics
from metacontroller.runtime.logs import log
from metacontroller.runtime.tasks import background, unless, wait

GRACE_SECONDS = 5
_RETRY = Backoff(0.5, 3)
_TICK_SECONDS = 0.5
_OPTIONAL_SECONDS = 5


class Runner:
    def __init__(
        self,
        resource: Resource,
        obj: CachedObject,
        services: Services,
        events: Recorder,
        status: StatusWriter,
    ) -> None:
        self.resource, self.obj = resource, obj
        self.limiter = restore_limiter(obj)
        self.workers: Workers | None = None
        self._readiness: Readiness | None = None
        self._services, self._events, self._status = services, events, status
        self._log = log.bind(controller=f"{resource.kind}/{obj.name}")
        self._outdated = asyncio.Event()
        self._retired = False

    @property
    def readiness(self) -> Readiness | None:
        """None until the first attempt to start has ended."""
        if self._readiness and self.workers:
            denial = next((each.message for each in self.workers.failing.values() if each.denied), None)
            return self._readiness._replace(reason="Forbidden", message=denial) if denial else self._readiness
        return self._readiness

    def update(self, obj: CachedObject) -> None:
        old, self.obj = self.obj, obj
        unguarded = names.RELEASE_PARENTS in old.finalizers and names.RELEASE_PARENTS not in obj.finalizers
        if (obj.generation, obj.terminating) != (old.generation, old.terminating) or unguarded:
            self._outdated.set()
        elif self.workers and obj.our_annotations.get(names.RESYNC_AT) not in (
            None,
            old.our_annotations.get(names.RESYNC_AT),
        ):
            self.workers.resync_all()
        self._approve()

    def retire(self) -> None:
        self._retired = True
        self._outdated.set()

    async def run(self) -> None:
        """Until retired."""
        failures = 0
        async with background() as tasks:
            tasks.start(self._report())
            while not self._retired:
                self._outdated.clear()
                obj = self.obj
                try:
                    await self._attempt(obj)
                    failures = 0
                    continue
                except Error as error:
                    self._not_ready(obj, error)
                except Exception:
                    self._log.exception("controller crashed")
                    self._not_ready(obj, InvalidSpec("internal error; the log has the details"))
                failures += 1
                await wait(self._outdated, _RETRY.delay(failures, random.random()))

    async def _attempt(self, obj: CachedObject) -> None:
        async with AsyncExitStack() as stack:
            binding = await unless(self._outdated, self._start(obj, stack))
            if binding is None:
                await self._outdated.wait()
                return
            workers = self.workers = Workers(binding, self._events)
            stack.callback(setattr, self, "workers", None)
            self._readiness = Readiness("Running", "the controller is running", obj.generation)
            self._announce("Starting", "Started")
            self._log.info("controller started", parents=len(binding.triggers.states))
            self._approve()
            async with background() as tasks:
                working = tasks.start(workers.run())
                refusal = await unless(self._outdated, self._supervise(binding))
                binding.triggers.queue.close()
                await asyncio.wait([working], timeout=GRACE_SECONDS)
        self._announce("Stopping", "Stopped")
        self._log.info("controller stopped")
        if refusal:
            raise refusal

    async def _start(self, obj: CachedObject, stack: AsyncExitStack) -> Binding | None:
        """None if there is nothing to run until the object changes."""
        label = metrics.kind_label(self.resource.kind)
        outcome = "error"
        try:
            with (
                metrics.RECONCILING.labels(label).track_inprogress(),
                metrics.RECONCILE_SECONDS.labels(label).time(),
            ):
                binding = await self._bind(obj, stack)
            outcome = "success"
            return binding
        finally:
            metrics.RECONCILES.labels(label, outcome).inc()
            metrics.RECONCILE_ERRORS.labels(label).inc(outcome == "error")

    async def _bind(self, obj: CachedObject, stack: AsyncExitStack) -> Binding | None:
        release = Release(self._services.cluster, self.resource, obj)
        if obj.terminating and release.wanted:
            await release.release_parents()
            return None
        await release.guard_controller()
        kind = read_controller(self.resource, obj)
        if kind.spec.suspend:
            self._readiness = Readiness("Suspended", "spec.suspend is true", obj.generation)
            return None
        for hook in (dig(obj.decode(), "spec", "hooks") or {}).keys() & {
            "preUpdateChild",
            "postUpdateChild",
        }:
            logs.once(f"hooks.{hook} is never called", about=obj.uid, controller=obj.name)
        return await stack.enter_async_context(bind(kind, obj, self._services, self.limiter))

    async def _supervise(self, binding: Binding) -> NotReady | None:
        """Returns when the controller must start afresh, with the reason if it may not be able to."""
        interval = self._services.defaults.discovery_interval
        interval = min(interval, _OPTIONAL_SECONDS) if binding.resolved.absent else interval
        looked_at = time.monotonic()
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            if refusal := next(filter(None, (informer.refusal for informer in binding.informers)), None):
                return refusal
            if time.monotonic() - looked_at > interval:
                looked_at = time.monotonic()
                try:
                    if await resolve(binding.kind, binding.cluster.discovery, fresh=True) != binding.resolved:
                        return None
                except NotReady as error:
                    return error
                except Error as error:
                    self._log.debug("cannot refresh discovery", error=str(error))

    def _not_ready(self, obj: CachedObject, error: Error) -> None:
        reason = type(error).__name__ if isinstance(error, NotReady) else "ResourceNotFound"
        readiness = Readiness(reason, publishable(str(error)), obj.generation)
        if readiness != self._readiness:
            self._log.error("controller not ready", reason=reason, error=readiness.message)
        self._readiness = readiness
        self._events.record(
            self.resource, obj, "CreateError", f"Cannot create new controller: {error}", warning=True
        )

    def _announce(self, *reasons: str) -> None:
        for reason in reasons:
            self._events.record(
                self.resource, self.obj, reason, f"{reason} controller: {self.obj.name}", warning=False
            )

    def _approve(self) -> None:
        if self.workers:
            parents = self.limiter.approve(self.obj.our_annotations.get(names.APPROVE_DELETIONS, ""))
            refs = [each for each in parents if isinstance(each, ParentRef)]
            self.workers.binding.triggers.wake(refs, "deletions approved")

    async def _report(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            obj, readiness = self.obj, self.readiness
            # Between two runs, the last status stands.
            if readiness and not self._retired and (self.workers or not readiness.ready):
                live = obj.decode()
                status = describe(readiness, self.workers, self.limiter, live.get("status") or {})
                if dig(condition_of(status, "AdoptionIdle"), "status") == "True":
                    advice = "nothing is left to adopt; a finished migration can turn adoptionPolicy off"
                    logs.once(advice, about=obj.uid, controller=obj.name)
                await self._status.write(obj, live, status)
