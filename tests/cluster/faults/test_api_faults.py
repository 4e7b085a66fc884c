"""A slow, rude or restarting API server loses nothing."""

import time
import uuid

from tests.rig.api import rule
from tests.rig.relay import Relay
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually, steadily


def test_a_hook_never_sees_the_world_before_our_own_writes(scene, api):
    def sync(request):
        ticket = request["parent"].get("status", {}).get("ticket") or uuid.uuid4().hex
        name = next(iter(request["children"]["ConfigMap.v1"]), None) or f"c-{uuid.uuid4().hex}"
        issued.update((ticket, name))
        return {"status": {"ticket": ticket}, "children": [config(name)], "resyncAfterSeconds": 0.1}

    issued = set()
    with Relay(scene.cluster) as relay:
        scene.start(kubeconfig=relay.kubeconfig)
        hook = scene.hook(sync)
        scene.composite(hook, rule("ConfigMap"))
        relay.watch_delay = 1
        scene.thing()
        eventually(lambda: scene.status() and len(hook.calls) >= 20, "many syncs while the watch lags")
    assert len(issued) == 2


def test_a_watch_cut_in_mid_event_resumes(scene, api):
    with Relay(scene.cluster) as relay:
        scene.start(kubeconfig=relay.kubeconfig)
        scene.composite(scene.hook(from_spec), rule("ConfigMap"))
        scene.thing(want=[config("a")])
        eventually(lambda: scene.status()["seen"] == 1, "the child")
        relay.cut_before = time.monotonic()
        scene.want(config("b"))
        eventually(lambda: api.names("ConfigMap") == {"b"}, "the change is not lost")


def test_the_api_server_restarts(scene, api):
    manager = scene.start()
    scene.composite(scene.hook(from_spec), rule("ConfigMap"))
    scene.thing(want=[config("a"), config("b")])
    eventually(lambda: scene.status()["seen"] == 2, "the children")
    kept = api.uid("ConfigMap", "a")
    scene.cluster.restart_apiserver()
    api.delete("ConfigMap", "b")
    eventually(lambda: api.get("ConfigMap", "b"), "a deletion during the outage is noticed", 90)
    steadily(
        lambda: api.uid("ConfigMap", "a") == kept and manager.process.poll() is None, "nothing else changed"
    )
