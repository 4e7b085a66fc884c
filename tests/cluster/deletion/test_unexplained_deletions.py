"""A hook that drops a parent's data for no reason is held, also across restarts and between replicas."""

import pytest

from tests.rig.api import obj, rule
from tests.rig.samples import config
from tests.rig.waiting import eventually

APPROVAL = {"annotations": {"metacontroller.k8s.io/approve-deletions": "checked"}}


def copying(request):
    """A Secret for each parent, for as long as its spec wants one and the ConfigMap of its name exists."""
    parent = request["object"]
    name = parent["metadata"]["name"]
    wanted = parent["spec"]["on"] and name in request["related"]["ConfigMap.v1"]
    return {"attachments": [obj("Secret", name)] if wanted else []}


def its_source(request):
    return {"relatedResources": [rule("ConfigMap", names=[request["parent"]["metadata"]["name"]])]}


@pytest.mark.parametrize("sharded", [False, True], ids=["alone", "sharded"])
def test_after_downtime_only_what_has_a_reason_is_deleted(scene, api, sharded):
    flags = ("--sharding", f"--leader-election-namespace={scene.name}") if sharded else ()
    names = {"edited", "orphaned", "untouched"}
    for name in names:
        api.create(config(name))
        scene.thing(name, on=True)
    hook = scene.hook(copying)
    controller = scene.decorator(hook, rule("Secret"), hooks={"customize": scene.hook(its_source)})
    manager = scene.start(*flags)
    eventually(lambda: api.names("Secret") == names, "the Secrets")
    for name in names:
        scene.poke(hook, name)
    manager.terminate()

    api.patch("Thing", "edited", spec={"on": False})
    api.delete("ConfigMap", "orphaned")
    hook.answer = lambda _: {}
    manager = scene.start(*flags)
    eventually(lambda: api.names("Secret") == {"untouched"}, "the explained deletions")
    held = eventually(lambda: scene.condition(controller, "DeletionsHeld"), "the condition")
    assert (held["status"], held["reason"]) == ("True", "Unexplained")
    assert f"Secret {scene.name}/untouched" in held["message"]
    assert "metacontroller_deletions_held{" in manager.metrics()

    manager.kill() if not sharded else manager.terminate()
    scene.start(*flags)
    scene.poke(hook, "untouched", times=2)
    assert api.names("Secret") == {"untouched"}
    api.patch("DecoratorController", scene.name, metadata=APPROVAL)
    eventually(lambda: not api.names("Secret"), "approved")
    eventually(lambda: scene.condition(controller, "DeletionsHeld")["status"] == "False", "the hold ends")


def test_a_secret_may_expire_at_a_time_that_the_hook_asked_for(scene, api):
    sightings = []

    def expiring(request):
        sightings.extend(request["attachments"]["Secret.v1"])
        reply = {"attachments": [obj("Secret", "token")], "resyncAfterSeconds": 1}
        return reply if len(sightings) < 2 else {}

    scene.start()
    scene.decorator(scene.hook(expiring), rule("Secret"))
    parent = scene.thing()
    eventually(lambda: "token" in api.events(parent, "Deleted"), "it expires")
    assert not api.events(parent, "DeletionsHeld")
