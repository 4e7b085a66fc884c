"""Which stored replies may be replayed, and for how long."""

from types import SimpleNamespace

import pytest

from metacontroller.hooks import etag
from metacontroller.model.webhooks import Etag


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(etag, "time", clock)
    return clock


def test_a_reply_expires_however_often_it_is_replayed(clock):
    replies = etag.Replies(Etag(cacheTimeoutSeconds=10))
    replies.put("uid", "", "tag", b"body")
    clock.now = 9
    assert replies.get("uid", "")[:2] == ("tag", b"body")
    clock.now = 11
    assert replies.get("uid", "") is None


@pytest.mark.parametrize("timeout", [None, 0])
def test_without_a_timeout_a_reply_outlasts_every_cleanup(clock, timeout):
    replies = etag.Replies(Etag(cacheTimeoutSeconds=timeout, cacheCleanupSeconds=1))
    replies.put("uid", "", "tag", b"body")
    clock.now = 10**9
    replies.put("other", "", "other", b"")
    assert replies.get("uid", "").body == b"body"


def test_a_reply_is_replayed_only_for_its_own_parent_and_revision():
    replies = etag.Replies(Etag())
    replies.put("uid", "", "latest", b"")
    replies.put("uid", "old", "older", b"")
    assert [replies.get("uid", revision).tag for revision in ("", "old")] == ["latest", "older"]
    assert replies.get("successor", "") is None
    replies.forget("uid")
    assert replies.get("uid", "") is replies.get("uid", "old") is None
