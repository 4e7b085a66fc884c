"""Whatever release 5.0.0 stored in a cluster is read whole, and needs no write.

The files in format_1/ were read from a cluster on which that release had run. They stand for users' clusters,
so never edit them to suit a change. Hook addresses and one long string are placeholders, and only the
server-side sample keeps its managedFields.
"""

from pathlib import Path
from string import Template

import yaml

from tests.rig.api import METACONTROLLER
from tests.rig.samples import from_spec, mark_ready, owner_uids
from tests.rig.waiting import eventually, steadily

SAMPLES = Path(__file__).with_name("format_1")
WITH_EVERY_KIND_OF_CHILD = ("composite", "decorator", "server-side")
AT_REST = (*WITH_EVERY_KIND_OF_CHILD, "rollout", "held", "failing")
INTERRUPTED = ("orphaned", "pods-noted", "pods-taken")


class Sample:
    """One file, restored into the cluster. Its controller and its namespace are both format-1-NAME."""

    def __init__(self, scene, name, placeholders):
        text = Template((SAMPLES / f"{name}.yaml").read_text()).substitute(placeholders)
        self.objects = list(yaml.load_all(text, yaml.CSafeLoader))
        self.name = f"format-1-{name}"
        self.api = scene.api.within(self.name)
        self.far = scene.api.within(f"{self.name}-far")
        scene.cluster.restore(self.objects)

    def stored(self, kind):
        """The first object of the file whose kind ends like this."""
        return next(each for each in self.objects if each["kind"].endswith(kind))

    def controller(self):
        """The controller as it is now."""
        return self.api.get(self.stored("Controller")["kind"], self.name)


def test_a_cluster_in_format_1_is_taken_over_and_its_work_goes_on(scene, subtests):
    hook = scene.hook(from_spec)
    finalize = scene.hook(lambda _: {"finalized": True})
    placeholders = {"SYNC_URL": hook.url, "FINALIZE_URL": finalize.url, "FILLER": "x" * 261_000}
    samples = {name: Sample(scene, name, placeholders) for name in AT_REST + INTERRUPTED}
    for sample in samples.values():
        assert_the_crds_prune_nothing(sample)

    mark = scene.cluster.audit_mark()
    take_the_lease(scene, hook)
    at_rest = [samples[name] for name in AT_REST]
    wait_for_a_sync_of_each(hook, at_rest)
    unfinished = tuple(samples[name].name for name in INTERRUPTED)
    writes = scene.writes_since(mark)
    assert [each for each in writes if not each.get("namespace", "").startswith(unfinished)] == []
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


def assert_the_crds_prune_nothing(sample):
    for stored in sample.objects:
        if stored["apiVersion"] == METACONTROLLER:
            served = sample.api.get(stored["kind"], stored["metadata"]["name"])
            assert contains(served, stored), (served, stored)


def contains(whole, part):
    """Whether `whole` has all of `part`. A later release may add fields."""
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return all(any(contains(item, wanted) for item in whole) for wanted in part)
    return whole == part


def take_the_lease(scene, hook):
    Sample(scene, "lease-held", {})
    scene.start("--leader-election", "--leader-election-namespace=format-1-lease")
    steadily(lambda: not hook.calls, "the old leader's Lease is honoured", 1)
    Sample(scene, "lease-released", {})
    eventually(lambda: hook.calls, "the released Lease is taken")
    lease = scene.api.within("format-1-lease").get("Lease", "metacontroller")
    assert lease["spec"]["leaseTransitions"] == 1


def wait_for_a_sync_of_each(hook, samples):
    """A parent's syncs are serial, so the first has made its writes once a second has begun."""

    def was_synced(sample, poke):
        parents = [call.body.get("parent") or call.body["object"] for call in hook.calls]
        ours = [each["metadata"] for each in parents if each["metadata"]["namespace"] == sample.name]
        return any(each.get("annotations", {}).get("poke") == poke for each in ours)

    eventually(lambda: all(was_synced(sample, None) for sample in samples), "the first syncs")
    for sample in samples:
        sample.api.patch("Thing", "one", metadata={"annotations": {"poke": "again"}})
    eventually(lambda: all(was_synced(sample, "again") for sample in samples), "the second syncs")


def assert_the_status_says_the_same(sample):
    """Its counts, its deletions and its conditions with their times. Messages may be reworded."""
    stored = sample.stored("Controller")["status"]
    expected = {key: stored[key] for key in stored.keys() & {"parents", "failing", "deletions"}}
    expected["conditions"] = [
        {key: condition[key] for key in ("type", "status", "reason", "lastTransitionTime")}
        for condition in stored["conditions"]
    ]
    eventually(lambda: contains(sample.controller()["status"], expected), f"{sample.name} has {expected}")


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


def deletions_stay_held_until_approved(sample):
    assert sample.api.names("ConfigMap") == {"a", "b"}
    approval = {"metacontroller.k8s.io/approve-deletions": "1"}
    sample.api.patch("CompositeController", sample.name, metadata={"annotations": approval})
    eventually(lambda: not sample.api.names("ConfigMap"), "the approved deletions")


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
