"""Runs one controller object: starts it, restarts it when its spec changes, and keeps its status current.

A run lasts from loading the caches until the spec changes, a resource that it names changes or is refused, or
the runner is retired. Running syncs are then given time to finish. A failed start is reported in the
Ready condition, and retried with a backoff.

Each run has its own hook clients, queue and parent states. The `ControllerMemory` is kept between runs.
A separate task writes the status, so that a controller which cannot start still reports why.
"""

import asyncio
import random
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from functools import partial

from metacontroller.controller.assignment import Objects
from metacontroller.controller.controller import (
    ControllerMemory,
    RunningController,
    find_resources,
    open_controller,
)
from metacontroller.controller.release import Release
from metacontroller.controller.replicas import approval_of
from metacontroller.controller.services import Services
from metacontroller.controller.status import Readiness, describe, own_report
from metacontroller.controller.status_writer import CannotStore, StatusWriter
from metacontroller.controller.workers import ClusterSyncer, Workers
from metacontroller.kube.events import Recorder
from metacontroller.model import names
from metacontroller.model.backoff import Backoff
from metacontroller.model.buckets import bucket_of
from metacontroller.model.errors import ApiError, Conflict, Error, InternalError, NameInUse, NotReady, Origin
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource, dig
from metacontroller.model.status import condition_of
from metacontroller.plan import unexplained
from metacontroller.plan.core.controller_types import read_controller
from metacontroller.plan.core.overlap import ControllerSelection
from metacontroller.plan.core.pending import Trigger
from metacontroller.plan.requeue import Policy
from metacontroller.runtime import logs, metrics
from metacontroller.runtime.logs import log
from metacontroller.runtime.tasks import background, unless, wait
from metacontroller.sync.context import SyncContext

GRACE_SECONDS = 5
_RETRY = Backoff(0.5, 3)
_TICK_SECONDS = 0.5
_IDLE_SECONDS = 15
"""An idle controller's status changes only with time: its heartbeat, and the deletion limit's window."""
_OPTIONAL_SECONDS = 5
_OUTAGE_SECONDS = 5
"""A watch may fail for this long before the controller is reported as not ready."""
_LAST_WRITE_SECONDS = 2
_UNUSED_HOOKS = ("preUpdateChild", "postUpdateChild")


class Runner:
    """Keeps the controller of one object running, on the object's latest spec."""

    def __init__(
        self,
        resource: Resource,
        obj: CachedObject,
        services: Services,
        events: Recorder,
        is_in_use: Callable[[str], bool],
    ) -> None:
        """`is_in_use` says whether a controller of this kind and some name exists, or is still stopping."""
        self._is_in_use = is_in_use
        self.resource = resource
        self.obj = obj
        self.memory = ControllerMemory(obj, services)
        """Kept between runs, so that editing the spec does not reset the deletion guards."""
        self.running: RunningController | None = None
        """None unless the controller runs."""
        self._readiness: Readiness | None = None
        self._outage: tuple[float, Error] | None = None
        """Since when a watch of the running controller has been failing, and why."""
        self._services = services
        self._events = events
        self._status = StatusWriter(services, resource, lambda: self.obj, self._describe)
        self._log = log.bind(controller=f"{resource.kind}/{obj.name}")
        self._outdated = asyncio.Event()
        self._status_may_differ = asyncio.Event()
        self._retired = False
        self._is_deleted = False

    @property
    def readiness(self) -> Readiness | None:
        """Whether the controller runs, and if not why. None until the first attempt to start has ended."""
        if self._readiness and self._readiness.ready and self.running:
            if self._outage and self._services.clock.now() - self._outage[0] > _OUTAGE_SECONDS:
                return Readiness.of(self._outage[1], self._readiness.generation)
            for failure in self.running.parents.failing.values():
                if failure.origin is Origin.MISSING_RIGHT:
                    return self._readiness._replace(reason="Forbidden", message=failure.message)
        return self._readiness

    def update(self, obj: CachedObject) -> None:
        """Record a new version of the controller object, and restart or resync the controller if needed."""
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
        elif self.running and resync_at not in (None, old.our_annotations.get(names.RESYNC_AT)):
            self.resync_all()
        self._inform_guards()

    def resync_all(self) -> None:
        """Sync every parent now, with fresh answers from the hooks and the API server."""
        assert self.running
        parents = self.running.parents
        self.running.context.read_rights.forget()
        for state in parents.states:
            state.memo.request_flush()
            self.running.context.forget_replies(state.uid)
        parents.wake(parents.refs, Trigger.RESYNC_AT)

    def resync_selected(self, scope: ControllerSelection) -> None:
        """Sync the parents that another controller has begun or ceased to select."""
        if self.running is None:
            return
        for ref in self.running.parents.refs:
            parent = self.running.context.caches.parent(ref)
            if parent and scope.selects(ref.resource, parent):
                self.running.parents.wake([ref], Trigger.CONTROLLER_CHANGED, plan_again=True)

    def note_name_taken(self, name: str) -> None:
        """Stop the controller if another has appeared under one of its former names."""
        if name in (dig(self.obj.decode(), "spec", "formerNames") or ()):
            self._outdated.set()

    def retire(self, *, deleted: bool = False) -> None:
        """Make `run` return once the running syncs have ended."""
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
        if self._is_deleted and not self.obj.terminating:
            with suppress(Error):
                await Release(self._services.cluster, self.resource, self.obj).release_children()

    async def _attempt(self, obj: CachedObject) -> None:
        """Run the controller once, from loading the caches until its spec or its resources change."""
        async with AsyncExitStack() as stack:
            controller = await unless(self._outdated, self._start_measured(obj, stack))
            if controller is None:
                await self._outdated.wait()
                return
            self.running = controller
            stack.callback(setattr, self, "running", None)
            stack.callback(setattr, self, "_outage", None)
            self.memory.start(controller, self.obj)
            self._set_readiness(Readiness("Running", "the controller is running", obj.generation))
            self._record_events("Starting", "Started")
            self._log.info("controller started", parents=len(controller.parents.refs))
            self._inform_guards()
            workers = self._workers(controller)
            stack.enter_context(
                controller.assignment.following(
                    partial(self._busy_buckets, workers), partial(self._hand_over, controller)
                )
            )
            async with background() as tasks:
                tasks.start(controller.assignment.keep_loading(partial(self._take_over, controller)))
                tasks.start(controller.order_finalizers.run())
                count = controller.context.controller.spec.workers or self._services.defaults.workers
                working = tasks.start(workers.run(count))
                refusal = await unless(self._outdated, self._supervise(controller.context))
                controller.parents.queue.close()
                await _drain(working, controller.context)
            with suppress(TimeoutError):
                await asyncio.wait_for(workers.store_unsaved(), _LAST_WRITE_SECONDS)
            self.memory.stop(controller)
            if self._retired:
                await self._report_stopped()
        self._record_events("Stopping", "Stopped")
        self._log.info("controller stopped")
        if refusal:
            raise refusal

    async def _start_measured(self, obj: CachedObject, stack: AsyncExitStack) -> RunningController | None:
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

    async def _start(self, obj: CachedObject, stack: AsyncExitStack) -> RunningController | None:
        """Start the controller. Returns None if there is nothing to run until the object changes."""
        release = Release(self._services.cluster, self.resource, obj)
        if obj.terminating and release.wanted:
            # A replica that still ran the controller would put the finalizers back.
            async with self._services.replicas.alone_with(obj.uid):
                await release.release_parents()
            return None
        await release.keep_finalizer()
        controller_type = read_controller(self.resource, obj)
        if taken := next(filter(self._is_in_use, controller_type.spec.former_names), None):
            raise NameInUse(
                f"spec.formerNames has {taken}, and that {self.resource.kind} still exists; delete it,"
                " and this one will take over its parents"
            )
        # Listing the parents may need our conversion, and so may a user while the controller is suspended.
        await stack.enter_async_context(self._services.webhooks.registered(obj, controller_type.spec))
        if controller_type.spec.suspend:
            self._set_readiness(Readiness("Suspended", "spec.suspend is true", obj.generation))
            return None
        for hook in dig(obj.decode(), "spec", "hooks") or ():
            if hook in _UNUSED_HOOKS:
                logs.once(f"hooks.{hook} is never called", about=obj.uid, controller=obj.name)
        opening = open_controller(controller_type, obj, self._services, self.memory, self._save_limiter)
        return await stack.enter_async_context(opening)

    def _workers(self, controller: RunningController) -> Workers:
        context = controller.context
        defaults = self._services.defaults
        return Workers(
            parents=controller.parents,
            assignment=controller.assignment,
            syncer=ClusterSyncer(context, self._events, controller.parents.queue.has_waiting),
            policy=Policy.of(
                context.controller.spec,
                defaults.backoff,
                defaults.resync_period,
                defaults.flush_interval,
            ),
            series=context.series,
            clock=context.clock,
            on_work=self._status_may_differ,
            pacer=self._services.pacer,
        )

    def _busy_buckets(self, workers: Workers) -> set[int]:
        return {
            bucket_of(ref.key) for ref in workers.busy_parents()
        } | self.memory.guards.baselines.unstored_buckets()

    def _take_over(self, controller: RunningController, objects: Objects) -> None:
        """Begin to work on the parents in buckets that have just been loaded."""
        self.memory.take_over(controller, self.obj, controller.parents.add_existing(objects))
        self._status_may_differ.set()

    def _hand_over(self, controller: RunningController) -> None:
        """Forget the parents whose buckets have gone to another replica. None of them is in a sync."""
        for ref in [ref for ref in controller.parents.refs if not controller.assignment.has_loaded(ref.key)]:
            self.memory.guards.limiter.hand_over(ref)
            controller.parents.forget(ref)
        self._inform_guards()
        self._status_may_differ.set()

    async def _supervise(self, context: SyncContext) -> NotReady | None:
        """Wait until the controller must restart.

        Returns the error that may keep it from starting, if any.
        """
        interval = self._services.defaults.discovery_interval
        if context.controller.resources.absent:
            interval = min(interval, _OPTIONAL_SECONDS)
        next_discovery = _next_multiple(interval, context.clock.now())
        while True:
            context.caches.watches.changed.clear()
            if self._outage is None and context.caches.failure() is None:
                await wait(context.caches.watches.changed, next_discovery - context.clock.now())
            await asyncio.sleep(_TICK_SECONDS)
            for informer in context.caches.watches.required:
                if informer.refusal:
                    return informer.refusal
            self._note_outage(context)
            if context.clock.now() < next_discovery:
                continue
            next_discovery = _next_multiple(interval, context.clock.now())
            try:
                if (
                    await find_resources(context.controller.type, context.cluster.discovery)
                    != context.controller.resources
                ):
                    return None
            except NotReady as error:
                return error
            except Error as error:
                self._log.debug("cannot refresh discovery", error=str(error))

    def _note_outage(self, context: SyncContext) -> None:
        failure = context.caches.failure()
        since = self._outage[0] if self._outage else context.clock.now()
        self._outage = (since, failure) if failure else None
        if self._outage:
            self._status_may_differ.set()

    def _set_readiness(self, readiness: Readiness) -> None:
        self._readiness = readiness
        self._status_may_differ.set()

    def _not_ready(self, obj: CachedObject, error: Error) -> None:
        readiness = Readiness.of(error, obj.generation)
        if readiness != self._readiness:
            self._log.error("controller not ready", reason=readiness.reason, error=readiness.message)
        self._set_readiness(readiness)
        message = f"Cannot create new controller: {error}"
        self._events.record(self.resource, obj, "CreateError", message, warning=True)

    def _record_events(self, *reasons: str) -> None:
        for reason in reasons:
            message = f"{reason} controller: {self.obj.name}"
            self._events.record(self.resource, self.obj, reason, message, warning=False)

    def _inform_guards(self) -> None:
        """Pass the controller's approval annotation and other replicas' counts to the deletion guards."""
        if self.running:
            self.running.parents.wake(self.memory.guards.approve(approval_of(self.obj)), Trigger.APPROVED)
        self.memory.ledger.inform_limiter(self.obj, can_store=not self._status.cannot_store)

    async def _keep_status(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            self._status_may_differ.clear()
            is_changing = self._is_changing()
            is_stored = await self._write_status_if_due()
            if is_stored and not is_changing:
                await wait(self._status_may_differ, _IDLE_SECONDS)

    def _is_changing(self) -> bool:
        """Whether the status may change even if no further sync begins."""
        if self._outage or self.memory.ledger.must_expire(self.obj):
            return True
        if self.running is None:
            return False
        parents = self.running.parents
        return parents.has_work() or bool(parents.counts().looping) or self.memory.guards.baselines.has_news

    async def _write_status_if_due(self) -> bool:
        """Write the status if a write is due, and return whether nothing is left to write."""
        readiness = self.readiness
        # While the controller restarts there is nothing to report, so the stored status is left as it is.
        if readiness is None or self._retired or (readiness.ready and not self.running):
            return True
        is_stored = await self._status.write_if_due()
        keeps_baselines = self.running is not None and unexplained.guards(self.running.context.controller)
        self.memory.guards.baselines.note_write_attempt(
            can_store=keeps_baselines and not self._status.cannot_store
        )
        return is_stored

    def _describe(self, stored: Object) -> Object:
        assert self.readiness
        clock = self._services.clock
        ledger = self.memory.ledger
        own = own_report(
            self._services.replicas.identity, self.readiness, self.running, ledger.last_report(stored)
        )
        status = describe(own, ledger, self.obj, stored, clock.timestamp())
        status |= self.memory.stored_fields(self.running, stored, clock.now(), is_last=self._retired)
        if webhooks := self._services.webhooks.recorded(self.obj, self.resource.kind):
            status["webhooks"] = webhooks
        if dig(condition_of(status, "AdoptionIdle"), "status") == "True":
            advice = "nothing is left to adopt; a finished migration can turn adoptionPolicy off"
            logs.once(advice, about=self.obj.uid, controller=self.obj.name)
        return status

    async def _save_limiter(self) -> None:
        try:
            await self._status.write_deletions()
        except CannotStore as cause:
            message = f"deletionLimit lasts only for this process, and a restart forgets its count: {cause}"
            self.memory.ledger.inform_limiter(self.obj, can_store=False)
            logs.once(message, about=self.obj.uid, controller=self.obj.name)
            self._events.record(self.resource, self.obj, "DeletionLimitNotStored", message, warning=True)
        except ApiError as error:
            raise error.during("count deletions in the controller's status, so none is made") from error

    async def _report_stopped(self) -> None:
        """Write the Stopped state, so that the status does not go on saying that the controller runs."""
        if self._readiness is None or self._readiness.reason == "Stopped":
            return
        message = "the daemon that ran this controller was shut down, or no longer selects it"
        self._readiness = Readiness("Stopped", message, self.obj.generation)
        if self._is_deleted:
            return
        with suppress(Error, TimeoutError):
            await asyncio.wait_for(self._status.write_now(), _LAST_WRITE_SECONDS)


async def _drain(working: asyncio.Task[None], context: SyncContext) -> None:
    """Wait for the running syncs to end.

    A hook call is left to end by itself, within its timeout, because its reply may be the only record of
    something that it has created. The writes that follow get `GRACE_SECONDS`.
    """
    hooks = [*context.hooks.values(), *context.canary_hooks.values()]
    seconds: float = GRACE_SECONDS
    while seconds > 0 and not working.done():
        await asyncio.wait([working], timeout=seconds)
        if context.controller.spec.side_effects == "None":
            return
        seconds = GRACE_SECONDS - min(hook.idle_seconds for hook in hooks)


def _next_multiple(interval: float, now: float) -> float:
    """When to ask discovery next. All controllers ask at the same moments, and so share the answers."""
    return now - now % interval + interval
