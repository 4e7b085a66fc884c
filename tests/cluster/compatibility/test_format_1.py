"""Whatever release 5.0.0 stored in a cluster is read whole, and needs no write."""

from tests.cluster.compatibility.samples import (
    Sample,
    assert_only_these_were_written,
    assert_the_crds_prune_nothing,
    assert_the_status_says_the_same,
    deletions_stay_held_until_approved,
    start_behind_the_lease,
    wait_for_a_sync_of_each,
)
from tests.rig.samples import from_spec, mark_ready, owner_uids
from tests.rig.waiting import eventually

WITH_EVERY_KIND_OF_CHILD = ("composite", "decorator", "server-side")
AT_REST = (*WITH_EVERY_KIND_OF_CHILD, "rollout", "held", "failing")
INTERRUPTED = ("orphaned", "pods-noted", "pods-taken")


def test_a_cluster_in_format_1_is_taken_over_and_its_work_goes_on(scene, subtests):
    hook = scene.hook(from_spec)
    finalize = scene.hook(lambda _: {"finalized": True})
    placeholders = {"SYNC_URL": hook.url, "FINALIZE_URL": finalize.url, "FILLER": "x" * 261_000}
    samples = {name: Sample(scene, 1, name, placeholders) for name in AT_REST + INTERRUPTED}
    for sample in samples.values():
        assert_the_crds_prune_nothing(sample)

    mark = scene.cluster.audit_mark()
    take_the_lease(scene, hook)
    at_rest = [samples[name] for name in AT_REST]
    wait_for_a_sync_of_each(hook, at_rest)
    assert_only_these_were_written(scene, mark, [samples[name] for name in INTERRUPTED])
    for sample in at_rest:
        assert_the_status_says_the_same(sample)

    steps = [
        *((name, dropped_fields_go_and_finalizers_work) for name in WITH_EVERY_KIND_OF_CHILD),
        ("rollout", the_rollout_goes_on),
        ("held", deletions_stay_held_until_approved),
        ("orphaned", the_outside_child_is_released),
        ("pods-noted", the_pod_is_kept),
        ("pods-taken", the_pod_is_kept),
    ]
    for name, step in steps:
        with subtests.test(name):
            step(samples[name])


def take_the_lease(scene, hook):
    start_behind_the_lease(scene, 1, hook, "--leader-election")
    Sample(scene, 1, "lease-released", {})
    eventually(lambda: hook.calls, "the released Lease is taken")
    lease = scene.api.within("format-1-lease").get("Lease", "metacontroller")
    assert lease["spec"]["leaseTransitions"] == 1


def dropped_fields_go_and_finalizers_work(sample):
    def children():
        return sample.api.list("Secret") + sample.api.list("ConfigMap") + sample.far.list("ConfigMap")

    assert all("extra" in child["data"] for child in children())
    want = sample.stored("Thing")["spec"]["want"]
    for child in want:
        for field in ("data", "stringData"):
            child.get(field, {}).pop("extra", None)
    sample.api.patch("Thing", "one", spec={"want": want})
    eventually(lambda: not any("extra" in child["data"] for child in children()), "the dropped field goes")

    sample.api.delete("Thing", "one")
    eventually(lambda: not sample.api.get("Thing", "one"), "the parent's finalizers go")
    assert sample.far.names("ConfigMap") == set()
    assert sample.api.names("Secret") == {"kept"}
    sample.api.delete(sample.stored("Controller")["kind"], sample.name)
    eventually(lambda: not sample.controller(), "the controller's own finalizer goes")


def the_rollout_goes_on(sample):
    def images():
        return [pod["spec"]["containers"][0]["image"] for pod in sample.api.list("Pod")]

    assert images() == ["app:2", "app:1"]
    mark_ready(sample.api, "p0")
    eventually(lambda: images() == ["app:2", "app:2"], "the second Pod moves")
    assert sample.api.uid("Pod", "p0") == sample.stored("Pod")["metadata"]["uid"]


def the_outside_child_is_released(sample):
    eventually(lambda: not sample.api.get("Thing", "one"), "the parent goes")
    child = sample.far.get("ConfigMap", "far")
    assert "metacontroller.k8s.io/parent-uid" not in child["metadata"].get("labels", {})
    eventually(lambda: not sample.api.list("ControllerRevision"), "the orphan marker goes")


def the_pod_is_kept(sample):
    def has_rolled_out():
        found = sample.api.get("StatefulSet", "db")
        return (
            found["spec"]["updateStrategy"]["type"] == "RollingUpdate" and found["status"]["updatedReplicas"]
        )

    eventually(has_rolled_out, "the new StatefulSet takes over")
    pod = sample.api.get("Pod", "db-0")
    assert pod["metadata"]["uid"] == sample.stored("Pod")["metadata"]["uid"]
    assert owner_uids(pod) == [sample.api.uid("StatefulSet", "db")]
    assert "metacontroller.k8s.io/keeping-pods" not in pod["metadata"].get("annotations", {})
