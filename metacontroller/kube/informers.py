"""One shared informer for each resource, for as long as anyone subscribes to it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from metacontroller.kube.cache import Cache, Subscriber
from metacontroller.kube.client import Client
from metacontroller.kube.informer import Informer
from metacontroller.model.objects import Key, Resource
from metacontroller.runtime.tasks import Background

_LINGER_SECONDS = 4
"""How long an informer keeps running after its last subscriber leaves.

A controller that restarts, or retries a failed start, then finds its caches still loaded.
"""


class SharedInformers:
    """Starts an informer for its first subscriber, and stops it a little after the last has left."""

    def __init__(self, api: Client, namespaces: tuple[str, ...], tasks: Background) -> None:
        self.namespaces = namespaces
        """The namespaces to watch. Empty means all namespaces."""
        self._api = api
        self._tasks = tasks
        self._running: dict[str, dict[Informer, asyncio.Task[None]]] = {}
        """The running informers and their tasks, by group and kind."""
        self._tidy_timers: dict[Informer, asyncio.TimerHandle] = {}

    def scopes(self, resource: Resource) -> tuple[str, ...]:
        """The namespaces to list a resource in. The empty string means all namespaces."""
        return self.namespaces if resource.namespaced and self.namespaces else ("",)

    @contextmanager
    def subscribe(
        self, resource: Resource, subscriber: Subscriber, namespace: str = "", name: str = ""
    ) -> Iterator[Informer]:
        """Subscribe to a resource's informer for the duration of the block.

        With `namespace` or `name`, the informer covers only the matching objects.
        """
        scopes = (namespace,) if namespace else self.scopes(resource)
        informer = self._find_or_start(resource, scopes, name)
        informer.cache.subscribers.append(subscriber)
        try:
            yield informer
        finally:
            informer.cache.subscribers.remove(subscriber)
            self._tidy_later(informer)

    def running(self) -> list[Informer]:
        """Every running informer, including those whose last subscriber has just left."""
        return [informer for of_one_kind in self._running.values() for informer in of_one_kind]

    def holding(self, resource: Resource, key: Key) -> list[Informer]:
        """The informers whose caches this object belongs in, under any version of its API."""
        namespace, name = key
        return [
            informer
            for informer in self._running.get(resource.group_kind, ())
            if informer.cache.covers(namespace) and informer.name in ("", name)
        ]

    def drop_unwanted_bodies_soon(self) -> None:
        """Schedule dropping the bodies that are no longer wanted. Call this when a subscriber wants fewer."""
        for informer in self.running():
            self._tidy_later(informer)

    def _find_or_start(self, resource: Resource, scopes: tuple[str, ...], name: str) -> Informer:
        running = self._running.setdefault(resource.group_kind, {})
        for informer in running:
            if (
                informer.cache.resource == resource
                and informer.cache.scopes == scopes
                and informer.name == name
            ):
                return informer
        informer = Informer(self._api, Cache(resource, scopes), name)
        running[informer] = self._tasks.start(informer.run())
        return informer

    def _tidy_later(self, informer: Informer) -> None:
        if timer := self._tidy_timers.get(informer):
            timer.cancel()
        loop = asyncio.get_running_loop()
        self._tidy_timers[informer] = loop.call_later(_LINGER_SECONDS, self._tidy, informer)

    def _tidy(self, informer: Informer) -> None:
        del self._tidy_timers[informer]
        if informer.cache.subscribers:
            informer.cache.drop_unwanted_bodies()
        else:
            task = self._running[informer.cache.resource.group_kind].pop(informer)
            task.cancel()
