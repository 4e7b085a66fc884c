"""What slows or stops a controller, and what must not."""

import threading
import uuid

import pytest

from tests.rig.api import obj, rule
from tests.rig.samples import config, from_spec, workload
from tests.rig.waiting import eventually, steadily

APPROVE = "metacontroller.k8s.io/approve-deletions"


def named_after_parent(request):
    return {"children": [config(request["parent"]["metadata"]["name"])]}


def held_controller(scene, api, parents):
    hook = scene.hook(named_after_parent)
    limit = {"count": 3, "windowSeconds": 600}
    controller = scene.composite(
        hook, rule("ConfigMap"), resyncPeriodSeconds=1, deletionLimit=limit, workers=20
    )
    for number in range(parents):
        scene.thing(f"p{number}")
    eventually(lambda: len(api.names("ConfigMap")) == parents, "the children")
    hook.answer = lambda _: {}
    eventually(
        lambda: scene.condition(controller, "DeletionsHeld")["message"].count("ConfigMap") == parents - 3,
        "held",
    )
    return hook, controller


def test_concurrent_syncs_cannot_overrun_the_limit_and_a_fixed_hook_clears_it(scene, api):
    scene.start()
    hook, controller = held_controller(scene, api, 20)
    assert len(api.names("ConfigMap")) == 17
    hook.answer = named_after_parent
    eventually(lambda: scene.condition(controller, "DeletionsHeld")["status"] == "False", "nothing is held")


def test_an_approval_during_downtime_counts_once(scene, api):
    manager = scene.start()
    hook, controller = held_controller(scene, api, 6)
    manager.kill()
    api.patch("CompositeController", scene.name, metadata={"annotations": {APPROVE: "1"}})
    scene.start()
    eventually(lambda: not api.names("ConfigMap"), "approved")
    hook.answer = named_after_parent
    eventually(lambda: len(api.names("ConfigMap")) == 6, "the children again")
    eventually(lambda: scene.condition(controller, "DeletionsHeld")["status"] == "False", "nothing is held")
    hook.answer = lambda _: {}
    eventually(lambda: scene.condition(controller, "DeletionsHeld")["status"] == "True", "held again")
    assert len(api.names("ConfigMap")) == 6


def test_an_approval_is_not_saved_up_for_a_paused_parent(scene, api):
    def pause(value):
        api.patch("Thing", "one", metadata={"annotations": {"metacontroller.k8s.io/paused": value}})

    manager, hook = scene.start(), scene.hook(from_spec)
    limit = {"count": 1, "windowSeconds": 600}
    parent = rule("Thing") | {"syncedCondition": True}
    controller = scene.composite(hook, rule("ConfigMap"), parent=parent, deletionLimit=limit, allowPause=True)
    scene.thing(want=[config("a"), config("b")])
    scene.thing("other", want=[config("c"), config("d")])
    eventually(lambda: len(api.names("ConfigMap")) == 4, "the children")
    api.patch("Thing", "other", spec={"want": []})
    eventually(lambda: scene.condition(controller, "DeletionsHeld")["status"] == "True", "held")
    manager.kill()
    pause("true")
    api.patch("CompositeController", scene.name, metadata={"annotations": {APPROVE: "1"}})
    scene.start()
    eventually(lambda: len(api.names("ConfigMap")) == 2, "what waited is deleted")
    eventually(lambda: scene.status()["conditions"][0]["reason"] == "Paused", "the paused parent's turn")
    scene.want()
    pause(None)
    eventually(lambda: scene.status()["conditions"][0]["reason"] == "DeletionsHeld", "held anew")
    assert len(api.names("ConfigMap")) == 2


def test_every_deletion_is_named_in_an_event(scene, api):
    names = [f"child-{number:03}" for number in range(120)]
    scene.start()
    scene.composite(scene.hook(from_spec), rule("ConfigMap"))
    parent = scene.thing(want=[config(name) for name in names])
    eventually(lambda: scene.status()["seen"] == len(names), "the children")
    scene.want()

    def all_named():
        told = api.events(parent, "Deleted")
        return all(name in told for name in names)

    eventually(all_named, "Events for all of them")


def test_a_hundred_quick_steps_are_not_a_loop(scene, api):
    def sync(request):
        step = min(request["parent"].get("status", {}).get("step", 0) + 1, 100)
        return {"status": {"step": step}, "children": [config("a", step=str(step))]}

    scene.start()
    scene.composite(scene.hook(sync), rule("ConfigMap", "InPlace"))
    parent = scene.thing()
    eventually(lambda: scene.status()["step"] == 100, "the goal")
    assert not api.events(parent, "SyncLoop")


def test_two_controllers_that_fight_over_a_child_are_slowed(scene, api):
    scene.start()
    wanting = scene.hook(lambda _: {"children": [config("disputed", winner="first")]})
    rival = scene.hook(lambda _: {"children": [config("disputed", winner="rival")]})
    scene.composite(wanting, rule("ConfigMap", "InPlace"), parent=rule("Widget"))
    scene.composite(rival, rule("ConfigMap", "InPlace"), parent=rule("Widget"), name=f"{scene.name}-rival")
    parent = api.create(obj("Widget", "w"))
    eventually(lambda: "ConfigMap" in api.events(parent, "SyncLoop"), "an Event names the child")
    scene.settle(wanting, 0.5)
    calls = len(wanting.calls)
    steadily(lambda: len(wanting.calls) - calls <= 10, "about one round a second", 3)


def test_workers_bounds_the_parents_in_sync_at_once(scene):
    release = threading.Event()
    scene.start()
    hook = scene.hook(lambda _: release.wait(30) and {})
    scene.decorator(hook.spec(timeout="1m"), workers=2)
    for number in range(4):
        scene.thing(f"p{number}")
    eventually(lambda: len(hook.calls) == 2, "two calls")
    steadily(lambda: len(hook.calls) == 2, "and no more", 1)
    release.set()
    eventually(lambda: len(hook.calls) == 4, "the rest")


def test_a_rule_can_ignore_its_childrens_status(scene, api):
    scene.start()
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("Deployment", "InPlace", ignoreStatusChanges=True))
    scene.thing(want=[workload("Deployment", "d", {"app": "d"})])
    eventually(lambda: api.get("Deployment", "d")["status"]["conditions"], "its controller has seen it")
    scene.settle(hook, 1.5)
    calls = len(hook.calls)
    api.patch("Deployment", "d", "status", status={"collisionCount": 1})
    steadily(lambda: len(hook.calls) == calls, "no sync", 1)
    api.patch("Deployment", "d", spec={"replicas": 1})
    eventually(lambda: api.get("Deployment", "d")["spec"]["replicas"] == 0, "drift is still repaired")


@pytest.mark.parametrize("naming", ["generateName", "name"])
def test_a_child_under_a_new_name_each_time_is_a_loop_even_if_it_is_related(scene, api, naming):
    def sync(_):
        name = "c-" if naming == "generateName" else uuid.uuid4().hex
        return {"children": [config("") | {"metadata": {naming: name}}]}

    scene.start()
    customize = scene.hook(lambda _: {"relatedResources": [rule("ConfigMap")]})
    scene.composite(scene.hook(sync), rule("ConfigMap"), hooks={"customize": customize})
    parent = scene.thing()
    eventually(lambda: "deleting and creating" in api.events(parent, "SyncLoop"), "an Event", 90)
