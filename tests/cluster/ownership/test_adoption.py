"""Taking over existing objects by name."""

import pytest

from tests.rig.api import obj, rule
from tests.rig.samples import DECORATOR_MARK, config, from_spec, owner_uids, service
from tests.rig.waiting import eventually

BOTH_KINDS = pytest.mark.parametrize("kind", ["composite", "decorator"])


@BOTH_KINDS
@pytest.mark.parametrize("method", ["OnDelete", "InPlace", "Recreate"])
def test_adoption_keeps_the_object_and_its_address(scene, api, kind, method):
    before = api.create(service("zk-0", labels={"made-by": "hand"}))
    api.create(service("bystander"))
    scene.start()
    hook = scene.hook(from_spec)
    getattr(scene, kind)(hook, rule("Service", method, adoptionPolicy="IfUnowned"))
    parent = scene.thing(want=[service("zk-0")])
    eventually(lambda: scene.status()["seen"] == 1, "the hook sees the adopted Service")
    scene.assert_quiet(hook)
    after = api.get("Service", "zk-0")
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    assert after["spec"]["clusterIP"] == before["spec"]["clusterIP"]
    assert owner_uids(after) == [parent["metadata"]["uid"]]
    assert owner_uids(api.get("Service", "bystander")) == []
    eventually(
        lambda: "made-by" in api.events(parent, "Adopted"), "the Event lists what the hook does not set"
    )


@BOTH_KINDS
def test_a_name_clash_is_reported_and_clears_at_once(scene, api, kind):
    before = api.create(config("a", v="theirs"))
    scene.start()
    getattr(scene, kind)(
        scene.hook(from_spec), rule("ConfigMap", "InPlace"), errorBackoff={"initialSeconds": 600}
    )
    parent = scene.thing(want=[config("a", v="ours"), config("b")])
    eventually(lambda: "adoptionPolicy" in api.events(parent, "ChildConflict"), "an Event with the remedy")
    eventually(lambda: api.get("ConfigMap", "b"), "the other child is created")
    assert api.get("ConfigMap", "a") == before
    api.delete("ConfigMap", "a")
    eventually(
        lambda: api.get("ConfigMap", "a")["data"] == {"v": "ours"}, "created without waiting for a retry"
    )


def test_what_another_parent_controls_is_never_taken(scene, api):
    scene.start()
    scene.decorator(scene.hook(from_spec), rule("ConfigMap", "InPlace", adoptionPolicy="IfUnowned"))
    first = scene.thing(want=[config("a", v="first")])
    eventually(lambda: api.get("ConfigMap", "a"), "the child")
    second = scene.thing("two", want=[config("a", v="second")])
    eventually(lambda: "one" in api.events(second, "ChildConflict"), "an Event names the owner")
    assert owner_uids(api.get("ConfigMap", "a")) == [first["metadata"]["uid"]]
    assert api.get("ConfigMap", "a")["data"] == {"v": "first"}


def test_a_secret_is_adopted_only_with_its_own_consent(scene, api):
    api.create(obj("Secret", "s", data={"k": "b2xk"}))
    scene.start()
    scene.decorator(
        scene.hook(from_spec),
        rule("Secret", "InPlace", adoptionPolicy="IfUnowned"),
        errorBackoff={"initialSeconds": 600},
    )
    parent = scene.thing(want=[obj("Secret", "s", data={"k": "bmV3"})])
    eventually(lambda: "adoptable" in api.events(parent, "ChildConflict"), "an Event names the annotation")
    assert api.get("Secret", "s")["data"] == {"k": "b2xk"}
    api.patch("Secret", "s", metadata={"annotations": {"metacontroller.k8s.io/adoptable": "true"}})
    eventually(lambda: api.get("Secret", "s")["data"] == {"k": "bmV3"}, "adopted and updated")
    assert api.get("Secret", "s")["metadata"]["annotations"][DECORATOR_MARK] == scene.name
