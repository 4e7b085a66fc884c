"""Children without an owner reference: retained ones, and those outside their parent's namespace."""

import pytest

from tests.rig.api import obj, rule
from tests.rig.samples import config, from_spec, owner_uids
from tests.rig.waiting import eventually

PARENT_UID = "metacontroller.k8s.io/parent-uid"


@pytest.fixture
def far(scene):
    return scene.namespace(f"{scene.name}-far", open=scene.name)


def opened(scene, **fields):
    return rule(
        "ConfigMap", "InPlace", outside={"namespaceSelector": {"matchLabels": {"open": scene.name}}}, **fields
    )


def test_a_child_in_a_closed_namespace_is_refused_until_it_opens(scene, api):
    closed = scene.namespace(f"{scene.name}-closed")
    scene.start()
    scene.composite(scene.hook(from_spec), opened(scene), errorBackoff={"initialSeconds": 600})
    parent = scene.thing(want=[obj("ConfigMap", "a", namespace=closed.namespace), config("b")])
    eventually(
        lambda: "outside.namespaceSelector" in api.events(parent, "SyncError"), "an Event with the remedy"
    )
    eventually(lambda: api.get("ConfigMap", "b"), "the other child")
    assert not closed.get("ConfigMap", "a")
    api.patch("Namespace", closed.namespace, metadata={"labels": {"open": scene.name}})
    eventually(lambda: closed.get("ConfigMap", "a"), "created without waiting for a retry")


@pytest.mark.parametrize("propagation", ["Orphan", "Background"])
def test_a_deletion_during_downtime_is_finished_as_it_was_asked(scene, api, far, propagation):
    manager = scene.start()
    hook = scene.hook(from_spec)
    scene.composite(hook, opened(scene))
    scene.thing(want=[obj("ConfigMap", "a", namespace=far.namespace)])
    eventually(lambda: f"{far.namespace}/a" in hook.last["children"]["ConfigMap.v1"], "the child")
    manager.kill()
    calls = len(hook.calls)
    api.delete("Thing", "one", propagationPolicy=propagation)
    eventually(
        lambda: "orphan" not in api.get("Thing", "one")["metadata"]["finalizers"], "the collector is done"
    )
    scene.start()
    eventually(lambda: not api.get("Thing", "one"), "the parent goes")
    if propagation == "Orphan":
        assert PARENT_UID not in far.get("ConfigMap", "a")["metadata"]["labels"]
    else:
        assert not far.get("ConfigMap", "a")
    assert len(hook.calls) == calls
    eventually(lambda: not api.names("ControllerRevision"), "nothing of ours is left")


def test_a_forged_tie_from_a_closed_namespace_is_not_believed(scene, api):
    parent = scene.thing()
    labels = {PARENT_UID: parent["metadata"]["uid"], "controller-uid": parent["metadata"]["uid"]}
    tie = {"metacontroller.k8s.io/parent": f"Thing.lab.test/{scene.name}/one"}
    forged = scene.namespace(f"{scene.name}-closed").create(
        obj("ConfigMap", "x", labels=labels, annotations=tie)
    )
    scene.start()
    hook = scene.hook(from_spec)
    scene.composite(hook, opened(scene, deletionPolicy="Retain"))
    eventually(scene.status, "a sync")
    assert all(call.body["children"]["ConfigMap.v1"] == {} for call in hook.calls)
    assert api.within(f"{scene.name}-closed").get("ConfigMap", "x") == forged


@pytest.mark.parametrize("kind", ["composite", "decorator"])
def test_changing_the_deletion_policy_relinks_existing_children(scene, api, kind):
    def policy(value):
        field = "childResources" if kind == "composite" else "attachments"
        api.patch(
            controller["kind"],
            scene.name,
            spec={field: [rule("ConfigMap", "Recreate", deletionPolicy=value)]},
        )

    scene.start()
    hook = scene.hook(from_spec)
    controller = getattr(scene, kind)(hook, rule("ConfigMap", "Recreate"))
    parent = scene.thing(want=[config("a", v="1")])
    first = eventually(lambda: api.uid("ConfigMap", "a"), "the child")
    policy("Retain")
    eventually(lambda: not owner_uids(api.get("ConfigMap", "a")), "tied instead of owned")
    scene.want(config("a", v="2"))
    eventually(lambda: "Retain" in api.events(parent, "SyncError"), "not even Recreate deletes it")
    scene.want(config("a", v="1"))
    policy("Delete")
    eventually(lambda: owner_uids(api.get("ConfigMap", "a")), "owned again")
    scene.assert_quiet(hook)
    assert api.uid("ConfigMap", "a") == first


def test_a_finalize_hook_does_not_wait_for_a_retained_child(scene, api):
    scene.start()
    finalize = scene.hook(lambda request: {"finalized": not request["children"]["ConfigMap.v1"]})
    scene.composite(
        scene.hook(from_spec), rule("ConfigMap", deletionPolicy="Retain"), hooks={"finalize": finalize}
    )
    scene.thing(want=[config("a")])
    first = eventually(lambda: api.uid("ConfigMap", "a"), "the child")
    api.delete("Thing", "one")
    eventually(lambda: not api.get("Thing", "one"), "the parent goes")
    assert api.uid("ConfigMap", "a") == first


def test_a_child_is_retained_even_while_its_parents_selector_is_invalid(scene, api):
    scene.start()
    scene.composite(scene.hook(from_spec), rule("ConfigMap"), generateSelector=False)
    labels = {"app": "web"}
    parent = scene.thing(selector={"matchLabels": labels}, want=[config("a", labels)])
    eventually(lambda: scene.status()["seen"] == 1, "the child")
    api.patch("Thing", "one", spec={"selector": None})
    eventually(lambda: "spec.selector" in api.events(parent, "SyncError"), "the selector is refused")
    api.patch(
        "CompositeController",
        scene.name,
        spec={"childResources": [rule("ConfigMap", deletionPolicy="Retain")]},
    )
    eventually(
        lambda: "ownerReferences" not in api.get("ConfigMap", "a")["metadata"], "it would outlive its parent"
    )
