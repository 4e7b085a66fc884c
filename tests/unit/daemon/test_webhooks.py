"""The webhook starts only when a controller needs it, and then changes how syncs begin."""

from unittest.mock import AsyncMock, MagicMock

import pytest

from metacontroller.daemon import webhooks
from tests.builders import cached_object

HOOK = {"webhook": {"url": "http://hook.test/"}}


@pytest.mark.parametrize(("hook", "is_staggered"), [("sync", False), ("validate", True), ("convert", True)])
async def test_only_a_hook_that_the_api_server_calls_staggers_the_syncs(monkeypatch, hook, is_staggered):
    monkeypatch.setattr(
        "metacontroller.webhook.service.WebhookService", lambda *_: MagicMock(close=AsyncMock())
    )
    services = MagicMock()
    async with webhooks.serving(services, settings=MagicMock()) as served:
        served.changed(None, cached_object(spec={"hooks": {hook: HOOK}}))
    assert services.pacer.stagger_starts.called == is_staggered
