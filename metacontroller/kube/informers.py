"""One shared watch for each resource, for as long as anyone subscribes to it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from metacontroller.kube.cache import Cache, Subscriber
from metacontroller.kube.client import Client
from metacontroller.kube.informer import Informer
from metacontroller.model.objects import Key, Resource
from metacontroller.runtime.tasks import Background

_LINGER_SECONDS = 4
"""A controller that restarts, or tries again to start, finds its stores still loaded."""


class SharedInformers:
    def __init__(self, api: Client, namespaces: tuple[str, ...], tasks: Background) -> None:
        self.namespaces = namespaces
        """The only namespaces to watch, if any are named."""
        self._api, self._tasks = api, tasks
        self._informers: dict[str, dict[Informer, asyncio.Task[None]]] = {}
        self._tidying: dict[Informer, asyncio.TimerHandle] = {}

    def scopes(self, resource: Resource) -> tuple[str, ...]:
        """The namespaces to list a resource in. The empty one stands for all."""
        return (self.namespaces if resource.namespaced else ()) or ("",)

    @contextmanager
    def subscribe(
        self, resource: Resource, subscriber: Subscriber, namespace: str = "", name: str = ""
    ) -> Iterator[Informer]:
        """A watch of a resource, or with `namespace` and `name` of that part of it."""
        scopes = (namespace,) if namespace else self.scopes(resource)
        informers = self._informers.setdefault(resource.group_kind, {})
        for informer in informers:
            if (informer.cache.resource, informer.cache.scopes, informer.name) == (resource, scopes, name):
                break
        else:
            informer = Informer(self._api, Cache(resource, scopes), name)
            informers[informer] = self._tasks.start(informer.run())
        informer.cache.subscribers.append(subscriber)
        try:
            yield informer
        finally:
            informer.cache.subscribers.remove(subscriber)
            if timer := self._tidying.get(informer):
                timer.cancel()
            self._tidying[informer] = asyncio.get_running_loop().call_later(
                _LINGER_SECONDS, self._tidy, informer
            )

    def holding(self, resource: Resource, key: Key) -> list[Informer]:
        """The watches that this object belongs in, under any version of its API."""
        informers = self._informers.get(resource.group_kind, ())
        return [
            informer
            for informer in informers
            if informer.cache.covers(key[0]) and informer.name in ("", key[1])
        ]

    def _tidy(self, informer: Informer) -> None:
        del self._tidying[informer]
        if informer.cache.subscribers:
            informer.cache.drop_unwanted_bodies()
        else:
            self._informers[informer.cache.resource.group_kind].pop(informer).cancel()
