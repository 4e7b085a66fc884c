"""The status of a controller and of its parents says what is so, also when things around them fail."""

from tests.rig.api import rule
from tests.rig.samples import from_spec, job
from tests.rig.waiting import eventually


def test_a_refused_status_write_is_tried_again_and_silences_no_other_controller(scene, relay):
    def refuse_once(method, path):
        return (
            403
            if f"/{scene.name}-first/status" in path and not refused.append(path) and len(refused) == 1
            else None
        )

    refused, hook = [], scene.hook(from_spec)
    relay.refuse = refuse_once
    scene.start(kubeconfig=relay.kubeconfig)
    first = scene.composite(hook, name=f"{scene.name}-first")
    eventually(lambda: refused, "the refusal")
    second = scene.composite(hook, parent=rule("ClusterThing"), name=f"{scene.name}-second")
    for controller in (second, first):
        eventually(lambda each=controller: scene.condition(each)["status"] == "True", "it has a status")


def test_an_outage_and_a_stopped_daemon_are_named_as_such(scene, relay):
    manager = scene.start(kubeconfig=relay.kubeconfig)
    relay.refuse = lambda _, path: 503 if path.startswith("/apis/lab.test/") else None
    controller = scene.composite(scene.hook(from_spec))
    assert eventually(lambda: scene.condition(controller), "a Ready condition")["reason"] == "ApiUnavailable"
    relay.refuse = lambda *_: None
    eventually(lambda: scene.condition(controller)["status"] == "True", "it starts once the API is back")
    assert manager.terminate() == 0
    stopped = scene.condition(controller)
    assert (stopped["status"], stopped["reason"]) == ("Unknown", "Stopped")
    assert "Stopped" in scene.run("status").stdout


def test_a_watch_that_keeps_failing_makes_a_running_controller_unready(scene, api, relay, patched):
    program = patched("runner._OUTAGE_SECONDS = 0", "informer.WATCH_SECONDS = (1, 1)")
    scene.start(kubeconfig=relay.kubeconfig, program=program)
    controller = scene.composite(scene.hook(from_spec), rule("ConfigMap"))
    eventually(lambda: scene.condition(controller)["status"] == "True", "it runs")
    relay.refuse = lambda _, path: 503 if "/configmaps" in path else None
    eventually(lambda: scene.condition(controller)["reason"] == "ApiUnavailable", "the outage shows")
    assert "configmaps" in scene.condition(controller)["message"]
    relay.refuse = lambda *_: None
    eventually(lambda: scene.condition(controller)["status"] == "True", "and its end")


def test_the_child_that_a_terminating_namespace_refuses_is_named(scene, api):
    scene.start()
    finalize = scene.hook(lambda _: {"children": [job("backup", "backup:1")], "finalized": False})
    parents = rule("Thing", syncedCondition=True)
    controller = scene.composite(
        scene.hook(from_spec), rule("Job"), parent=parents, hooks={"finalize": finalize}
    )
    scene.thing()
    eventually(lambda: api.get("Thing", "one")["metadata"]["finalizers"], "the finalizer")
    api.delete("Namespace", scene.name)
    eventually(
        lambda: "backup" in api.get(controller["kind"], scene.name)["status"]["lastError"], "the cause", 60
    )
    (synced,) = scene.status()["conditions"]
    assert synced["status"] == "False" and "backup" in synced["message"]
