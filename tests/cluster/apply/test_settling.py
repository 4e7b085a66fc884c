"""Ordinary hook replies come to rest, and those that cannot are slowed."""

import uuid

import pytest

from tests.rig.api import obj, rule
from tests.rig.samples import config, from_spec, pod_spec, workload
from tests.rig.waiting import eventually, steadily

CLAIM = {
    "metadata": {"name": "data"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
}


RESPELLED_BY_THE_SERVER = {
    "quantity": ("Recreate", obj("Pod", "c", spec=pod_spec(resources={"requests": {"cpu": "1000m"}}))),
    "null": ("Recreate", obj("Pod", "c", spec=pod_spec(args=None))),
    "empty-string": ("Recreate", obj("Pod", "c", spec=pod_spec(env=[{"name": "A", "value": ""}]))),
    "toleration": (
        "Recreate",
        obj("Pod", "c", spec=pod_spec() | {"tolerations": [{"key": "k", "operator": "Exists"}]}),
    ),
    "claim-template": ("InPlace", workload("StatefulSet", "c", {"app": "c"}, volumeClaimTemplates=[CLAIM])),
    "empty-map": ("Recreate", config("c")),
    "string-data": ("Recreate", obj("Secret", "c", stringData={"k": "v"})),
}


@pytest.mark.parametrize("case", RESPELLED_BY_THE_SERVER)
def test_what_the_server_respells_is_no_difference(scene, api, case):
    method, child = RESPELLED_BY_THE_SERVER[case]
    manager = scene.start()
    hook = scene.hook(from_spec)
    scene.composite(hook, rule(child["kind"], method))
    scene.thing(want=[child])
    first = eventually(lambda: api.uid(child["kind"], "c"), "the child")
    scene.assert_quiet(hook)
    manager.kill()
    mark, calls = scene.cluster.audit_mark(), len(hook.calls)
    scene.start()
    eventually(lambda: len(hook.calls) > calls, "the first sync after a restart")
    scene.assert_quiet(hook)
    assert scene.writes_since(mark) == []
    assert api.uid(child["kind"], "c") == first


def test_returning_the_observed_child_keeps_it(scene, api):
    scene.start()
    hook = scene.hook(
        lambda r: {"attachments": [r["attachments"]["ConfigMap.v1"].get("a") or config("a", k="v")]}
    )
    scene.decorator(hook, rule("ConfigMap", "InPlace"))
    scene.thing()
    eventually(lambda: api.get("ConfigMap", "a"), "the child")
    scene.assert_quiet(hook)


def test_a_hook_that_never_agrees_with_itself_is_slowed_and_named(scene, api):
    scene.start()
    hook = scene.hook(lambda _: {"children": [config("a", nonce=uuid.uuid4().hex)]})
    scene.composite(hook, rule("ConfigMap", "InPlace"))
    parent = scene.thing()
    eventually(lambda: "data.nonce" in api.events(parent, "SyncLoop"), "an Event names the field")
    calls = len(hook.calls)
    steadily(lambda: len(hook.calls) - calls <= 8, "about one sync a second at most", 4)
