"""A write whose answer was lost is read back before the next hook call, however late the watch is."""

import math
import uuid

import pytest

from tests.rig.api import obj, rule
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually


@pytest.fixture
def lose(scene, relay):
    """Loses the answers to one sync's write, and silences the watches. Its list gets that sync's number."""

    def arm(hook, method, part):
        def chosen(asked, path):
            # The HTTP library repeats a PUT or a DELETE by itself, so one loss would not do.
            in_time = not lost or lost[0] == len(hook.calls)
            return in_time and asked == method and part in path and "dryRun" not in path

        def silence(asked, path):
            # Before the write is passed on, or its echo could slip through.
            if chosen(asked, path):
                lost.append(len(hook.calls))
                relay.silent_before = math.inf

        lost = []
        relay.refuse, relay.lose_reply = silence, chosen
        return lost

    scene.start(kubeconfig=relay.kubeconfig)
    return arm


def next_request(hook, lost):
    return eventually(lambda: hook.calls[lost[0]].body, "a hook call after the lost answer")


@pytest.mark.parametrize("naming", ["name", "generateName"])
def test_a_create(scene, api, lose, naming):
    def sync(request):
        seen = [{"name": name} for name in request["children"]["Secret.v1"]]
        metadata = seen or [{naming: f"key-{uuid.uuid4().hex[:8]}"}]
        children = [obj("Secret", "") | {"metadata": each} for each in metadata]
        return {"children": children, "status": {"seen": len(seen)}}

    hook = scene.hook(sync)
    lost = lose(hook, "POST", "/secrets")
    scene.composite(hook, rule("Secret"))
    scene.thing()
    seen = set(next_request(hook, lost)["children"]["Secret.v1"])
    eventually(lambda: scene.status()["seen"] == 1, "the status")
    assert len(seen) == 1
    assert api.names("Secret") == seen


def test_an_update(scene, api, lose):
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("ConfigMap", "InPlace"))
    scene.thing(want=[config("a", v="1")])
    eventually(lambda: scene.status()["seen"] == 1, "the child")
    lost = lose(hook, "PUT", "/configmaps/a")
    scene.want(config("a", v="2"))
    assert next_request(hook, lost)["children"]["ConfigMap.v1"]["a"]["data"] == {"v": "2"}


def test_a_delete(scene, api, lose):
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("ConfigMap"))
    scene.thing(want=[config("a"), config("b")])
    eventually(lambda: scene.status()["seen"] == 2, "the children")
    lost = lose(hook, "DELETE", "/configmaps/b")
    scene.want(config("a"))
    assert set(next_request(hook, lost)["children"]["ConfigMap.v1"]) == {"a"}


def test_a_status(scene, lose):
    def sync(request):
        return {"status": {"ticket": request["parent"].get("status", {}).get("ticket") or uuid.uuid4().hex}}

    hook = scene.hook(sync)
    lost = lose(hook, "PUT", "/things/one/status")
    scene.composite(hook)
    scene.thing()
    assert next_request(hook, lost)["parent"].get("status") == scene.status() != {}
