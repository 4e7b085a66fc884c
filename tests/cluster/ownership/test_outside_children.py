"""Children outside their parent's namespace."""

import threading

import pytest

from tests.rig.api import obj, rule
from tests.rig.relay import Relay
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually, steadily


def test_children_in_other_namespaces_and_at_cluster_scope(scene, api):
    far = scene.namespace(f"{scene.name}-far", open=scene.name)
    scene.start()
    scene.composite(
        scene.hook(from_spec),
        rule("ConfigMap", "InPlace", outside={"namespaceSelector": {"matchLabels": {"open": scene.name}}}),
        rule("ClusterRole", outside={"clusterScoped": True}),
    )
    scene.thing(
        want=[obj("ConfigMap", "a", namespace=far.namespace, data={"v": "1"}), obj("ClusterRole", scene.name)]
    )
    eventually(lambda: scene.status()["seen"] == 2, "the hook sees both")
    first = far.uid("ConfigMap", "a")
    far.patch("ConfigMap", "a", data={"v": "drift"})
    eventually(lambda: far.get("ConfigMap", "a")["data"] == {"v": "1"}, "drift is repaired")
    steadily(lambda: far.uid("ConfigMap", "a") == first, "the garbage collector leaves it")
    api.delete("Thing", "one")
    eventually(lambda: not api.get("Thing", "one"), "the parent goes")
    assert not far.names("ConfigMap") and not api.get("ClusterRole", scene.name)


@pytest.fixture
def far(scene):
    return scene.namespace(f"{scene.name}-far", open=scene.name)


def reaching(scene, kind):
    return rule(kind, outside={"namespaceSelector": {"matchLabels": {"open": scene.name}}})


def test_a_parent_deleted_during_its_first_sync_gets_no_outside_child(scene, api, far):
    def delete_the_parent_first(method, path):
        if method == "POST" and "/controllerrevisions" in path:
            api.within(api.namespace).delete("Thing", "one")

    hook = scene.hook(from_spec)
    scene.composite(hook, reaching(scene, "ConfigMap"))
    scene.thing(want=[config("near"), obj("ConfigMap", "far", namespace=far.namespace)])
    api.patch("Thing", "one", metadata={"finalizers": ["lab.test/hold"]})
    with Relay(scene.cluster) as relay:
        relay.refuse = delete_the_parent_first
        scene.start(kubeconfig=relay.kubeconfig)
        eventually(lambda: hook.last["parent"]["metadata"]["deletionTimestamp"], "the first sync is over")
    assert far.names("ConfigMap") == set()


def test_a_later_parent_takes_over_what_an_earlier_one_left(scene, api, far):
    def left(name, parent):
        labels = {"metacontroller.k8s.io/parent-uid": "earlier", "controller-uid": "earlier"}
        annotations = {"metacontroller.k8s.io/parent": f"Thing.lab.test/{scene.name}/{parent}"}
        return far.create(obj("ConfigMap", name, labels=labels, annotations=annotations))

    first = left("ours", "one")
    left("theirs", "two")
    scene.start()
    scene.composite(scene.hook(from_spec), reaching(scene, "ConfigMap"))
    scene.thing(want=[obj("ConfigMap", "ours", namespace=far.namespace)])
    eventually(lambda: scene.status()["seen"] == 1, "the hook sees it")
    assert far.uid("ConfigMap", "ours") == first["metadata"]["uid"]
    api.delete("Thing", "one")
    eventually(lambda: not api.get("Thing", "one"), "the parent goes")
    assert far.names("ConfigMap") == {"theirs"}


def test_two_controllers_of_one_name_both_clean_up(scene, api, far):
    done = threading.Event()
    finalize = scene.hook(
        lambda request: from_spec(request) | {"finalized": done.is_set(), "resyncAfterSeconds": 0.1}
    )
    attach = scene.hook(lambda _: {"attachments": [obj("Secret", "attached", namespace=far.namespace)]})
    scene.start()
    scene.composite(scene.hook(from_spec), reaching(scene, "ConfigMap"), hooks={"finalize": finalize})
    scene.decorator(attach, reaching(scene, "Secret"), name=scene.name)
    parent = scene.thing(want=[obj("ConfigMap", "child", namespace=far.namespace)])
    eventually(lambda: far.names("ConfigMap") and far.names("Secret"), "both outside children")
    api.delete("Thing", "one")
    eventually(lambda: "CompositeController" in api.events(parent, "FinalizerShared"), "the decorator waits")
    assert (far.names("ConfigMap"), far.names("Secret")) == ({"child"}, set())
    done.set()
    eventually(lambda: not api.get("Thing", "one"), "the parent goes")
    assert not far.names("ConfigMap")
