"""What the server once told us is not believed for ever."""

import pytest

from tests.rig.api import crd, obj, rule
from tests.rig.samples import from_spec, service
from tests.rig.waiting import eventually

DEFINITION = "latecomers.lab.test"


@pytest.fixture
def widen(scene, api):
    """Latecomers keep only `size` in their spec and status, until this function is called."""
    (open_version,) = crd("Latecomer")["spec"]["versions"]
    part = {"type": "object", "properties": {"size": {"type": "integer"}}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": part, "status": part}}}
    definition = crd("Latecomer")
    definition["spec"]["versions"] = [open_version | {"schema": schema}]
    api.create(definition)
    eventually(lambda: api.list("Latecomer") == [], "the kind is served")
    yield lambda: api.patch("CustomResourceDefinition", DEFINITION, spec={"versions": [open_version]})
    for manager in scene.managers:
        manager.kill()
    api.delete("CustomResourceDefinition", DEFINITION)
    eventually(lambda: not api.get("CustomResourceDefinition", DEFINITION), "the kind is gone")


@pytest.mark.parametrize("by", ["resync-at", "the cache flush"])
def test_pruned_fields_arrive_once_the_schema_is_corrected(scene, api, widen, by):
    def arrived():
        if by == "resync-at":
            annotations = {"metacontroller.k8s.io/resync-at": str(len(hook.calls))}
            api.patch("CompositeController", scene.name, metadata={"annotations": annotations})
        return (
            api.get("Latecomer", "child")["spec"]["colour"]
            and api.get("Latecomer", "one")["status"]["colour"]
        )

    fields = {"size": 1, "colour": "red"}
    hook = scene.hook(lambda _: {"children": [obj("Latecomer", "child", spec=fields)], "status": fields})
    scene.start(*([] if by == "resync-at" else ["--cache-flush-interval=2s"]))
    parents = rule("Latecomer", labelSelector={"matchLabels": {"parent": "yes"}})
    scene.composite(hook, rule("Latecomer", "InPlace"), parent=parents)
    api.create(obj("Latecomer", "one", labels={"parent": "yes"}))
    eventually(lambda: hook.last["parent"]["status"] == {"size": 1}, "a sync with the pruned status")
    assert api.get("Latecomer", "child")["spec"] == {"size": 1}
    widen()
    eventually(arrived, "both fields are written")


def test_a_resync_brings_back_a_child_that_we_do_not_watch(scene, api):
    hook = scene.hook(from_spec)
    scene.start()
    scene.composite(hook, rule("ConfigMap"), resyncPeriodSeconds=1)
    scene.thing(want=[service("web")])
    first = eventually(lambda: api.uid("Service", "web"), "the child")
    eventually(lambda: len(hook.calls) >= 4, "syncs that find nothing to do")
    api.delete("Service", "web")
    eventually(lambda: api.uid("Service", "web") not in (None, first), "it is created again")
