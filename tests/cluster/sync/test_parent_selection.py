"""Which parents and controllers are worked on, and by which hook."""

from tests.rig.api import rule
from tests.rig.samples import config
from tests.rig.waiting import eventually, steadily


def finalizers(api):
    return api.get("Thing", "one")["metadata"].get("finalizers")


def test_finalized_counts_only_in_a_finalize_reply(scene, api):
    scene.start()
    sync, finalize = (scene.hook(lambda _: {"finalized": True}) for _ in range(2))
    scene.composite(sync, hooks={"finalize": finalize})
    scene.thing()
    scene.assert_quiet(sync)
    assert finalizers(api) == [f"metacontroller.io/compositecontroller-{scene.name}"]
    api.delete("Thing", "one")
    eventually(lambda: not api.get("Thing", "one"), "the parent goes")
    assert finalize.last["finalizing"] is True


def test_an_empty_finalize_hook_does_not_hold_a_parent(scene, api):
    scene.start()
    scene.composite(scene.hook(lambda _: {}), hooks={"finalize": {}})
    scene.thing()
    eventually(scene.status, "a sync")
    assert not finalizers(api)


def test_a_lingering_parent_is_still_synced_but_gets_no_children(scene, api):
    def sync(request):
        leaving = "deletionTimestamp" in request["parent"]["metadata"]
        return {"status": {"leaving": leaving}, "children": [config("late")] if leaving else []}

    scene.start()
    hook = scene.hook(sync)
    scene.composite(hook, rule("ConfigMap"))
    scene.thing()
    api.patch("Thing", "one", metadata={"finalizers": ["lab.test/hold"]})
    api.delete("Thing", "one")
    eventually(lambda: scene.status()["leaving"], "a sync of the terminating parent")
    assert hook.last["finalizing"] is False
    assert not api.names("ConfigMap")


def test_a_finalize_only_controller_is_quiet_until_a_parent_is_deleted(scene, api):
    manager, finalize = scene.start(), scene.hook(lambda _: {"finalized": True})
    scene.decorator(None, hooks={"finalize": finalize})
    scene.thing()
    eventually(lambda: finalizers(api) == [f"metacontroller.io/decoratorcontroller-{scene.name}"], "held")
    steadily(lambda: not finalize.calls, "no call", 0.5)
    api.delete("Thing", "one")
    eventually(lambda: not api.get("Thing", "one"), "the parent goes")
    assert finalize.calls
    assert "sync failed" not in manager.log.read_text()


def test_repeated_decorator_rules_are_a_union(scene):
    scene.thing("neither")
    scene.thing("labelled", labels={"pick": "yes"})
    scene.thing("annotated", annotations={"pick": "any text, even/this"})
    scene.start()
    hook = scene.hook(lambda _: {"status": {"ok": True}})
    targets = [
        rule("Thing", labelSelector={"matchLabels": {"pick": "yes"}}),
        rule("Thing", annotationSelector={"matchAnnotations": {"pick": "any text, even/this"}}),
    ]
    scene.decorator(hook, targets=targets)
    eventually(lambda: scene.status("labelled") and scene.status("annotated"), "both are synced")
    assert {call.body["object"]["metadata"]["name"] for call in hook.calls} == {"labelled", "annotated"}


def test_relabelling_a_controller_stops_and_starts_it(scene, api):
    scene.start("--target-label-selector=team=red")
    controller = scene.composite(scene.hook(lambda _: {}), labels={"team": "red"})
    scene.thing()
    eventually(scene.status, "a sync")
    api.patch("CompositeController", scene.name, metadata={"labels": {"team": "blue"}})
    eventually(lambda: api.events(controller, "Stopped"), "it stops")
    scene.thing("two")
    steadily(lambda: not scene.status("two"), "no sync", 1)
    api.patch("CompositeController", scene.name, metadata={"labels": {"team": "red"}})
    eventually(lambda: scene.status("two"), "it runs again")
