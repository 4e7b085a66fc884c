"""Which children a composite parent claims by its selector."""

from tests.rig.api import obj, rule
from tests.rig.samples import config, from_spec, owner_uids, service
from tests.rig.waiting import eventually


def test_selector_adopts_and_releases(scene, api):
    mine = {"app": "mine"}
    orphan = api.create(config("a", mine))
    api.create(config("unrelated"))
    scene.start()
    scene.composite(scene.hook(from_spec), rule("ConfigMap"), generateSelector=False)
    parent = scene.thing(selector={"matchLabels": mine}, want=[config("a", mine)])
    eventually(lambda: owner_uids(api.get("ConfigMap", "a")) == [parent["metadata"]["uid"]], "adopted")
    api.patch("ConfigMap", "a", metadata={"labels": {"app": "other"}})
    eventually(lambda: owner_uids(api.get("ConfigMap", "a")) == [], "released")
    assert api.uid("ConfigMap", "a") == orphan["metadata"]["uid"]
    assert owner_uids(api.get("ConfigMap", "unrelated")) == []


def test_a_child_outside_the_selector_is_refused(scene, api):
    scene.start()
    scene.composite(scene.hook(from_spec), rule("ConfigMap"), generateSelector=False)
    parent = scene.thing(selector={"matchLabels": {"app": "mine"}}, want=[config("stray")])
    eventually(lambda: "stray" in api.events(parent, "SyncError"), "an Event names the child")
    assert not api.names("ConfigMap")


def test_a_services_own_selector_does_not_select_everything(scene, api):
    api.create(obj("NetworkPolicy", "theirs", spec={"podSelector": {}}))
    parent = api.create(service("web", selector={"app": "web"}, labels={"case": scene.name}))
    scene.start()
    services = rule("Service", labelSelector={"matchLabels": {"case": scene.name}})
    scene.composite(scene.hook(lambda _: {}), rule("NetworkPolicy"), parent=services, generateSelector=False)
    eventually(lambda: "DecoratorController" in api.events(parent, "SyncError"), "an Event with the remedy")
    assert owner_uids(api.get("NetworkPolicy", "theirs")) == []
