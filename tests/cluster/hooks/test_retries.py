"""Failing hooks: nothing changes, and retries keep their own schedule."""

import time
from itertools import pairwise

import pytest

from tests.rig.api import rule
from tests.rig.hooks import Reply
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually, steadily


def test_a_failing_hook_changes_nothing(scene, api):
    scene.start()
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("ConfigMap", "InPlace"))
    parent = scene.thing(want=[config("a", v="1")])
    eventually(lambda: scene.status()["seen"] == 1, "the child")
    hook.answer = lambda _: Reply(500, b"the database is away")
    scene.want()
    eventually(
        lambda: "the database is away" in api.events(parent, "SyncError"), "an Event with the hook's words"
    )
    steadily(lambda: api.get("ConfigMap", "a"), "the child stays")
    hook.answer = from_spec
    eventually(lambda: not api.names("ConfigMap"), "the retry succeeds")


@pytest.mark.parametrize(
    "body",
    [
        b'{"children":[null]}',
        b'{"children":{"a":{}}}',
        b"<html>Bad gateway</html>",
        b"",
        b"null",
        b"[]",
        b'{"children":[{"apiVersion":"v1","kind":"ConfigMap"}]}',
        b'{"children":[],"status":"fine"}',
    ],
    ids=["null-child", "map", "html", "empty", "null", "list", "nameless", "status-text"],
)
def test_a_malformed_reply_fails_one_parent_and_deletes_nothing(scene, api, body):
    scene.start()
    hook = scene.hook(lambda r: Reply(200, body) if r["parent"]["spec"].get("broken") else from_spec(r))
    scene.composite(hook, rule("ConfigMap"))
    parent = scene.thing(want=[config("a")])
    eventually(lambda: scene.status()["seen"] == 1, "the child")
    api.patch("Thing", "one", spec={"broken": True})
    eventually(lambda: api.events(parent, "SyncError"), "an Event")
    scene.thing("two", want=[config("b")])
    eventually(lambda: api.names("ConfigMap") == {"a", "b"}, "the child stays and other parents work")


def test_strict_decoding_names_an_unknown_field(scene, api):
    scene.start()
    scene.composite(scene.hook(lambda _: {"childs": []}).spec("v2"))
    parent = scene.thing()
    eventually(lambda: "childs" in api.events(parent, "SyncError"), "an Event names the field")


def test_retry_after_is_honoured(scene):
    scene.start()
    hook = scene.hook(lambda _: Reply(429, headers={"Retry-After": "2"}))
    scene.composite(hook)
    scene.thing()
    eventually(lambda: len(hook.calls) >= 3, "three tries")
    assert hook.calls[2].at - hook.calls[1].at > 1.8


def test_429_without_retry_after_backs_off(scene):
    scene.start()
    hook = scene.hook(lambda _: Reply(429))
    scene.composite(hook)
    scene.thing()
    eventually(lambda: hook.calls, "the first try")
    time.sleep(3)
    assert len(hook.calls) <= 15


def test_error_backoff_is_apart_from_resync(scene):
    scene.start()
    hook = scene.hook(lambda _: Reply(500))
    scene.decorator(hook, resyncPeriodSeconds=3600, errorBackoff={"initialSeconds": 0.1, "maxSeconds": 0.4})
    scene.thing()
    eventually(lambda: len(hook.calls) >= 12, "twelve tries, which take 200 s if the delay has no maximum")
    gaps = [later.at - earlier.at for earlier, later in pairwise(hook.calls[:12])]
    assert all(gap > 0.85 * delay for gap, delay in zip(gaps, [0.1, 0.2] + [0.4] * 9, strict=True)), gaps
    hook.answer = lambda _: {}
    scene.settle(hook, 1.5)


def test_resync_does_not_cut_a_backoff_short(scene):
    scene.start()
    hook = scene.hook(lambda _: Reply(500))
    scene.decorator(hook, resyncPeriodSeconds=1, errorBackoff={"initialSeconds": 600})
    scene.thing()
    eventually(lambda: hook.calls, "the first try")
    time.sleep(3.5)
    assert len(hook.calls) == 1
