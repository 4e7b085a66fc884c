"""What is written to parents of every sort, and what they are told."""

import pytest

from tests.rig.api import crd, obj, rule
from tests.rig.hooks import Reply
from tests.rig.samples import config, from_spec, service
from tests.rig.waiting import eventually, steadily


@pytest.fixture
def strict_kind(api):
    """Latecomer, with a status that has `kept` and nothing else."""
    definition = crd("Latecomer")
    status = {"type": "object", "properties": {"kept": {"type": "string"}}}
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {
        "type": "object",
        "properties": {"status": status},
    }
    api.create(definition)
    eventually(lambda: api.create(obj("Latecomer", "one")), "the kind is served")
    yield
    api.delete("CustomResourceDefinition", "latecomers.lab.test")
    eventually(lambda: not api.get("CustomResourceDefinition", "latecomers.lab.test"), "the CRD goes")


def more_calls(hook, count=2):
    before = len(hook.calls)
    eventually(lambda: len(hook.calls) >= before + count, "more syncs")


def test_a_pruned_status_key_is_named_once_and_never_written_again(scene, api, strict_kind):
    manager = scene.start()
    hook = scene.hook(lambda _: {"status": {"kept": "yes", "lost": 1}, "resyncAfterSeconds": 0.1})
    scene.composite(hook, parent=rule("Latecomer"))
    parent = api.get("Latecomer", "one")
    eventually(lambda: "status.lost" in api.events(parent, "ServerWarning"), "a Warning")
    more_calls(hook)
    mark = scene.cluster.audit_mark()
    manager.kill()
    scene.start()
    more_calls(hook, 4)
    assert scene.writes_since(mark) == []
    assert len(api.events(parent, "ServerWarning").splitlines()) == 1


@pytest.mark.parametrize(
    "parent", [service("p"), obj("Widget", "p", status={"a": 1})], ids=["built-in", "no-subresource"]
)
@pytest.mark.parametrize("echo", [False, True])
def test_a_parent_whose_status_is_not_ours_is_left_alone(scene, api, parent, echo):
    def sync(request):
        return {"children": [config("a")], "resyncAfterSeconds": 0.1} | (
            {"status": request["parent"]["status"]} if echo else {}
        )

    before = api.create(parent | {"metadata": {"name": "p", "labels": {"case": scene.name}}})
    scene.start()
    hook = scene.hook(sync)
    chosen = rule(parent["kind"], labelSelector={"matchLabels": {"case": scene.name}})
    scene.composite(hook, rule("ConfigMap"), parent=chosen)
    eventually(lambda: api.get("ConfigMap", "a"), "the child")
    more_calls(hook)
    assert api.get(parent["kind"], "p") == before


def test_a_status_survives_a_conflict_with_an_edit_during_the_call(scene, api):
    def sync(request):
        if ticket := request["parent"].get("status", {}).get("ticket"):
            return {"status": {"ticket": ticket}}
        api.patch("Thing", "one", spec={"edited": len(hook.calls)})
        return {"status": {"ticket": len(hook.calls)}}

    scene.start()
    hook = scene.hook(sync)
    scene.composite(hook)
    scene.thing()
    eventually(lambda: scene.status() == {"ticket": 1, "observedGeneration": 2}, "the first ticket")


def test_the_synced_condition_names_each_obstacle(scene, api):
    def reason():
        (condition,) = scene.status()["conditions"]
        return condition["reason"]

    api.create(config("taken"))
    scene.start()
    limit = {"count": 0, "windowSeconds": 60}
    parent = rule("Thing", syncedCondition=True)
    scene.composite(
        scene.hook(from_spec), rule("ConfigMap"), parent=parent, allowPause=True, deletionLimit=limit
    )
    scene.thing(want=[config("a"), config("taken")])
    eventually(lambda: reason() == "ChildConflict", "a conflict")
    assert "observedGeneration" not in scene.status()
    scene.want(config("a"))
    scene.cluster.kubectl("wait", "--for=condition=Synced", "thing/one", f"--namespace={scene.name}")
    scene.want()
    eventually(lambda: reason() == "DeletionsHeld", "held")
    assert scene.status()["observedGeneration"] == 2
    api.patch("Thing", "one", metadata={"annotations": {"metacontroller.k8s.io/paused": "true"}})
    eventually(lambda: reason() == "Paused", "paused")


def test_saying_that_the_hook_failed_does_not_cut_the_backoff_short(scene):
    scene.start()
    hook = scene.hook(lambda _: Reply(500))
    scene.composite(hook, parent=rule("Thing", syncedCondition=True), errorBackoff={"initialSeconds": 600})
    scene.thing()
    eventually(lambda: scene.status()["conditions"][0]["reason"] == "HookFailed", "the condition")
    steadily(lambda: len(hook.calls) == 1, "no retry")
    scene.want()
    eventually(lambda: len(hook.calls) == 2, "a real change cuts it short")


def test_a_misspelt_field_in_a_child_is_passed_on(scene, api):
    scene.start()
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("Service", "InPlace"))
    parent = scene.thing(want=[service("s", sessionAfinity="None")])
    eventually(lambda: "spec.sessionAfinity" in api.events(parent, "ServerWarning"), "a Warning")
    scene.assert_quiet(hook)


def test_a_secret_that_a_failing_hook_repeats_is_hidden(scene, api):
    manager = scene.start("--zap-log-level=6")
    hook = scene.hook(lambda _: {"children": [obj("Secret", "s", stringData={"k": "canary"})]})
    controller = scene.composite(hook, rule("Secret"))
    parent = scene.thing()
    eventually(lambda: api.get("Secret", "s"), "the Secret")
    hook.answer = lambda _: Reply(500, b"cannot log in with canary (Y2FuYXJ5)")
    scene.want()
    event = eventually(lambda: api.events(parent, "SyncError"), "an Event")
    status = eventually(lambda: api.get(controller["kind"], scene.name)["status"]["lastError"], "the status")
    assert "cannot log in with (hidden)" in event
    assert not any(value in event + status + manager.log.read_text() for value in ("canary", "Y2FuYXJ5"))


def test_synced_waits_for_a_replacement_to_exist(scene, api):
    scene.start()
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("ConfigMap", "Recreate"), parent=rule("Thing", syncedCondition=True))
    scene.thing(want=[config("a", v="1")])
    eventually(lambda: api.patch("ConfigMap", "a", metadata={"finalizers": ["lab.test/slow"]}), "the child")
    eventually(lambda: scene.status()["observedGeneration"] == 1, "synced")
    scene.want(config("a", v="2"))
    eventually(lambda: api.get("ConfigMap", "a")["metadata"]["deletionTimestamp"], "it is being deleted")
    scene.poke(hook, times=2)
    assert scene.status()["observedGeneration"] == 1
    api.patch("ConfigMap", "a", metadata={"finalizers": None})
    eventually(lambda: scene.status()["observedGeneration"] == 2, "synced again")


def test_a_loose_reply_is_applied_and_its_likely_mistakes_are_named(scene, api):
    scene.start()
    child = service("s", {"port": 80.0})
    scene.composite(
        scene.hook(lambda _: {"children": [child], "statuss": {}, "events": ["up"]}), rule("Service")
    )
    parent = scene.thing()
    eventually(lambda: api.get("Service", "s"), "the child, whose port was a float")
    eventually(lambda: "did you mean status?" in api.events(parent, "ReplyWarning"), "the misspelling")
    eventually(lambda: "events is ignored" in api.events(parent, "ReplyWarning"), "the other key")
