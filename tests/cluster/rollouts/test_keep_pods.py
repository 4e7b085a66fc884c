"""onImmutableChange: RecreateKeepPods, against the real StatefulSet controller."""

from contextlib import suppress

import pytest

from tests.rig.api import rule
from tests.rig.relay import Relay
from tests.rig.samples import from_spec, mark_ready, owner_uids, pod_spec, service, workload
from tests.rig.waiting import eventually, steadily

OLD = {"app": "db"}
KEEPING = rule("StatefulSet", updateStrategy={"method": "InPlace", "onImmutableChange": "RecreateKeepPods"})
NOTE = "metacontroller.k8s.io/keeping-pods"


def database(labels, image="app:1"):
    return [
        service("db", selector=labels),
        workload("StatefulSet", "db", labels, replicas=2, pod=pod_spec(image)),
    ]


def kubelet(api):
    for name in api.names("Pod"):
        with suppress(OSError):
            mark_ready(api, name)
    return {pod["metadata"]["name"]: pod["metadata"]["uid"] for pod in api.list("Pod")}


def settled(api, labels):
    kubelet(api)
    found = api.get("StatefulSet", "db")
    return (
        found["spec"]["selector"]["matchLabels"] == labels
        and found["spec"]["updateStrategy"]["type"] == "RollingUpdate"
        and found["status"]["observedGeneration"] == found["metadata"]["generation"]
        and (found["status"]["readyReplicas"], found["status"]["updatedReplicas"]) == (2, 2)
    )


def running_database(scene, api, want=None):
    manager, hook = scene.start(), scene.hook(from_spec)
    scene.composite(hook, KEEPING, rule("Service", "InPlace"))
    parent = scene.thing(want=want or database(OLD))
    eventually(lambda: settled(api, OLD), "two ready Pods")
    return manager, hook, parent


@pytest.mark.parametrize(
    "new", [{"app.kubernetes.io/name": "db"}, {"app": "store"}], ids=["new-key", "new-value"]
)
def test_a_crash_after_every_write_still_keeps_the_pods(scene, api, new):
    manager, _, _ = running_database(scene, api)
    pods = kubelet(api)
    manager.kill()
    scene.want(*database(new))

    def crash_after_one_write(seen):
        """A repeated write passes, since a resumed step begins again."""
        passed, blocked = [], []

        def refuse(method, path):
            if method == "GET" or "dryRun" in path or not ("/pods" in path or "/statefulsets" in path):
                return None
            step = method, path, api.uid("StatefulSet", "db")
            if passed and step not in seen:
                blocked.append(step)
                return 503
            if step not in seen:
                passed.append(step)
                seen.add(step)
            return None

        with Relay(scene.cluster) as relay:
            relay.refuse = refuse
            manager = scene.start(kubeconfig=relay.kubeconfig)
            eventually(lambda: blocked or settled(api, new), "the next step")
            manager.kill()
        if api.get("Service", "db")["spec"]["selector"] == new:
            assert all(new.items() <= pod["metadata"]["labels"].items() for pod in api.list("Pod"))
        return bool(blocked)

    seen = set()
    while crash_after_one_write(seen):
        assert kubelet(api) == pods
    assert len(seen) == 8  # the mark, two notes, delete, create, two hashes, the strategy
    steadily(lambda: kubelet(api) == pods, "they are the same Pods")
    for pod in api.list("Pod"):
        assert owner_uids(pod) == [api.uid("StatefulSet", "db")]
        assert NOTE not in pod["metadata"].get("annotations", {})


@pytest.mark.parametrize("stopped_at", ["DELETE", "POST"])
def test_a_revert_midway_gives_the_pods_their_labels_back(scene, api, stopped_at):
    def refuse(method, path):
        if method == stopped_at and "/statefulsets" in path and "dryRun" not in path:
            stopped.append(path)
            return 503
        return None

    manager, hook, _ = running_database(scene, api)
    pods, stopped = kubelet(api), []
    manager.kill()
    scene.want(*database({"app": "store"}))
    with Relay(scene.cluster) as relay:
        relay.refuse = refuse
        manager = scene.start(kubeconfig=relay.kubeconfig)
        eventually(lambda: stopped, "the Pods are relabelled")
        manager.kill()
    scene.want(*database(OLD))
    scene.start()
    eventually(
        lambda: (
            {tuple(owner_uids(pod)) for pod in api.list("Pod", labelSelector="app=db")}
            == {(api.uid("StatefulSet", "db"),)}
            and "-pods" not in str([each["metadata"].get("annotations") for each in api.list("Pod")])
            and settled(api, OLD)
        ),
        "the set has its Pods again",
    )
    assert kubelet(api) == pods
    eventually(
        lambda: "relabelling" not in str(api.get("StatefulSet", "db")["metadata"]["annotations"]), "no mark"
    )
    scene.assert_quiet(hook)


def test_a_change_beyond_labels_then_rolls_as_usual(scene, api):
    _, hook, parent = running_database(scene, api)
    scene.want(*database({"name": "db"}, "app:2"))
    eventually(lambda: settled(api, {"name": "db"}), "the new set")
    assert {pod["spec"]["containers"][0]["image"] for pod in api.list("Pod")} == {"app:2"}
    eventually(lambda: "StatefulSet" in api.events(parent, "Recreated"), "an Event")
    scene.assert_quiet(hook)


def test_replicas_that_the_hook_leaves_to_others_are_kept(scene, api):
    def unscaled(labels):
        children = database(labels)
        del children[1]["spec"]["replicas"]
        return children

    scene.start()
    scene.composite(scene.hook(from_spec), KEEPING, rule("Service", "InPlace"))
    scene.thing(want=unscaled(OLD))
    eventually(
        lambda: api.patch("StatefulSet", "db", spec={"replicas": 2}), "the set, scaled by someone else"
    )
    eventually(lambda: settled(api, OLD), "two ready Pods")
    pods = kubelet(api)
    scene.want(*unscaled({"name": "db"}))
    eventually(lambda: settled(api, {"name": "db"}), "the new set")
    assert kubelet(api) == pods


def test_without_the_right_to_patch_pods_nothing_is_deleted(scene, api):
    manager, _, parent = running_database(scene, api)
    first = api.uid("StatefulSet", "db")
    manager.kill()
    with Relay(scene.cluster) as relay:
        relay.refuse = lambda method, path: 403 if method == "PATCH" and "/pods/" in path else None
        scene.start(kubeconfig=relay.kubeconfig)
        scene.want(*database({"name": "db"}))
        eventually(lambda: "keep the Pods" in api.events(parent, "SyncError"), "an Event")
    assert api.uid("StatefulSet", "db") == first
    assert api.get("Service", "db")["spec"]["selector"] == OLD


@pytest.mark.parametrize("midway", [False, True], ids=["at-first", "midway"])
@pytest.mark.parametrize("code", [409, 503])
def test_the_service_waits_while_the_dry_run_of_the_set_fails(scene, api, code, midway):
    manager, _, _ = running_database(scene, api)
    pods, refused = kubelet(api), []
    manager.kill()
    scene.want(*database({"app": "store"}))

    def refuse(method, path):
        if method == "PATCH" and "/pods/db-1" in path:
            return 503
        has_begun = bool(api.list("Pod", labelSelector="app=store")) or refused
        if method == "PUT" and "/statefulsets" in path and "dryRun" in path and (has_begun or not midway):
            refused.append(path)
            return code
        return None

    with Relay(scene.cluster) as relay:
        relay.refuse = refuse
        scene.start(kubeconfig=relay.kubeconfig)
        eventually(lambda: len(refused) >= 3, "several syncs")
        assert api.get("Service", "db")["spec"]["selector"] == OLD
        relay.refuse = lambda *_: None
        eventually(lambda: settled(api, {"app": "store"}), "the new set")
        eventually(lambda: api.get("Service", "db")["spec"]["selector"] == {"app": "store"}, "the Service")
    assert kubelet(api) == pods
