"""Controllers start, stop, pause and say how they are."""

import pytest

from tests.rig.api import crd, rule
from tests.rig.hooks import Reply
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually, steadily


def test_controllers_start_change_and_stop_while_running(scene, api):
    manager = scene.start()
    first, second = scene.hook(from_spec), scene.hook(from_spec)
    scene.composite(first, rule("ConfigMap"))
    scene.thing(want=[config("a")])
    eventually(lambda: scene.status()["seen"] == 1, "the child")
    api.patch("CompositeController", scene.name, spec={"hooks": {"sync": second.spec()}})
    eventually(lambda: second.calls, "the new hook is called")
    api.delete("CompositeController", scene.name)
    eventually(lambda: manager.health("/controllers").json() == [], "the controller stops")
    scene.settle(second)
    calls = len(second.calls)
    scene.want()
    steadily(lambda: len(second.calls) == calls and api.get("ConfigMap", "a"), "nothing more happens")


def test_suspend_and_pause(scene, api):
    scene.start()
    controller = scene.composite(scene.hook(from_spec), rule("ConfigMap"), suspend=True, allowPause=True)
    scene.thing(want=[config("a")])
    scene.thing("two", annotations={"metacontroller.k8s.io/paused": "true"}, want=[config("b")])
    eventually(lambda: scene.condition(controller)["reason"] == "Suspended", "suspended")
    steadily(lambda: not api.names("ConfigMap"), "nothing is written")
    api.patch("CompositeController", scene.name, spec={"suspend": False})
    eventually(lambda: api.names("ConfigMap") == {"a"}, "the parent that is not paused")
    steadily(lambda: api.names("ConfigMap") == {"a"}, "the paused parent waits")
    api.patch("Thing", "two", metadata={"annotations": None})
    eventually(lambda: api.names("ConfigMap") == {"a", "b"}, "unpaused")


@pytest.mark.parametrize(
    ("version", "resource"),
    [
        ("networking.k8s.io/v1", "networkpolicy"),
        ("networking.k8s.io/v1", "NetworkPolicy"),
        ("extensions/v1beta1", "networkpolicies"),
    ],
)
def test_a_misnamed_resource_says_what_was_meant(scene, version, resource):
    scene.start()
    controller = scene.composite(scene.hook(from_spec), {"apiVersion": version, "resource": resource})
    eventually(lambda: scene.condition(controller)["reason"] == "ResourceNotFound", "not ready")
    message = scene.condition(controller)["message"]
    assert all(part in message for part in ("childResources[0]", "networkpolicies", "networking.k8s.io/v1"))


def test_a_controller_starts_when_its_crd_arrives(scene, api):
    scene.start("--discovery-interval=1h")
    controller = scene.composite(scene.hook(from_spec), rule("Latecomer"))
    eventually(lambda: scene.condition(controller)["status"] == "False", "not ready")
    api.create(crd("Latecomer"))
    try:
        eventually(lambda: scene.condition(controller)["status"] == "True", "ready")
    finally:
        api.delete("CustomResourceDefinition", "latecomers.lab.test")
        eventually(lambda: not api.get("CustomResourceDefinition", "latecomers.lab.test"), "the CRD goes", 90)


def test_each_controller_reports_its_health(scene, api):
    def sync(request):
        return Reply(500, b"no such tier") if request["parent"]["metadata"]["name"] == "bad" else {}

    manager = scene.start()
    hook = scene.hook(sync)
    controller = scene.composite(hook)
    scene.thing("good")
    scene.thing("bad")

    def counted():
        status = api.get("CompositeController", scene.name)["status"]
        return (status["parents"], status["failing"]) == (2, 1) and "no such tier" in status["lastError"]

    eventually(counted, "counts and the last error in the controller's status")
    assert scene.condition(controller)["status"] == "True"
    (listed,) = manager.health("/controllers").json()
    assert (listed["name"], listed["parents"], listed["failing"]) == (scene.name, 2, 1)
    assert {"READY", "PARENTS", "FAILING"} <= set(scene.cluster.kubectl("get", "cc").split())
