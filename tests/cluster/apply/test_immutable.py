"""Changes that the server accepts only in a new object."""

from contextlib import suppress

from tests.rig.api import rule
from tests.rig.samples import from_spec, job, mark_ready, owner_uids, workload
from tests.rig.waiting import eventually, steadily


def replacing(kind, how):
    return rule(kind, updateStrategy={"method": "InPlace", "onImmutableChange": how})


def test_recreate_never_trades_a_good_child_for_an_invalid_one(scene, api):
    scene.start()
    scene.composite(scene.hook(from_spec), rule("Job", "Recreate"))
    parent = scene.thing(want=[job("j", "app:1")])
    first = eventually(lambda: api.uid("Job", "j"), "the Job")
    scene.want(job("j", "app:2", container="Not A Name"))
    eventually(lambda: "Not A Name" in api.events(parent, "SyncError"), "an Event with the server's reason")
    assert api.uid("Job", "j") == first


def test_an_immutable_change_fails_clearly_unless_allowed(scene, api):
    scene.start()
    scene.composite(scene.hook(from_spec), rule("Job", "InPlace"))
    parent = scene.thing(want=[job("j", "app:1")])
    first = eventually(lambda: api.uid("Job", "j"), "the Job")
    scene.want(job("j", "app:2"))
    eventually(lambda: "onImmutableChange" in api.events(parent, "SyncError"), "an Event with the remedy")
    assert api.uid("Job", "j") == first

    api.patch("CompositeController", scene.name, spec={"childResources": [replacing("Job", "Recreate")]})
    eventually(
        lambda: api.get("Job", "j")["spec"]["template"]["spec"]["containers"][0]["image"] == "app:2",
        "replaced",
    )
    second = api.uid("Job", "j")
    scene.want(job("j", "app:3", container="Not A Name"))
    steadily(lambda: api.uid("Job", "j") == second, "an invalid replacement deletes nothing", 3)


def test_a_statefulset_changes_selector_and_its_pods_keep_running(scene, api):
    def kubelet():
        for name in api.names("Pod"):
            with suppress(OSError):
                mark_ready(api, name)
        return {pod["metadata"]["name"]: pod["metadata"]["uid"] for pod in api.list("Pod")}

    def ready(labels):
        kubelet()
        found = api.get("StatefulSet", "db")
        return found["spec"]["selector"]["matchLabels"] == labels and found["status"]["readyReplicas"] == 2

    old, new = {"app": "db"}, {"app.kubernetes.io/name": "db"}
    scene.start()
    scene.composite(scene.hook(from_spec), replacing("StatefulSet", "RecreateKeepPods"))
    scene.thing(want=[workload("StatefulSet", "db", old, replicas=2)])
    eventually(lambda: ready(old), "two ready Pods")
    pods = kubelet()
    scene.want(workload("StatefulSet", "db", new, replicas=2))
    eventually(lambda: ready(new), "the new StatefulSet has two ready Pods", 90)
    steadily(lambda: kubelet() == pods, "they are the same Pods", 3)
    for pod in api.list("Pod"):
        assert owner_uids(pod) == [api.uid("StatefulSet", "db")]
