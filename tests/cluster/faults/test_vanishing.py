"""Parents, namespaces and kinds that go away under a running controller."""

import math
import threading

import pytest

from tests.rig.api import crd, obj, rule
from tests.rig.samples import config, from_spec, owner_uids
from tests.rig.waiting import eventually


@pytest.mark.parametrize("watch", ["prompt", "silent"])
def test_a_reply_never_reaches_a_namesake_of_its_parent(scene, api, relay, watch):
    def sync(request):
        which = request["parent"]["spec"]["which"]
        if which == "old":
            replaced.wait(60)
        return {"children": [config(which)], "status": {which: True}}

    replaced, hook = threading.Event(), scene.hook(sync)
    manager = scene.start(kubeconfig=relay.kubeconfig)
    scene.composite(hook.spec(timeout="60s"), rule("ConfigMap"))
    scene.thing(which="old")
    eventually(lambda: hook.calls, "the call")
    relay.silent_before = math.inf if watch == "silent" else 0
    api.delete("Thing", "one")
    new = scene.thing(which="new")
    if watch == "prompt":
        scene.thing("later", which="later")
        eventually(lambda: scene.status("later"), "the watch is past the replacement")
    mark = scene.cluster.audit_mark()
    replaced.set()
    eventually(lambda: scene.status()["new"], "the new parent is synced")
    assert owner_uids(api.get("ConfigMap", "new")) == [new["metadata"]["uid"]]
    assert not any("old" in call.body["parent"].get("status", {}) for call in hook.calls)
    if watch == "prompt":
        assert "old" not in {each.get("name") for each in scene.writes_since(mark)}
    assert manager.process.poll() is None


def test_a_terminating_namespace_is_not_held_up(scene):
    def finalize(_):
        return {"attachments": [config("farewell")], "finalized": True}

    doomed = scene.namespace(f"{scene.name}-doomed")
    scene.start()
    hook = scene.hook(from_spec)
    scene.decorator(hook, rule("ConfigMap"), hooks={"finalize": scene.hook(finalize)})
    doomed.create(obj("Thing", "one", spec={"want": [config("a")]}))
    eventually(lambda: doomed.get("ConfigMap", "a"), "the child")
    doomed.delete("Namespace", doomed.namespace)
    doomed.patch("Thing", "one", spec={"want": [config("a"), config("refused")]})
    eventually(lambda: not doomed.get("Thing", "one"), "the parent goes", 90)
    assert "sync failed" not in scene.managers[0].log.read_text()


@pytest.mark.parametrize("role", ["parent", "child"])
def test_a_crd_is_deleted_and_reinstalled(scene, api, role):
    def install():
        api.create(crd("Latecomer"))
        scene.cluster.wait_for_definitions()
        if role == "parent":
            api.create(obj("Latecomer", "one", spec={}))
            eventually(lambda: api.get("Latecomer", "one")["status"], "the parent is synced", 60)
        else:
            eventually(lambda: api.get("Latecomer", "a"), "the child is made", 60)

    def uninstall():
        api.delete("CustomResourceDefinition", "latecomers.lab.test")
        eventually(lambda: not api.get("CustomResourceDefinition", "latecomers.lab.test"), "the CRD goes", 90)

    scene.start("--discovery-interval=1h")
    if role == "parent":
        controller = scene.composite(scene.hook(from_spec), parent=rule("Latecomer"))
    else:
        controller = scene.composite(scene.hook(from_spec), rule("Latecomer"))
        scene.thing(want=[obj("Latecomer", "a")])
    try:
        install()
        eventually(lambda: scene.condition(controller)["reason"] == "Running", "ready")
        uninstall()
        eventually(lambda: scene.condition(controller)["reason"] == "ResourceNotFound", "not ready")
        install()
    finally:
        uninstall()
