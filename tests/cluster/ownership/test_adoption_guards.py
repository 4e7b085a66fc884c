"""The conditions under which an existing object is taken over, and what is said about it."""

from tests.rig.api import obj, rule
from tests.rig.samples import config, from_spec, owner_uids, service
from tests.rig.waiting import eventually

ADOPTABLE = "metacontroller.k8s.io/adoptable"


def test_if_annotated_takes_only_what_consents_and_then_goes_idle(scene, api):
    api.create(obj("ConfigMap", "willing", annotations={ADOPTABLE: "true"}))
    api.create(config("silent"))
    manager = scene.start()
    controller = scene.composite(scene.hook(from_spec), rule("ConfigMap", adoptionPolicy="IfAnnotated"))
    parent = scene.thing(want=[config("willing"), config("silent")])
    eventually(lambda: "silent" in api.events(parent, "ChildConflict"), "a conflict")
    eventually(lambda: owner_uids(api.get("ConfigMap", "willing")), "the other is adopted")
    eventually(lambda: scene.condition(controller, "AdoptionIdle")["status"] == "False", "something is left")
    api.patch("ConfigMap", "silent", metadata={"annotations": {ADOPTABLE: "true"}})
    eventually(lambda: scene.condition(controller, "AdoptionIdle")["status"] == "True", "nothing is left")
    assert manager.log.read_text().count("nothing is left to adopt") == 1


def test_adoption_keeps_node_ports_and_other_owners_and_warns_of_helm(scene, api):
    keeper = api.create(config("keeper"))
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "keeper", "uid": keeper["metadata"]["uid"]}
    existing = service("s", type="NodePort", labels={"app.kubernetes.io/managed-by": "Helm"})
    existing["metadata"]["ownerReferences"] = [reference]
    before = api.create(existing)
    scene.start()
    hook = scene.hook(from_spec)
    scene.decorator(hook, rule("Service", "InPlace", adoptionPolicy="IfUnowned"))
    parent = scene.thing(want=[service("s", type="NodePort", selector={"app": "s"})])
    eventually(lambda: api.get("Service", "s")["spec"]["selector"] == {"app": "s"}, "adopted, then updated")
    after = api.get("Service", "s")
    assert after["spec"]["ports"] == before["spec"]["ports"]
    assert reference in after["metadata"]["ownerReferences"]
    eventually(lambda: "helm uninstall" in api.events(parent, "Adopted"), "a warning about Helm")


def test_two_controllers_of_one_parent_leave_each_others_children_alone(scene, api):
    scene.start()
    attaching = scene.hook(lambda _: {"attachments": [config("a", v="decorator")]})
    scene.decorator(attaching, rule("ConfigMap", "InPlace"), name=f"{scene.name}-first")
    parent = scene.thing(want=[config("a", v="composite"), config("b")])
    first = eventually(lambda: api.get("ConfigMap", "a"), "the attachment")
    scene.composite(scene.hook(from_spec), rule("ConfigMap", "InPlace", adoptionPolicy="IfUnowned"))
    eventually(
        lambda: f"{scene.name}-first" in api.events(parent, "ChildConflict"), "an Event names the other"
    )
    eventually(lambda: api.get("ConfigMap", "b"), "the other child")
    assert api.get("ConfigMap", "a") == first


def test_an_undeclared_kind_is_created_once_with_one_warning(scene, api):
    theirs = api.create(config("taken", v="theirs"))
    scene.start()
    hook = scene.hook(from_spec)
    scene.composite(hook)
    parent = scene.thing(want=[config("a"), config("taken", v="ours")])
    eventually(lambda: api.get("ConfigMap", "a"), "created")
    scene.assert_quiet(hook)
    assert len(eventually(lambda: api.events(parent, "ChildUnmanaged"), "a Warning").splitlines()) == 1
    assert not api.events(parent, "ChildConflict")
    assert api.get("ConfigMap", "taken") == theirs


def test_a_parent_never_adopts_itself(scene, api):
    parent = api.create(config("self", {"case": scene.name}))
    scene.start()
    target = rule("ConfigMap", labelSelector={"matchLabels": {"case": scene.name}})
    hook = scene.hook(lambda _: {"attachments": [config("self")]})
    scene.decorator(hook, rule("ConfigMap", adoptionPolicy="IfUnowned"), targets=[target])
    eventually(lambda: "the parent itself" in api.events(parent, "ChildConflict"), "an Event")
    assert api.get("ConfigMap", "self") == parent
