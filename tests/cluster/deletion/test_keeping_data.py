"""A bug in a hook must not cost anyone their data."""

import uuid

from tests.rig.api import obj, rule
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually, steadily


def test_a_retained_child_survives_a_hook_bug_and_its_parent(scene, api):
    def sync(request):
        seen = request["children"]["Secret.v1"].get("password")
        data = seen["data"] if seen else {"p": uuid.uuid4().hex}
        return {"children": [obj("Secret", "password", data=data), config("settings")]}

    scene.start()
    hook = scene.hook(sync)
    scene.composite(hook, rule("Secret", "InPlace", deletionPolicy="Retain"), rule("ConfigMap"))
    parent = scene.thing()
    before = eventually(
        lambda: api.get("ConfigMap", "settings") and api.get("Secret", "password"), "both children"
    )
    hook.answer = lambda _: {"children": []}
    api.patch("Thing", "one", spec={"poke": 1})
    eventually(lambda: "settings" in api.events(parent, "Deleted"), "an Event for the ordinary child")
    hook.answer = sync
    api.delete("Thing", "one", propagationPolicy="Foreground")
    eventually(lambda: not api.get("Thing", "one"), "the parent goes", 90)
    scene.thing()
    eventually(lambda: api.get("ConfigMap", "settings"), "the restored parent is synced")
    scene.settle(hook)
    after = api.get("Secret", "password")
    assert (after["metadata"]["uid"], after["data"]) == (before["metadata"]["uid"], before["data"])


def test_mass_deletion_is_held_until_approved(scene, api):
    manager = scene.start()
    hook = scene.hook(lambda r: {"children": [config(r["parent"]["metadata"]["name"])]})
    controller = scene.composite(
        hook, rule("ConfigMap"), resyncPeriodSeconds=1, deletionLimit={"count": 3, "windowSeconds": 600}
    )
    for n in range(10):
        scene.thing(f"p{n}")
    eventually(lambda: len(api.names("ConfigMap")) == 10, "ten children")
    hook.answer = lambda _: {}
    eventually(lambda: scene.condition(controller, "DeletionsHeld")["status"] == "True", "held")
    manager.kill()
    scene.start()
    steadily(lambda: len(api.names("ConfigMap")) >= 7, "held across a restart", 4)
    approval = {"annotations": {"metacontroller.k8s.io/approve-deletions": "checked"}}
    api.patch("CompositeController", scene.name, metadata=approval)
    eventually(lambda: not api.names("ConfigMap"), "approved")


def test_a_claim_that_the_hook_never_knew_is_not_pruned(scene, api):
    mine = {"app": "db"}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    api.create(obj("PersistentVolumeClaim", "data-db-0", labels=mine, spec=claim))
    scene.start()
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("PersistentVolumeClaim"), generateSelector=False)
    scene.thing(selector={"matchLabels": mine})
    scene.poke(hook, times=3)
    found = api.get("PersistentVolumeClaim", "data-db-0")
    assert found and "deletionTimestamp" not in found["metadata"]
