"""Restores what a release stored in a cluster, and checks that today's daemon takes it over.

The files in each format_NUMBER/ were read from a cluster on which that release had run. They stand for users'
clusters, so never edit them to suit a change. Hook addresses, host names and one long string are
placeholders, and only the samples that depend on managedFields keep them.
"""

from pathlib import Path
from string import Template

import yaml

from tests.rig.api import METACONTROLLER
from tests.rig.waiting import eventually, steadily

_COUNTS = {"parents", "failing", "waiting", "canary", "deletions"}


class Sample:
    """One file, restored into the cluster. Its controller and its namespace are both format-NUMBER-NAME."""

    def __init__(self, scene, number, name, placeholders):
        path = Path(__file__).with_name(f"format_{number}") / f"{name}.yaml"
        text = Template(path.read_text()).substitute(placeholders)
        self.objects = list(yaml.load_all(text, yaml.CSafeLoader))
        self.name = f"format-{number}-{name}"
        self.api = scene.api.within(self.name)
        self.far = scene.api.within(f"{self.name}-far")
        scene.cluster.restore(self.objects)

    def stored(self, kind):
        """The first object of the file whose kind ends like this."""
        return next(each for each in self.objects if each["kind"].endswith(kind))

    def controller(self):
        """The controller as it is now."""
        return self.api.get(self.stored("Controller")["kind"], self.name)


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


def start_behind_the_lease(scene, number, hook, *flags):
    """Start a daemon while the release holds the Lease, and check that it waits."""
    Sample(scene, number, "lease-held", {})
    daemon = scene.start(*flags, f"--leader-election-namespace=format-{number}-lease")
    steadily(lambda: not hook.calls, "the old Lease is honoured", 1)
    return daemon


def assert_only_these_were_written(scene, mark, samples):
    """Nothing has been written since the audit mark, except to the objects of these samples."""
    names = tuple(sample.name for sample in samples)
    writes = scene.writes_since(mark)
    assert [
        each for each in writes if not (each.get("namespace") or each.get("name", "")).startswith(names)
    ] == []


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
    expected = {key: stored[key] for key in stored.keys() & _COUNTS}
    expected["conditions"] = [
        {key: condition[key] for key in ("type", "status", "reason", "lastTransitionTime")}
        for condition in stored["conditions"]
    ]
    eventually(lambda: contains(sample.controller()["status"], expected), f"{sample.name} has {expected}")


def deletions_stay_held_until_approved(sample):
    assert sample.api.names("ConfigMap") == {"a", "b"}
    approval = {"metacontroller.k8s.io/approve-deletions": "1"}
    sample.api.patch("CompositeController", sample.name, metadata={"annotations": approval})
    eventually(lambda: not sample.api.names("ConfigMap"), "the approved deletions")
