"""Nothing is deleted for a parent that has changed since the hook saw it, and no crash forgets a deletion."""

import itertools
import threading
import time

import pytest

from tests.rig.api import obj, rule
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually

PAUSED = {"metadata": {"annotations": {"metacontroller.k8s.io/paused": "true"}}}


def barrier(scene, hook):
    """Return once the daemon has seen every earlier edit of a Thing: one watch brings them all in order."""
    name = f"barrier-{len(hook.calls)}"
    scene.api.within(scene.name).create(obj("Thing", name, spec={}))
    eventually(
        lambda: any(call.body["parent"]["metadata"]["name"] == name for call in hook.calls), "a later edit"
    )


@pytest.mark.parametrize(
    ("change", "deleted"),
    [
        ({"metadata": {"labels": {"keep": "yes"}}}, False),
        ({"subresource": "status", "status": {"n": 1}}, True),
    ],
    ids=["a label", "the status alone"],
)
def test_a_change_during_the_call(scene, api, change, deleted):
    def sync(request):
        parent = request["parent"]
        if parent["metadata"]["name"] != "one":
            return {}
        if parent["spec"].get("drop") and not changed.is_set():
            changed.set()
            api.within(scene.name).patch("Thing", "one", **change)
            barrier(scene, hook)
            return {"children": []}
        return {"children": [config("a")], "status": {"after": changed.is_set()}}

    changed, hook = threading.Event(), scene.hook(sync)
    scene.start()
    scene.composite(hook.spec(timeout="60s"), rule("ConfigMap"))
    scene.thing()
    first = eventually(lambda: api.uid("ConfigMap", "a"), "the child")
    api.patch("Thing", "one", spec={"drop": True})
    eventually(lambda: scene.status()["after"], "the next sync")
    assert (api.uid("ConfigMap", "a") != first) is deleted


def test_a_run_of_deletions_stops_when_the_parent_is_paused_and_the_rest_are_not_counted(scene, api, relay):
    def pause_at_the_third(method, path):
        number = next(deletes) if method == "DELETE" else None
        if number == 2:
            # It is under way together with the third, and its answer would let more begin.
            paused.wait()
        elif number == 3:
            api.within(scene.name).patch("Thing", "one", **PAUSED)
            barrier(scene, hook)
            paused.set()

    deletes, paused, hook = itertools.count(1), threading.Event(), scene.hook(from_spec)
    relay.refuse = pause_at_the_third
    scene.start(kubeconfig=relay.kubeconfig)
    limit = {"count": 10, "windowSeconds": 600}
    parents = rule("Thing", syncedCondition=True)
    controller = scene.composite(
        hook, rule("ConfigMap"), parent=parents, allowPause=True, deletionLimit=limit
    )
    scene.thing(want=[config(f"c{n}") for n in range(10)])
    eventually(lambda: scene.status()["seen"] == 10, "the children")
    scene.want()
    eventually(lambda: scene.status()["conditions"][0]["reason"] == "Paused", "the next sync")
    assert len(api.names("ConfigMap")) == 7
    eventually(
        lambda: api.get(controller["kind"], scene.name)["status"]["deletions"]["recent"] == 3, "the count"
    )


def test_a_deletion_is_counted_before_it_is_made_and_only_once(scene, api, relay):
    def kill_at_the_second(method, path):
        if method == "DELETE" and not deletes.append(path) and len(deletes) == 2:
            manager.process.stop()
            return 503
        return None

    deletes = []
    relay.refuse = kill_at_the_second
    manager = scene.start(kubeconfig=relay.kubeconfig)
    limit = {"count": 2, "windowSeconds": 600}
    controller = scene.composite(scene.hook(from_spec), rule("ConfigMap"), deletionLimit=limit)
    scene.thing(want=[config(name) for name in "abcd"])
    eventually(lambda: scene.status()["seen"] == 4, "the children")
    scene.want(config("a"), config("b"))
    eventually(lambda: manager.process.poll() is not None, "the kill")
    scene.start()
    eventually(lambda: api.names("ConfigMap") == {"a", "b"}, "the counted deletion is made")
    scene.want(config("a"))
    eventually(lambda: scene.condition(controller, "DeletionsHeld")["status"] == "True", "the third is held")
    assert api.names("ConfigMap") == {"a", "b"}


def test_deletions_wait_for_their_count_unless_it_can_never_be_stored(scene, api, relay):
    code = None
    relay.refuse = lambda method, path: code if "compositecontrollers" in path and "/status" in path else None
    scene.start(kubeconfig=relay.kubeconfig)
    limit = {"count": 2, "windowSeconds": 600}
    controller = scene.composite(
        scene.hook(from_spec), rule("ConfigMap"), deletionLimit=limit, errorBackoff={"maxSeconds": 0.2}
    )
    parent = scene.thing(want=[config("a")])
    eventually(lambda: scene.status()["seen"] == 1, "the child")
    code = 500
    scene.want()
    eventually(lambda: "so none is made" in api.events(parent, "SyncError"), "the parent says why")
    assert api.names("ConfigMap") == {"a"}
    code = 403
    eventually(lambda: not api.names("ConfigMap"), "the deletion is made")
    eventually(
        lambda: "only for this process" in api.events(controller, "DeletionLimitNotStored"), "a Warning"
    )


def test_nothing_is_deleted_while_the_watch_of_a_related_kind_is_down(scene, api, relay):
    sync = scene.hook(
        lambda request: {"children": [config(name) for name in ("kept", *request["related"]["Secret.v1"])]}
    )
    customize = scene.hook(
        lambda request: {"relatedResources": [rule("Secret", **request["parent"]["spec"])]}
    )
    controller = scene.composite(
        sync, rule("ConfigMap"), hooks={"customize": customize}, errorBackoff={"initialSeconds": 300}
    )
    api.create(obj("Secret", "old"))
    parent = scene.thing(names=["old"])
    scene.start(kubeconfig=relay.kubeconfig)
    eventually(lambda: api.names("ConfigMap") == {"kept", "old"}, "the children")
    relay.refuse = lambda _, path: 503 if "/secrets" in path else None
    relay.cut_before = time.monotonic()
    api.create(obj("Secret", "new"))
    eventually(lambda: scene.condition(controller)["reason"] == "ApiUnavailable", "the controller says so")
    api.patch("Thing", "one", spec={"names": ["new"]})
    eventually(
        lambda: "the watch of secrets is down" in api.events(parent, "SyncError"), "the parent says so"
    )
    assert api.names("ConfigMap") == {"kept", "old"}
    relay.refuse = lambda _, __: None
    eventually(lambda: api.names("ConfigMap") == {"kept", "new"}, "the deletion follows the recovery")
