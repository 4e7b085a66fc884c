"""One controller's subscriptions to the shared informers, and their health."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace

from metacontroller.kube.cache import Subscriber
from metacontroller.kube.informer import Informer
from metacontroller.kube.informers import SharedInformers
from metacontroller.model.objects import Key, Resource


class Watches:
    """Subscribes for one controller's caches and hooks. The subscriptions end when `stack` is closed."""

    def __init__(
        self, shared: SharedInformers, stack: AsyncExitStack, recovered: Callable[[], None] = lambda: None
    ) -> None:
        """`recovered` is called whenever a watch that was failing is back."""
        self.shared = shared
        self.stack = stack
        self.required: list[Informer] = []
        """The informers that the controller cannot run without."""
        self.changed = asyncio.Event()
        """Set whenever a watch begins to fail, or recovers."""
        self._recovered = recovered

    def subscribe(self, resource: Resource, subscriber: Subscriber, scope: Key = ("", "")) -> Informer:
        """Subscribe to a resource. `scope` can narrow the watch to a namespace or a name."""

        def watch_changed() -> None:
            self.changed.set()
            if not informer.failure:
                self._recovered()

        subscription = self.shared.subscribe(
            resource, replace(subscriber, watch_changed=watch_changed), *scope
        )
        informer = self.stack.enter_context(subscription)
        return informer

    def require(self, resource: Resource, subscriber: Subscriber, scope: Key = ("", "")) -> Informer:
        """Subscribe to a resource that the controller cannot run without."""
        informer = self.subscribe(resource, subscriber, scope)
        self.required.append(informer)
        return informer


async def loaded(informer: Informer) -> Informer:
    """Wait for an informer's first list. Raises if that fails, or if the resource is gone or forbidden."""
    await informer.loaded()
    if informer.refusal:
        raise informer.refusal.with_traceback(None)
    return informer
