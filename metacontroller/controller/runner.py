"""The life of one controller object: start it, restart it when its spec changes, and say how it is."""

import asyncio
import random
from collections.abc import Collection, Coroutine
from contextlib import AsyncExitStack, suppress

from metacontroller.controller.controller import Controller, Memory, find_resources, open_controller
from metacontroller.controller.release import Release
from metacontroller.controller.services import Services
from metacontroller.controller.shard import Shard
from metacontroller.controller.sharded_status import ShardedStatus, restore_own_limiter
from metacontroller.controller.status import Readiness, describe, restore_limiter
from metacontroller.controller.status_writer import CannotStore, StatusWriter
from metacontroller.controller.workers import Workers
from metacontroller.kube.events import Recorder
from metacontroller.model import names
from metacontroller.model.backoff import Backoff
from metacontroller.model.buckets import ALL, Buckets, bucket_of
from metacontroller.model.errors import ApiError, Conflict, Error, InternalError, NotReady
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource, dig
from metacontroller.model.status import condition_of
from metacontroller.plan.ownership import unexplained
from metacontroller.plan.parent import status_of
from metacontroller.plan.spec import ParentRef
from metacontroller.plan.types import read_controller
from metacontroller.runtime import logs, metrics
from metacontroller.runtime.logs import log
from metacontroller.runtime.tasks import background, unless, wait
from metacontroller.sync.environment import Environment

GRACE_SECONDS = 5
_RETRY = Backoff(0.5, 3)
_TICK_SECONDS = 0.5
_IDLE_SECONDS = 15
"""An idle controller's status changes only with time: its heartbeat, and the deletion limit's window."""
_OPTIONAL_SECONDS = 5
_OUTAGE_SECONDS = 5
"""A watch that fails for less than this is routine."""
_LAST_WRITE_SECONDS = 2
_UNUSED_HOOKS = ("preUpdateChild", "postUpdateChild")


class Runner:
    """Keeps the controller of one object running, on the object's latest spec."""

    def __init__(self, resource: Resource, obj: CachedObject, services: Services, events: Recorder) -> None:
        self.resource = resource
        self.obj = obj
        share = services.share
        self.limiter = restore_own_limiter(obj, share.identity) if share else restore_limiter(obj)
        self.memory = Memory.restored(obj, self.limiter)
        """It outlasts each run, so that editing the spec resets no guard against deletions."""
        self.workers: Workers | None = None
        """None unless the controller runs."""
        self._readiness: Readiness | None = None
        self._outage: tuple[float, Error] | None = None
        """Since when a watch of the running controller has been failing, and why."""
        self._services = services
        self._events = events
        self._status = StatusWriter(services, resource, lambda: self.obj, self._describe)
        self._sharded: ShardedStatus | None = None
        if share:
            self._sharded = ShardedStatus(share, self.limiter, services.clock, self._status)
        self._log = log.bind(controller=f"{resource.kind}/{obj.name}")
        self._outdated = asyncio.Event()
        self._status_may_differ = asyncio.Event()
        self._retired = False
        self._is_deleted = False

    @property
    def readiness(self) -> Readiness | None:
        """Whether the controller runs, and if not why. None until the first attempt to start has ended."""
        if self._readiness and self._readiness.ready and self.workers:
            if self._outage and self._services.clock.now() - self._outage[0] > _OUTAGE_SECONDS:
                return Readiness.of(self._outage[1], self._readiness.generation)
            for failure in self.workers.failing.values():
                if failure.denied:
                    return self._readiness._replace(reason="Forbidden", message=failure.message)
        return self._readiness

    def update(self, obj: CachedObject) -> None:
        """Take in a new version of the controller object."""
        old = self.obj
        self.obj = obj
        self._status_may_differ.set()
        edited = obj.generation != old.generation or obj.terminating != old.terminating
        lost_finalizer = (
            names.RELEASE_PARENTS in old.finalizers and names.RELEASE_PARENTS not in obj.finalizers
        )
        resync_at = obj.our_annotations.get(names.RESYNC_AT)
        if edited or lost_finalizer:
            self._outdated.set()
        elif self.workers and resync_at not in (None, old.our_annotations.get(names.RESYNC_AT)):
            self.workers.resync_all()
        self._inform_limiter()

    def retire(self, *, deleted: bool = False) -> None:
        """Have `run` return, once the running syncs have ended."""
        self._retired = True
        self._is_deleted |= deleted
        self._outdated.set()

    async def run(self) -> None:
        """Run the controller until it is retired, starting it again whenever it changes or fails."""
        failures = 0
        async with background() as tasks:
            tasks.start(self._keep_status())
            while not self._retired:
                self._outdated.clear()
                obj = self.obj
                try:
                    await self._attempt(obj)
                    failures = 0
                    continue
                except Conflict as conflict:
                    self._log.debug("the controller changed while it started", error=str(conflict))
                except Error as error:
                    self._not_ready(obj, error)
                except Exception:
                    self._log.exception("controller crashed")
                    self._not_ready(obj, InternalError("internal error; the log has the details"))
                failures += 1
                await wait(self._outdated, _RETRY.delay(failures, random.random()))
            await self._report_stopped()

    async def _attempt(self, obj: CachedObject) -> None:
        """One run, from loading the caches until the spec or the cluster's resources change."""
        async with AsyncExitStack() as stack:
            controller = await unless(self._outdated, self._start_measured(obj, stack))
            if controller is None:
                await self._outdated.wait()
                return
            workers = Workers(controller, self._services.defaults, self._events, self._status_may_differ)
            self.workers = workers
            stack.callback(setattr, self, "workers", None)
            stack.callback(setattr, self, "_outage", None)
            self._become(Readiness("Running", "the controller is running", obj.generation))
            self._record_events("Starting", "Started")
            self._log.info("controller started", parents=len(controller.handlers.memos))
            self._inform_limiter()
            async with background() as tasks:
                if workers.shard:
                    tasks.start(self._follow_share(workers, workers.shard, stack))
                working = tasks.start(workers.run())
                refusal = await unless(self._outdated, self._supervise(controller.env))
                controller.handlers.queue.close()
                await asyncio.wait([working], timeout=GRACE_SECONDS)
            if self._retired:
                await self._report_stopped()
        self._record_events("Stopping", "Stopped")
        self._log.info("controller stopped")
        if refusal:
            raise refusal

    async def _start_measured(self, obj: CachedObject, stack: AsyncExitStack) -> Controller | None:
        label = metrics.kind_label(self.resource.kind)
        result = "error"
        try:
            with (
                metrics.RECONCILING.labels(label).track_inprogress(),
                metrics.RECONCILE_SECONDS.labels(label).time(),
            ):
                controller = await self._start(obj, stack)
            result = "success"
            return controller
        finally:
            metrics.RECONCILES.labels(label, result).inc()
            metrics.RECONCILE_ERRORS.labels(label).inc(1 if result == "error" else 0)

    async def _start(self, obj: CachedObject, stack: AsyncExitStack) -> Controller | None:
        """None if there is nothing to run until the object changes."""
        release = Release(self._services.cluster, self.resource, obj)
        if obj.terminating and release.wanted:
            await self._release_parents(release)
            return None
        await release.keep_finalizer()
        controller_type = read_controller(self.resource, obj)
        if controller_type.spec.suspend:
            self._become(Readiness("Suspended", "spec.suspend is true", obj.generation))
            return None
        for hook in dig(obj.decode(), "spec", "hooks") or ():
            if hook in _UNUSED_HOOKS:
                logs.once(f"hooks.{hook} is never called", about=obj.uid, controller=obj.name)
        opening = open_controller(controller_type, obj, self._services, self.memory, self._save_limiter)
        return await stack.enter_async_context(opening)

    async def _release_parents(self, release: Release) -> None:
        share = self._services.share
        if share is None:
            await release.release_parents()
            return
        # A replica that still ran the controller would put the finalizers back.
        with share.having_stopped(self.obj.uid):
            await share.turn_to_clean_up(self.obj.uid)
            await release.release_parents()

    def _follow_share(
        self, workers: Workers, shard: Shard, stack: AsyncExitStack
    ) -> Coroutine[None, None, None]:
        """Begin at once to follow the buckets that go. The coroutine loads those that come."""

        def gained(parents: Collection[ParentRef]) -> None:
            assert self._sharded
            workers.unsynced.update(parents)
            if unexplained.guards(workers.env.spec):
                self.memory.baselines.load(parents, status_of(self.obj.decode()))
            self._sharded.take_over(self.obj, shard.loaded, parents)
            self._status_may_differ.set()

        def changed(lost: Buckets) -> None:
            if lost:
                workers.hand_over([ref for ref in workers.handlers.memos if bucket_of(ref.key) in lost])
            self._inform_limiter()
            self._status_may_differ.set()

        stack.enter_context(shard.following(workers.syncing, changed))
        gained(workers.handlers.memos)
        return shard.keep_loading(workers.handlers, gained)

    async def _supervise(self, env: Environment) -> NotReady | None:
        """Returns when the controller must start afresh, with the reason if it may not be able to."""
        interval = self._services.defaults.discovery_interval
        if env.spec.resources.absent:
            interval = min(interval, _OPTIONAL_SECONDS)
        look_at = _next_multiple(interval, env.clock.now())
        while True:
            env.caches.watch_changed.clear()
            if self._outage is None and env.caches.failure() is None:
                await wait(env.caches.watch_changed, look_at - env.clock.now())
            await asyncio.sleep(_TICK_SECONDS)
            for informer in env.caches.required:
                if informer.refusal:
                    return informer.refusal
            self._note_outage(env)
            if env.clock.now() < look_at:
                continue
            look_at = _next_multiple(interval, env.clock.now())
            try:
                if await find_resources(env.spec.type, env.cluster.discovery) != env.spec.resources:
                    return None
            except NotReady as error:
                return error
            except Error as error:
                self._log.debug("cannot refresh discovery", error=str(error))

    def _note_outage(self, env: Environment) -> None:
        failure = env.caches.failure()
        since = self._outage[0] if self._outage else env.clock.now()
        self._outage = (since, failure) if failure else None
        if self._outage:
            self._status_may_differ.set()

    def _become(self, readiness: Readiness) -> None:
        self._readiness = readiness
        self._status_may_differ.set()

    def _not_ready(self, obj: CachedObject, error: Error) -> None:
        readiness = Readiness.of(error, obj.generation)
        if readiness != self._readiness:
            self._log.error("controller not ready", reason=readiness.reason, error=readiness.message)
        self._become(readiness)
        message = f"Cannot create new controller: {error}"
        self._events.record(self.resource, obj, "CreateError", message, warning=True)

    def _record_events(self, *reasons: str) -> None:
        for reason in reasons:
            message = f"{reason} controller: {self.obj.name}"
            self._events.record(self.resource, self.obj, reason, message, warning=False)

    def _inform_limiter(self) -> None:
        """Act on what the controller object says of deletions: an approval, and other replicas' counts."""
        if self.workers:
            approval = self.obj.our_annotations.get(names.APPROVE_DELETIONS, "")
            refs = [each for each in self.limiter.approve(approval) if isinstance(each, ParentRef)]
            self.workers.handlers.wake(
                [*refs, *self.memory.baselines.approve(approval)], "deletions approved"
            )
        if self._sharded:
            self._sharded.inform_limiter(self.obj)

    async def _keep_status(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            self._status_may_differ.clear()
            busy = self._outage or (self.workers and self.workers.is_busy())
            counting = self._sharded and self._sharded.is_counting(self.obj)
            is_stored = await self._write_status_if_due()
            if is_stored and not busy and not counting:
                await wait(self._status_may_differ, _IDLE_SECONDS)

    async def _write_status_if_due(self) -> bool:
        """Returns whether nothing is left to write."""
        readiness = self.readiness
        # Between two runs, the last status stands.
        if readiness is None or self._retired or (readiness.ready and not self.workers):
            return True
        return await self._status.write_if_due()

    def _describe(self, stored: Object) -> Object:
        assert self.readiness
        own = self._sharded.own_entry(stored) if self._sharded else stored
        status = describe(self.readiness, self.workers, self.limiter, own, self._services.clock)
        if self._sharded:
            status = self._sharded.merged(status, self.workers, self.obj, stored)
        status |= self._bookkeeping(stored)
        if dig(condition_of(status, "AdoptionIdle"), "status") == "True":
            advice = "nothing is left to adopt; a finished migration can turn adoptionPolicy off"
            logs.once(advice, about=self.obj.uid, controller=self.obj.name)
        return status

    def _bookkeeping(self, stored: Object) -> Object:
        """The fields of the status that only a later process reads."""
        kept: Object = {field: stored[field] for field in ("baselines", "childKinds") if field in stored}
        if self.workers is None:
            return kept
        spec = self.workers.env.spec
        found: Object = {"childKinds": self.memory.child_kinds.stored(stored)}
        if unexplained.guards(spec):
            buckets = frozenset(self.workers.shard.loaded) if self.workers.shard else ALL
            now = self._services.clock.now()
            found["baselines"] = self.memory.baselines.stored(stored, buckets, now, at_once=self._retired)
        return {field: value for field, value in found.items() if value}

    async def _save_limiter(self) -> None:
        try:
            await self._status.write_deletions()
        except CannotStore as cause:
            message = f"deletionLimit lasts only for this process, and a restart forgets its count: {cause}"
            if self._sharded:
                message += "; until then, each replica may use only its share of the limit"
                self._sharded.inform_limiter(self.obj)
            logs.once(message, about=self.obj.uid, controller=self.obj.name)
            self._events.record(self.resource, self.obj, "DeletionLimitNotStored", message, warning=True)
        except ApiError as error:
            raise error.during("count deletions in the controller's status, so none is made") from error

    async def _report_stopped(self) -> None:
        """Leave no status behind that says that the controller runs."""
        if self._readiness is None or self._readiness.reason == "Stopped":
            return
        message = "the daemon that ran this controller was shut down, or no longer selects it"
        self._readiness = Readiness("Stopped", message, self.obj.generation)
        if self._is_deleted:
            return
        with suppress(Error, TimeoutError):
            await asyncio.wait_for(self._status.write_now(), _LAST_WRITE_SECONDS)


def _next_multiple(interval: float, now: float) -> float:
    """When to ask discovery next. All controllers ask at the same moments, and so share the answers."""
    return now - now % interval + interval
