"""Rolling updates finish, wait and turn back, whatever the parent's scope, selector and apply strategy."""

import pytest

from tests.rig.api import obj, rule
from tests.rig.samples import config, mark_ready, owner_uids, pod_spec
from tests.rig.waiting import eventually, steadily

READY = {"conditions": [{"type": "Ready", "status": "True"}]}
LABELS = {"app": "web"}


def gated(method, kind="Pod", checks=READY):
    return rule(kind, updateStrategy={"method": method, "statusChecks": checks})


def pods(namespace=None):
    def sync(request):
        spec = request["parent"]["spec"]
        labels = LABELS | spec.get("extra", {})
        children = [
            obj("Pod", name, namespace=namespace, labels=labels, spec=pod_spec(spec["image"]))
            for name in spec.get("names", ["p0", "p1", "p2"])
        ]
        return {"children": children}

    return sync


def images(api):
    return "".join(pod["spec"]["containers"][0]["image"][-1] for pod in api.list("Pod"))


def updated(api, kind="Thing"):
    conditions = api.get(kind, "one")["status"]["conditions"]
    return next(each for each in conditions if each["type"] == "Updated")


def begin(api, kind="Thing"):
    """Leaves the rollout waiting for its first Pod."""
    eventually(lambda: images(api) == "111", "three Pods")
    api.patch(kind, "one", spec={"image": "app:2"})
    eventually(lambda: "failed status check" in updated(api, kind)["message"], "the rollout waits")
    assert images(api) == "211"


def finish(api, kind="Thing"):
    mark_ready(api, "p0")
    eventually(lambda: images(api) == "221", "the second Pod moves")
    mark_ready(api, "p1")
    eventually(lambda: images(api) == "222" and updated(api, kind)["status"] == "True", "the end")


@pytest.mark.parametrize("method", ["RollingRecreate", "RollingInPlace"])
def test_reverting_the_parent_rolls_back_without_touching_the_rest(scene, api, method):
    scene.start()
    scene.composite(scene.hook(pods()), gated(method))
    scene.thing(image="app:1")
    first = eventually(lambda: api.names("ControllerRevision"), "a revision")
    begin(api)
    untouched = [api.get("Pod", name) for name in ("p1", "p2")]
    mark_ready(api, "p1")
    mark_ready(api, "p2")
    api.patch("Thing", "one", spec={"image": "app:1"})
    eventually(lambda: images(api) == "111" and updated(api)["status"] == "True", "the first Pod is back")
    assert api.names("ControllerRevision") == first
    assert [api.uid("Pod", name) for name in ("p1", "p2")] == [pod["metadata"]["uid"] for pod in untouched]


@pytest.mark.parametrize("method", ["RollingRecreate", "RollingInPlace"])
def test_a_rollout_under_server_side_apply_survives_a_restart(scene, api, method):
    manager, hook = scene.start(), scene.hook(pods())
    scene.composite(hook, gated(method), applyStrategy="server-side-apply")
    scene.thing(image="app:1")
    begin(api)
    manager.kill()
    scene.start()
    finish(api)
    scene.assert_quiet(hook)


@pytest.mark.parametrize("method", ["RollingRecreate", "RollingInPlace"])
def test_ignoring_status_changes_does_not_stall_a_rollout(scene, api, method):
    scene.start()
    hook = scene.hook(pods())
    scene.composite(hook, gated(method) | {"ignoreStatusChanges": True})
    scene.thing(image="app:1")
    begin(api)
    scene.assert_quiet(hook)
    finish(api)


def test_a_cluster_scoped_parent_keeps_its_revisions_in_the_revision_namespace(scene, api):
    home = scene.namespace(f"{scene.name}-home")
    scene.start(f"--revision-namespace={home.namespace}")
    scene.composite(scene.hook(pods(scene.name)), gated("RollingRecreate"), parent=rule("ClusterThing"))
    api.create(obj("ClusterThing", "one", spec={"image": "app:1"}))
    begin(api, "ClusterThing")
    finish(api, "ClusterThing")
    (revision,) = home.list("ControllerRevision")
    assert revision["children"][0]["names"] == [f"{scene.name}/p{each}" for each in range(3)]
    assert not api.names("ControllerRevision")


@pytest.mark.parametrize("template", [{"metadata": {"labels": LABELS}}, {}], ids=["labelled", "bare"])
def test_a_rollout_under_the_users_selector(scene, api, template):
    scene.start()
    hook = scene.hook(pods())
    scene.composite(hook, gated("RollingRecreate"), generateSelector=False)
    parent = scene.thing(image="app:1", selector={"matchLabels": LABELS}, template=template)
    begin(api)
    finish(api)
    (revision,) = api.list("ControllerRevision")
    assert owner_uids(revision) == [parent["metadata"]["uid"]]
    assert revision["metadata"]["labels"] == (LABELS if template else {}) | {
        "metacontroller.k8s.io/apiGroup": "lab.test",
        "metacontroller.k8s.io/resource": "things",
    }
    scene.assert_quiet(hook)


def test_a_change_outside_field_paths_reaches_every_child_at_once(scene, api):
    scene.start()
    parent = rule("Thing", revisionHistory={"fieldPaths": ["spec.image", "spec.never.set"]})
    scene.composite(scene.hook(pods()), gated("RollingInPlace"), parent=parent)
    scene.thing(image="app:1")
    begin(api)
    api.patch("Thing", "one", spec={"extra": {"tier": "gold"}})
    eventually(lambda: len(api.list("Pod", labelSelector="tier=gold")) == 3, "every Pod has the label")
    assert images(api) == "211"
    patches = [each["parentPatch"] for each in api.list("ControllerRevision")]
    assert sorted(patches, key=str) == [{"spec": {"image": "app:1"}}, {"spec": {"image": "app:2"}}]


def test_a_child_dropped_in_mid_rollout_does_not_hold_it_up(scene, api):
    scene.start()
    parent = rule("Thing", revisionHistory={"fieldPaths": ["spec.image"]})
    scene.composite(scene.hook(pods()), gated("RollingRecreate"), parent=parent)
    scene.thing(image="app:1")
    begin(api)
    api.patch("Thing", "one", spec={"names": ["p1", "p2"]})
    eventually(lambda: images(api) == "21", "p0 goes, never having been ready, and p1 moves")
    mark_ready(api, "p1")
    eventually(lambda: images(api) == "22" and len(api.list("ControllerRevision")) == 1, "the end")


def test_a_third_revision_overtakes_a_stuck_one(scene, api):
    scene.start()
    scene.composite(scene.hook(pods()), gated("RollingRecreate"))
    scene.thing(image="app:1")
    begin(api)
    api.patch("Thing", "one", spec={"image": "app:3"})
    eventually(lambda: images(api) == "311", "the stuck Pod is replaced first")
    eventually(lambda: len(api.list("ControllerRevision")) == 2, "its revision goes")


def test_the_updated_condition_says_why_and_is_not_frozen_by_an_echo(scene, api):
    def sync(request):
        echoed = request["parent"].get("status") or {"conditions": [{"type": "Mine", "status": "True"}]}
        return pods()(request) | {"status": echoed}

    def waits_with(detail):
        message = f"child Pod p0 failed status check: {detail}"
        wanted = {"type": "Updated", "status": "False", "reason": "RolloutWaiting", "message": message}
        eventually(lambda: updated(api) == wanted, message)

    scene.start()
    scene.composite(scene.hook(sync), gated("RollingRecreate"))
    scene.thing(image="app:1")
    begin(api)
    waits_with('required condition type missing: "Ready"')
    mark_ready(api, "p0", False)
    waits_with('"Ready" condition status is "False" (want "True")')
    finish(api)
    (name,) = api.names("ControllerRevision")
    assert scene.status()["conditions"] == [
        {"type": "Mine", "status": "True"},
        {
            "type": "Updated",
            "status": "True",
            "reason": "OnLatestRevision",
            "message": f"latest ControllerRevision: {name}",
        },
    ]


def test_rolling_in_place_waits_until_the_child_has_observed_its_spec(scene, api):
    def sync(request):
        return {"children": [obj("Widget", name, spec=request["parent"]["spec"]) for name in ("a", "b")]}

    scene.start()
    scene.composite(scene.hook(sync), rule("Widget", "RollingInPlace"))
    scene.thing(v=1)
    eventually(lambda: api.names("Widget") == {"a", "b"}, "the children")
    api.patch("Widget", "a", status={"observedGeneration": 1})
    api.patch("Thing", "one", spec={"v": 2})
    eventually(lambda: "hasn't observed latest spec" in updated(api)["message"], "the rollout waits")
    assert api.get("Widget", "b")["spec"] == {"v": 1}
    # A Widget has no status subresource, so this write raises its generation too.
    api.patch(
        "Widget", "a", status={"observedGeneration": api.get("Widget", "a")["metadata"]["generation"] + 1}
    )
    eventually(lambda: api.get("Widget", "b")["spec"] == {"v": 2}, "the next child moves")


def test_a_hook_that_fails_for_an_old_revision_moves_nothing(scene, api):
    def sync(request):
        version = request["parent"]["spec"]["v"]
        return {"children": 7 if version in broken else [config(name, v=version) for name in ("a", "b")]}

    def versions():
        return [each["data"]["v"] for each in api.list("ConfigMap")]

    broken = set()
    scene.start()
    hook = scene.hook(sync)
    scene.composite(hook, rule("ConfigMap", "RollingInPlace"))
    parent = scene.thing(v="1")
    eventually(lambda: versions() == ["1", "1"], "the children")
    broken.add("1")
    api.patch("Thing", "one", spec={"v": "2"})
    eventually(lambda: api.events(parent, "SyncError"), "an Event")
    steadily(lambda: versions() == ["1", "1"], "nothing moves", 0.5)
    broken.clear()
    eventually(lambda: versions() == ["2", "2"], "the rollout goes on")
