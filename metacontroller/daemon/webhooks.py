"""Starts the webhook once a controller needs it. Until then, nothing of the `webhook` package is imported."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TYPE_CHECKING

from metacontroller.controller.services import Services, Webhooks
from metacontroller.daemon.settings import Settings
from metacontroller.kube.cache import Subscriber
from metacontroller.model.objects import CachedObject
from metacontroller.model.specs import CompositeSpec, ControllerSpec
from metacontroller.model.webhook_address import declared_hooks, recorded_hooks
from metacontroller.runtime.tasks import Background, background

if TYPE_CHECKING:
    from metacontroller.webhook.service import WebhookService


class _OnDemand(Webhooks):
    def __init__(self, services: Services, settings: Settings, tasks: Background) -> None:
        self.service: WebhookService | None = None
        self._services = services
        self._settings = settings
        self._tasks = tasks

    def registered(self, obj: CachedObject, spec: ControllerSpec) -> AbstractAsyncContextManager[None]:
        if isinstance(spec, CompositeSpec) and spec.hooks and spec.hooks.served():
            return self._started().registered(obj, spec)
        return super().registered(obj, spec)

    def recorded(self, obj: CachedObject, kind: str) -> list[str]:
        return self.service.recorded(obj.name) if self.service and kind == CompositeSpec.RESOURCE.kind else []

    def selects(self, obj: CachedObject) -> bool:
        return self._settings.target_label_selector.matches(obj.labels)

    def changed(self, old: CachedObject | None, new: CachedObject | None) -> None:
        obj = new or old
        assert obj
        ours = new if new and self.selects(new) else None
        is_known = self.service and self.service.knows(obj.name)
        # The status tells of a hook that was removed while no daemon ran, and whose registration remains.
        if is_known or (ours and (declared_hooks(ours) or "validate" in recorded_hooks(ours))):
            self._started().update(obj.name, ours)

    def _started(self) -> "WebhookService":
        if self.service is None:
            from metacontroller.webhook.service import WebhookService

            self._services.pacer.stagger_starts()
            settings = self._settings
            address = settings.webhook_url or settings.webhook_service
            self.service = WebhookService(self._services, self._tasks, settings.webhook_address, address)
        return self.service


@asynccontextmanager
async def serving(services: Services, settings: Settings) -> AsyncIterator[Webhooks]:
    """Watch the CompositeControllers, and serve their validate and convert hooks during the block."""
    async with background() as tasks:
        webhooks = _OnDemand(services, settings, tasks)
        subscriber = Subscriber(webhooks.selects, webhooks.changed)
        with services.cluster.informers.subscribe(CompositeSpec.RESOURCE, subscriber):
            try:
                yield webhooks
            finally:
                if webhooks.service:
                    await webhooks.service.close()
