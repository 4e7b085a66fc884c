"""Which stored replies may be replayed, and for how long."""

import pytest

from metacontroller.hooks.etag import ReplyCache
from metacontroller.model.webhooks import Etag


def test_a_reply_expires_however_often_it_is_replayed(clock):
    replies = ReplyCache(Etag(cacheTimeoutSeconds=10), clock)
    replies.put("uid", "", "tag", b"body")
    clock.seconds = 9
    assert replies.get("uid", "")[:2] == ("tag", b"body")
    clock.seconds = 11
    assert replies.get("uid", "") is None


@pytest.mark.parametrize("timeout", [None, 0])
def test_without_a_timeout_a_reply_outlasts_every_cleanup(clock, timeout):
    replies = ReplyCache(Etag(cacheTimeoutSeconds=timeout, cacheCleanupSeconds=1), clock)
    replies.put("uid", "", "tag", b"body")
    clock.seconds = 10**9
    replies.put("other", "", "other", b"")
    assert replies.get("uid", "").body == b"body"


def test_a_reply_is_replayed_only_for_its_own_parent_and_revision(clock):
    replies = ReplyCache(Etag(), clock)
    replies.put("uid", "", "latest", b"")
    replies.put("uid", "old", "older", b"")
    assert [replies.get("uid", revision).tag for revision in ("", "old")] == ["latest", "older"]
    assert replies.get("successor", "") is None
    replies.forget("uid")
    assert replies.get("uid", "") is replies.get("uid", "old") is None


def test_only_so_many_large_replies_are_kept(clock):
    replies = ReplyCache(Etag(), clock)
    large = bytes(20 * 2**20)
    for uid, tag, body in [("a", "1", large), ("b", "1", large), ("c", "1", b"{}"), ("a", "2", large)]:
        replies.put(uid, "", tag, body)
    assert replies.get("a", "").tag == "2"
    assert replies.get("b", "") is None
    assert replies.get("c", "").body == b"{}"
