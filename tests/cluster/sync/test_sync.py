"""The sync that both kinds share: requests, children and status."""

import pytest

from tests.rig.api import obj, rule
from tests.rig.hooks import Reply
from tests.rig.samples import config, from_spec, job, owner_uids, pod_spec, workload
from tests.rig.waiting import eventually

BOTH_KINDS = pytest.mark.parametrize("kind", ["composite", "decorator"])


@BOTH_KINDS
def test_children_are_created_updated_repaired_and_deleted(scene, api, kind):
    scene.start()
    getattr(scene, kind)(scene.hook(from_spec), rule("ConfigMap", "InPlace"))
    parent = scene.thing(want=[config("a", x="1", y="2"), config("b")])
    eventually(lambda: scene.status()["seen"] == 2, "the hook sees both children")
    assert owner_uids(api.get("ConfigMap", "a")) == [parent["metadata"]["uid"]]

    api.patch("ConfigMap", "a", data={"x": "drift", "theirs": "kept"})
    eventually(lambda: api.get("ConfigMap", "a")["data"]["x"] == "1", "drift is repaired")
    scene.want(config("a", x="3"))
    eventually(lambda: api.get("ConfigMap", "a")["data"] == {"x": "3", "theirs": "kept"}, "a three-way merge")
    eventually(lambda: api.names("ConfigMap") == {"a"}, "b is deleted")
    api.delete("Thing", "one")
    eventually(lambda: not api.names("ConfigMap"), "the garbage collector takes the rest", 90)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_composite_request_and_status(scene, api, version):
    scene.start()
    hook = scene.hook(from_spec)
    scene.composite(hook.spec(version), rule("ConfigMap"), rule("Deployment"))
    parent = scene.thing(want=[config("a")])
    eventually(lambda: scene.status() == {"seen": 1, "observedGeneration": 1}, "status")
    key = "a" if version == "v1" else f"{scene.name}/a"
    assert set(hook.last) == {"controller", "parent", "children", "related", "finalizing"}
    assert (hook.last["related"], hook.last["finalizing"]) == ({}, False)
    assert hook.last["controller"]["metadata"]["name"] == scene.name
    assert hook.last["children"]["Deployment.apps/v1"] == {}
    child = hook.last["children"]["ConfigMap.v1"][key]
    assert (child["apiVersion"], child["kind"]) == ("v1", "ConfigMap")
    assert child["metadata"]["labels"] == {"controller-uid": parent["metadata"]["uid"]}
    assert hook.calls[-1].headers["content-type"] == "application/json"


def test_cluster_parent_with_namespaced_children(scene, api):
    scene.start()
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("ConfigMap"), parent=rule("ClusterThing"))
    api.create(obj("ClusterThing", scene.name, spec={"want": [obj("ConfigMap", "a", namespace=scene.name)]}))
    eventually(lambda: f"{scene.name}/a" in hook.last["children"]["ConfigMap.v1"], "namespace/name keys")


def test_update_methods(scene, api):
    def children(value):
        return [config("a", v=value), obj("Widget", "w", spec={"v": value})]

    scene.start()
    scene.composite(scene.hook(from_spec), rule("ConfigMap"), rule("Widget", "Recreate"))
    scene.thing(want=children("1"))
    eventually(lambda: scene.status()["seen"] == 2, "both children")
    first = api.uid("Widget", "w")
    scene.want(*children("2"))
    eventually(lambda: api.get("Widget", "w")["spec"] == {"v": "2"}, "Recreate replaces the child")
    assert api.uid("Widget", "w") != first
    assert api.get("ConfigMap", "a")["data"] == {"v": "1"}
    api.delete("ConfigMap", "a")
    eventually(lambda: api.get("ConfigMap", "a")["data"] == {"v": "2"}, "OnDelete replaces a deleted child")


def test_an_injected_sidecar_survives_an_update(scene, api):
    def images():
        return [
            each["image"] for each in api.get("Deployment", "d")["spec"]["template"]["spec"]["containers"]
        ]

    scene.start()
    scene.composite(scene.hook(from_spec), rule("Deployment", "InPlace"))
    scene.thing(want=[workload("Deployment", "d", {"app": "d"})])
    eventually(images, "the Deployment")
    both = [*pod_spec()["containers"], {"name": "sidecar", "image": "sidecar:1"}]
    api.patch("Deployment", "d", spec={"template": {"spec": {"containers": both}}})
    scene.want(workload("Deployment", "d", {"app": "d"}, pod=pod_spec("app:2")))
    eventually(lambda: images() == ["app:2", "sidecar:1"], "the new image beside the sidecar")


def test_the_parent_says_whether_its_spec_was_applied(scene, api):
    def synced():
        status = scene.status()
        conditions = {each["type"]: each for each in status["conditions"]}
        return conditions["Synced"]["status"], conditions["Synced"]["reason"], status["observedGeneration"]

    scene.start()
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("Job", "InPlace"), parent=rule("Thing", syncedCondition=True))
    scene.thing(want=[job("j", "app:1")])
    eventually(lambda: synced() == ("True", "Synced", 1), "synced")
    scene.assert_quiet(hook)
    scene.want(job("j", "app:2"))
    eventually(lambda: synced() == ("False", "ApplyFailed", 1), "a refused write shows")
    hook.answer = lambda _: Reply(500)
    scene.want(job("j", "app:1"))
    eventually(lambda: synced() == ("False", "HookFailed", 1), "a failing hook shows")


def test_a_hook_records_events(scene, api):
    event = {"type": "Warning", "reason": "QuotaLow", "message": "3 left"}
    scene.start()
    scene.composite(scene.hook(lambda _: {"events": [event]}).spec("v2"))
    parent = scene.thing()
    eventually(lambda: api.events(parent, "QuotaLow") == "3 left", "one Event, however often it is returned")


def test_an_optional_kind_may_be_missing(scene, api):
    scene.start()
    absent = {"apiVersion": "autoscaling.k8s.io/v1", "resource": "verticalpodautoscalers", "optional": True}
    scene.composite(scene.hook(from_spec), rule("ConfigMap"), absent)
    scene.thing(want=[config("a")])
    eventually(lambda: scene.status()["seen"] == 1, "the other children")
