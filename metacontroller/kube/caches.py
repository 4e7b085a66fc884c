"""One shared watch for each resource, for as long as anyone subscribes to it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from metacontroller.kube.client import Client
from metacontroller.kube.store import Store, Subscriber
from metacontroller.kube.watch import Watch
from metacontroller.model.objects import Key, Resource
from metacontroller.runtime.tasks import Background

_LINGER_SECONDS = 4
"""A controller that restarts, or tries again to start, finds its stores still loaded."""


class Caches:
    def __init__(self, api: Client, namespaces: tuple[str, ...], tasks: Background) -> None:
        self.namespaces = namespaces
        """The only namespaces to watch, if any are named."""
        self._api, self._tasks = api, tasks
        self._watches: dict[str, dict[Watch, asyncio.Task[None]]] = {}
        self._tidying: dict[Watch, asyncio.TimerHandle] = {}

    def scopes(self, resource: Resource) -> tuple[str, ...]:
        """The namespaces to list a resource in. The empty one stands for all."""
        return (self.namespaces if resource.namespaced else ()) or ("",)

    @contextmanager
    def subscribe(
        self, resource: Resource, subscriber: Subscriber, namespace: str = "", name: str = ""
    ) -> Iterator[Watch]:
        """A watch of a resource, or with `namespace` and `name` of that part of it."""
        scopes = (namespace,) if namespace else self.scopes(resource)
        watches = self._watches.setdefault(resource.group_kind, {})
        for watch in watches:
            if (watch.store.resource, watch.store.scopes, watch.name) == (resource, scopes, name):
                break
        else:
            watch = Watch(self._api, Store(resource, scopes), name)
            watches[watch] = self._tasks.start(watch.run())
        watch.store.subscribers.append(subscriber)
        try:
            yield watch
        finally:
            watch.store.subscribers.remove(subscriber)
            if timer := self._tidying.get(watch):
                timer.cancel()
            self._tidying[watch] = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._tidy, watch)

    def holding(self, resource: Resource, key: Key) -> list[Watch]:
        """The watches that this object belongs in, under any version of its API."""
        watches = self._watches.get(resource.group_kind, ())
        return [watch for watch in watches if watch.store.covers(key[0]) and watch.name in ("", key[1])]

    def _tidy(self, watch: Watch) -> None:
        del self._tidying[watch]
        if watch.store.subscribers:
            watch.store.shed()
        else:
            self._watches[watch.store.resource.group_kind].pop(watch).cancel()
