"""A hook changes its reply, and others write to its children. The pairs in differential/ try far more."""

import random

import pytest

from tests.rig.api import KINDS, obj, rule
from tests.rig.samples import LAST_APPLIED, config, from_spec, pod_spec, service, workload
from tests.rig.waiting import eventually

BOTH_STRATEGIES = pytest.mark.parametrize("strategy", ["dynamic-apply", "server-side-apply"])
APP = {"app": "web"}


def web(pod=None, **spec):
    return workload("Deployment", "web", APP, pod=pod, **spec)


def pod_of(api, name="web"):
    return api.get("Deployment", name)["spec"]["template"]["spec"]


@BOTH_STRATEGIES
def test_what_is_in_the_way_of_a_reply_goes_and_the_rest_stays(scene, api, strategy):
    probed = pod_spec(readinessProbe={"httpGet": {"port": 80}})
    scene.start(f"--apply-strategy={strategy}")
    hook = scene.hook(from_spec)
    scene.decorator(hook, rule("Deployment", "InPlace"))
    parent = scene.thing(want=[web(probed | {"serviceAccountName": "powerful"})])
    eventually(lambda: api.get("Deployment", "web"), "the child")

    swapped = pod_spec(readinessProbe={"exec": {"command": ["true"]}, "timeoutSeconds": 9})
    api.patch("Deployment", "web", spec={"template": {"spec": swapped}})
    eventually(lambda: "httpGet" in pod_of(api)["containers"][0]["readinessProbe"], "the hook's handler")
    scene.want(web(probed, strategy={"type": "Recreate"}))
    eventually(
        lambda: api.get("Deployment", "web")["spec"]["strategy"] == {"type": "Recreate"}, "the strategy"
    )

    scene.assert_quiet(hook)
    assert pod_of(api)["containers"][0]["readinessProbe"]["timeoutSeconds"] == 9
    assert not {"serviceAccount", "serviceAccountName"} & pod_of(api).keys()
    annotations = api.get("Deployment", "web")["metadata"]["annotations"]
    assert (LAST_APPLIED in annotations) == (strategy == "dynamic-apply")
    assert api.events(parent, "SyncError") == ""


@BOTH_STRATEGIES
@pytest.mark.parametrize("method", ["RollingInPlace", "Recreate"])
def test_lists_from_a_hash_map_cause_no_write(scene, api, strategy, method):
    def sync(_):
        env = [{"name": name, "value": "1"} for name in random.sample("ABCDEF", 6)]
        volumes = [{"name": name, "emptyDir": {}} for name in random.sample("abc", 3)]
        return {"children": [web(pod_spec(env=env) | {"volumes": volumes})]}

    scene.start(f"--apply-strategy={strategy}")
    hook = scene.hook(sync)
    scene.composite(hook, rule("Deployment", method))
    scene.thing()
    first = eventually(lambda: api.get("Deployment", "web"), "the child")
    scene.assert_quiet(hook)
    last = api.get("Deployment", "web")
    assert (last["metadata"]["uid"], last["spec"]) == (first["metadata"]["uid"], first["spec"])


@BOTH_STRATEGIES
def test_a_change_that_cannot_be_made_is_reported_with_advice_that_works(scene, api, strategy):
    def claim(storage_class):
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        return obj("PersistentVolumeClaim", "data", spec=spec | {"storageClassName": storage_class})

    scene.start(f"--apply-strategy={strategy}")
    scene.composite(
        scene.hook(from_spec), rule("Service", "InPlace"), rule("PersistentVolumeClaim", "InPlace")
    )
    headless = scene.thing(want=[service("web", clusterIP="None")])
    holder = scene.thing("two", want=[claim("slow")])
    eventually(lambda: api.get("Service", "web") and api.get("PersistentVolumeClaim", "data"), "the children")
    scene.want(service("web"))
    scene.want(claim("fast"), name="two")
    assert "onImmutableChange" in eventually(lambda: api.events(headless, "SyncError"), "an Event")
    eventually(lambda: "delete it yourself" in api.events(holder, "SyncError"), "an Event")
    assert "onImmutableChange" not in api.events(holder, "SyncError")


def test_a_child_that_holds_what_only_one_may_have_is_recreated_for_an_immutable_change(
    scene, api, monkeypatch
):
    def default_class(value):
        return obj("PriorityClass", scene.name, value=value, globalDefault=True)

    monkeypatch.setitem(KINDS, "PriorityClass", ("scheduling.k8s.io/v1", "priorityclasses", False))
    strategy = {"method": "InPlace", "onImmutableChange": "Recreate"}
    manager = scene.start()
    scene.composite(
        scene.hook(from_spec), rule("PriorityClass", updateStrategy=strategy), parent=rule("ClusterThing")
    )
    api.create(obj("ClusterThing", scene.name, spec={"want": [default_class(1)]}))
    try:
        eventually(lambda: api.get("PriorityClass", scene.name), "the child")
        api.patch("ClusterThing", scene.name, spec={"want": [default_class(2)]})
        eventually(lambda: api.get("PriorityClass", scene.name)["value"] == 2, "the new value")
    finally:
        manager.kill()
        api.delete("PriorityClass", scene.name)


@BOTH_STRATEGIES
def test_a_child_without_a_status_subresource_gets_its_status_once(scene, api, strategy):
    scene.start(f"--apply-strategy={strategy}")
    scene.composite(scene.hook(from_spec), rule("Widget", "InPlace"))
    scene.thing(want=[obj("Widget", "w", spec={"a": 1}, status={"phase": "New"})])
    eventually(lambda: api.get("Widget", "w"), "the child")
    scene.want(obj("Widget", "w", spec={"a": 2}, status={"phase": "Later"}))
    eventually(lambda: api.get("Widget", "w")["spec"] == {"a": 2}, "the update")
    assert api.get("Widget", "w")["status"] == {"phase": "New"}


def test_an_invalid_child_with_a_generated_name_makes_one_event(scene, api):
    invalid = config("", **{"not a key": "1"}) | {"metadata": {"generateName": "part-"}}
    scene.start()
    hook = scene.hook(lambda _: {"children": [invalid]})
    scene.composite(hook, rule("ConfigMap"))
    parent = scene.thing()
    eventually(lambda: len(hook.calls) >= 5 and api.events(parent, "SyncError"), "five tries")
    (event,) = api.events(parent, "SyncError").splitlines()
    assert 'ConfigMap "part-*" is invalid' in event
