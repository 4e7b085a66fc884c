"""Watches controller objects of every kind, and keeps one runner for each."""

import asyncio
import time
from contextlib import ExitStack
from functools import partial

from metacontroller.daemon.runner import Runner
from metacontroller.daemon.status import StatusGate, StatusWriter
from metacontroller.kinds.registry import KINDS
from metacontroller.kube.events import Recorder
from metacontroller.kube.store import Subscriber
from metacontroller.kube.watch import Watch
from metacontroller.model.errors import ResourceNotFound
from metacontroller.model.objects import Entry, Resource
from metacontroller.model.selectors import Selector
from metacontroller.reconcile.contract import Services
from metacontroller.runtime import logs
from metacontroller.runtime.tasks import Background, background, wait


class Supervisor:
    def __init__(self, services: Services, events: Recorder, selector: Selector) -> None:
        self.runners: dict[tuple[Resource, str], Runner] = {}
        self.cut_off_since: float | None = None
        """Since when controller objects cannot be watched."""
        self._services, self._events, self._selector = services, events, selector
        self._watches: dict[Resource, Watch] = {}
        self._tasks: dict[tuple[Resource, str], asyncio.Task[None]] = {}
        self._gate = StatusGate()
        self._stopping = False

    def trouble(self) -> str | None:
        """Why we cannot see the controller objects, if we cannot."""
        for watch in self._watches.values():
            if isinstance(watch.failure, ResourceNotFound):
                return f"{watch.failure}; install the CRDs with: metacontroller install --crds-only"
            if watch.failure or watch.loading:
                return str(watch.failure or f"{watch.store.resource} are loading")
        return None if self._watches else "starting"

    async def run(self, stop: asyncio.Event) -> None:
        """Until `stop`, and then until every controller has ended its running syncs."""
        with ExitStack() as stack:
            async with background() as tasks:
                for resource in KINDS:
                    subscriber = Subscriber(self._selects, partial(self._changed, tasks, resource))
                    self._watches[resource] = stack.enter_context(
                        self._services.cluster.caches.subscribe(resource, subscriber)
                    )
                while not await wait(stop, 1):
                    self._check()
                self._stopping = True
                for runner in self.runners.values():
                    runner.retire()
                if self._tasks:
                    await asyncio.wait(self._tasks.values())

    def _check(self) -> None:
        if not any(watch.failure for watch in self._watches.values()):
            self.cut_off_since = None
        elif self.cut_off_since is None:
            self.cut_off_since = time.monotonic()
            logs.log.error("cannot watch controllers", error=self.trouble())

    def _selects(self, entry: Entry) -> bool:
        return self._selector.matches(entry.labels)

    def _changed(self, tasks: Background, resource: Resource, old: Entry | None, new: Entry | None) -> None:
        entry = new or old
        assert entry
        key = resource, entry.name
        runner = self.runners.get(key)
        if runner and new and new.uid == runner.entry.uid and self._selects(new):
            runner.update(new)
        elif runner:
            runner.retire()
        elif key not in self._tasks and not self._stopping and self._selects(entry):
            self._tasks[key] = tasks.start(self._keep(resource, entry.name))

    async def _keep(self, resource: Resource, name: str) -> None:
        """One runner at a time under a name, so that a successor waits for the last one's syncs."""
        key, entries = (resource, name), self._watches[resource].store.entries
        while not self._stopping and (entry := entries.get(("", name))) and self._selects(entry):
            status = StatusWriter(self._services.cluster, resource, self._gate)
            self.runners[key] = Runner(resource, entry, self._services, self._events, status)
            await self.runners[key].run()
            del self.runners[key]
        del self._tasks[key]
