"""A controller that cannot run says why, and starts by itself once it can."""

import pytest

from tests.rig.api import RBAC, obj, rule
from tests.rig.hooks import Reply
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually, steadily


def test_a_bad_spec_stops_that_controller_alone(scene, api):
    scene.start()
    broken = scene.composite({"webhook": {"path": "/sync"}}, name=f"{scene.name}-broken")
    scene.decorator(scene.hook(from_spec))
    scene.thing()
    eventually(scene.status, "the other controller works")
    ready = eventually(lambda: scene.condition(broken), "a condition")
    assert (ready["status"], ready["reason"]) == ("False", "InvalidSpec")
    assert ready["message"] == "spec.hooks.sync.webhook: set url, or both service and path"


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"workers": 0}, "workers"),
        ({"errorBackoff": {"initialSeconds": 0}}, "initialSeconds"),
        ({"errorBackoff": {"initialSeconds": 2.5, "maxSeconds": 1}}, "maxSeconds"),
        ({"deletionLimit": {"count": 1}}, "windowSeconds"),
        ({"finalizerPolicy": "release"}, "finalizerPolicy"),
        ({"childResources": [rule("ConfigMap", adoptionPolicy="Always")]}, "adoptionPolicy"),
    ],
)
def test_the_schema_refuses_a_mistake_in_a_new_field(scene, spec, field):
    with pytest.raises(OSError, match=f"422.*{field}"):
        scene.composite(scene.hook(from_spec), **spec)


def test_a_missing_right_is_named_and_its_arrival_is_enough(scene, api):
    def grant(*verbs):
        rules = [
            {"apiGroups": ["metacontroller.k8s.io", "lab.test"], "resources": ["*"], "verbs": ["*"]},
            {"apiGroups": [""], "resources": ["configmaps"], "verbs": list(verbs)},
        ]
        api.patch("ClusterRole", scene.name, rules=rules)

    def forbidden(words):
        ready = scene.condition(controller)
        return ready["reason"] == "Forbidden" and words in ready["message"]

    api.create(obj("ServiceAccount", "narrow"))
    api.create(obj("ClusterRole", scene.name))
    role = {"apiGroup": RBAC.split("/")[0], "kind": "ClusterRole", "name": scene.name}
    account = {"kind": "ServiceAccount", "name": "narrow", "namespace": scene.name}
    api.create(obj("ClusterRoleBinding", scene.name, roleRef=role, subjects=[account]))
    grant("list")
    scene.start(kubeconfig=scene.cluster.service_account_kubeconfig(scene.name, "narrow"))
    controller = scene.composite(scene.hook(from_spec), rule("ConfigMap"))
    scene.thing(want=[config("a")])
    eventually(lambda: forbidden("watch configmaps"), "the missing verb and resource")
    grant("list", "watch")
    eventually(lambda: forbidden('cannot create resource "configmaps"'), "the next missing verb")
    grant("list", "watch", "create")
    eventually(lambda: api.get("ConfigMap", "a"), "the child")
    eventually(lambda: scene.condition(controller)["reason"] == "Running", "ready")


def test_an_unchanged_status_is_not_written_while_parents_keep_failing(scene, api):
    def version():
        return api.get("CompositeController", scene.name)["metadata"]["resourceVersion"]

    manager = scene.start("--error-backoff-max=100ms")
    hook = scene.hook(lambda request: Reply(500, request["parent"]["metadata"]["name"].encode()))
    scene.composite(hook)
    scene.thing("a")
    scene.thing("b")
    eventually(lambda: api.get("CompositeController", scene.name)["status"]["failing"] == 2, "both fail")
    before = version()
    steadily(lambda: version() == before, "no status write", 3)
    labels = f'{{controller_name="{scene.name}",controller_type="CompositeController"}}'
    assert f"metacontroller_failing_parents{labels} 2.0" in manager.metrics()
    assert f"metacontroller_sync_errors_total{labels}" in manager.metrics()
    assert "500" not in manager.health("/controllers").text.replace(scene.name, "")
