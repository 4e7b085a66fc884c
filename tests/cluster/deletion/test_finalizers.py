"""Finalize hooks, and the finalizers behind them."""

from tests.rig.api import obj, rule
from tests.rig.relay import Relay
from tests.rig.samples import DECORATOR_MARK, config, from_spec
from tests.rig.waiting import eventually


def test_finalize_tears_down_in_order(scene, api):
    def finalize(request):
        left = sorted(request["children"]["ConfigMap.v1"])
        return {"children": [config(name) for name in left[:-1]], "finalized": not left}

    scene.start()
    hook = scene.hook(finalize)
    scene.composite(scene.hook(from_spec), rule("ConfigMap"), hooks={"finalize": hook})
    scene.thing(want=[config("a"), config("b"), config("c")])
    eventually(lambda: scene.status()["seen"] == 3, "three children")
    finalizers = api.get("Thing", "one")["metadata"]["finalizers"]
    assert finalizers == [f"metacontroller.io/compositecontroller-{scene.name}"]
    api.delete("Thing", "one")
    eventually(lambda: not api.get("Thing", "one"), "the parent goes")
    assert all(call.body["finalizing"] for call in hook.calls)
    assert {len(call.body["children"]["ConfigMap.v1"]) for call in hook.calls} == {3, 2, 1, 0}


def test_decorator_selects_edits_and_lets_go(scene, api):
    scene.start()
    sync = scene.hook(lambda _: {"labels": {"new": "yes", "old": None}, "attachments": [config("a")]})
    finalize = scene.hook(lambda request: {"finalized": not request["attachments"]["ConfigMap.v1"]})
    target = rule("Thing", annotationSelector={"matchExpressions": [{"key": "pick", "operator": "Exists"}]})
    scene.decorator(sync, rule("ConfigMap"), targets=[target], hooks={"finalize": finalize})
    scene.thing("other")
    scene.thing(labels={"old": "yes"}, annotations={"pick": "yes"})
    eventually(
        lambda: api.get("ConfigMap", "a")["metadata"]["annotations"][DECORATOR_MARK] == scene.name, "marked"
    )
    eventually(
        lambda: api.get("Thing", "one")["metadata"]["labels"] == {"new": "yes"}, "labels set and removed"
    )
    assert set(sync.last) == {"controller", "object", "attachments", "related", "finalizing"}
    assert {call.body["object"]["metadata"]["name"] for call in sync.calls} == {"one"}

    api.patch("Thing", "one", metadata={"annotations": {"pick": None}})
    eventually(lambda: not api.get("Thing", "one")["metadata"].get("finalizers"), "opting out finalizes")
    assert not api.names("ConfigMap")


def test_deleting_a_controller_can_release_its_finalizers(scene, api):
    def finalizers():
        return api.get("Thing", "one")["metadata"]["finalizers"]

    manager = scene.start()
    hook = scene.hook(lambda _: {})
    scene.decorator(hook, hooks={"finalize": hook}, finalizerPolicy="Release")
    thing = obj("Thing", "one", spec={})
    thing["metadata"]["finalizers"] = ["lab.test/keep"]
    api.create(thing)
    eventually(lambda: len(finalizers()) == 2, "our finalizer")
    manager.kill()
    api.delete("DecoratorController", scene.name)
    scene.start()
    eventually(lambda: finalizers() == ["lab.test/keep"], "ours is released, even after downtime")
    eventually(lambda: not api.get("DecoratorController", scene.name), "the controller goes")


def test_opting_out_keeps_the_finalizer_until_the_attachments_are_gone(scene, api):
    target = rule("Thing", labelSelector={"matchLabels": {"pick": "yes"}})
    finalize = scene.hook(lambda _: {"finalized": True})
    with Relay(scene.cluster) as relay:
        scene.start(kubeconfig=relay.kubeconfig)
        scene.decorator(
            scene.hook(from_spec), rule("ConfigMap"), targets=[target], hooks={"finalize": finalize}
        )
        parent = scene.thing(labels={"pick": "yes"}, want=[config("a")])
        eventually(lambda: api.get("ConfigMap", "a"), "the attachment")
        relay.refuse = lambda method, _: 500 if method == "DELETE" else None
        api.patch("Thing", "one", metadata={"labels": None})
        eventually(lambda: api.events(parent, "SyncError"), "the deletion fails")
        assert api.get("Thing", "one")["metadata"]["finalizers"]
        relay.refuse = lambda *_: None
        eventually(lambda: not api.get("Thing", "one")["metadata"].get("finalizers"), "finalized")
    assert not api.names("ConfigMap")
