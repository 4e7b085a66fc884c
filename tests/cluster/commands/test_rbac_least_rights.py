"""With exactly the roles that `rbac` prints, the daemon does its whole job and meets no 403.

Each test has one controller, so that no other's rights can hide a missing one.
"""

from contextlib import suppress

import pytest

from tests.rig.api import obj, rule
from tests.rig.samples import config, from_spec, mark_ready, owner_uids, workload
from tests.rig.waiting import eventually


@pytest.fixture
def start(scene):
    """Starts the daemon with the least rights for the controllers in the cluster."""
    cluster, account = scene.cluster, f"system:serviceaccount:{scene.name}:{scene.name}"
    scene.api.create(obj("ServiceAccount", scene.name))
    mark = cluster.audit_mark()

    def start(*flags, only_daemon=()):
        listed = cluster.kubectl("get", "cc,dec,crd", "-o", "yaml")
        roles = scene.run(
            "rbac", "-f", "-", f"--service-account={scene.name}/{scene.name}", *flags, stdin=listed
        )
        assert roles.returncode == 0, roles.stderr
        cluster.kubectl("apply", "-f-", stdin=roles.stdout)
        kubeconfig = cluster.service_account_kubeconfig(scene.name, scene.name)
        return scene.start(*flags, *only_daemon, kubeconfig=kubeconfig)

    yield start
    assert [
        each for each in cluster.requests_since(mark) if (each["user"], each["code"]) == (account, 403)
    ] == []


def create_update_delete(scene, name="one"):
    for value in "12":
        scene.want(config("child", v=value), name=name)
        eventually(
            lambda value=value: scene.api.get("ConfigMap", "child")["data"] == {"v": value}, "it is written"
        )
    scene.want(name=name)
    eventually(lambda: not scene.api.get("ConfigMap", "child"), "the child is deleted")


@pytest.mark.parametrize("strategy", ["dynamic-apply", "server-side-apply"])
def test_a_composite_adopts_writes_and_reports(scene, api, start, strategy):
    controller = scene.composite(
        scene.hook(from_spec), rule("ConfigMap", "InPlace", adoptionPolicy="IfUnowned")
    )
    api.create(config("child", v="0"))
    parent = scene.thing(want=[config("child", v="0")])
    start(f"--apply-strategy={strategy}")
    eventually(lambda: api.events(parent, "Adopted"), "the adoption is reported")
    create_update_delete(scene)
    eventually(lambda: scene.status()["seen"] == 0, "the parent has its status")
    eventually(lambda: scene.condition(controller)["status"] == "True", "the controller has its status")


def test_a_rollout_in_one_namespace_under_a_lease(scene, api, start):
    controller = scene.composite(scene.hook(from_spec), rule("ConfigMap", "RollingRecreate"))
    scene.thing()
    start(
        f"--watch-namespace={scene.name}",
        "--leader-election",
        only_daemon=[f"--leader-election-namespace={scene.name}"],
    )
    create_update_delete(scene)
    eventually(lambda: len(api.list("ControllerRevision")) == 1, "only the latest revision is left")
    eventually(lambda: api.events(controller, "Started"), "the controller has its Event")


def test_a_rollout_under_a_cluster_scoped_parent(scene, api, start):
    def want(value):
        return {"want": [obj("ConfigMap", name, namespace=scene.name, data={"v": value}) for name in "ab"]}

    scene.composite(scene.hook(from_spec), rule("ConfigMap", "RollingInPlace"), parent=rule("ClusterThing"))
    api.create(obj("ClusterThing", scene.name, spec=want("1")))
    start(f"--revision-namespace={scene.name}")
    eventually(lambda: api.get("ConfigMap", "b"), "the children exist")
    api.patch("ClusterThing", scene.name, spec=want("2"))
    eventually(lambda: api.get("ConfigMap", "b")["data"] == {"v": "2"}, "the rollout reaches the last child")
    eventually(lambda: len(api.list("ControllerRevision")) == 1, "only the latest revision is left")


def test_a_decorator_with_credentials_finalizes_and_is_released(scene, api, start):
    api.create(obj("Secret", "hook", stringData={"token": "sesame"}))
    hook = scene.hook(lambda request: from_spec(request) | {"labels": {"seen": "yes"}, "finalized": True})
    secured = hook.spec(
        authorization={"secretRef": {"namespace": scene.name, "name": "hook", "key": "token"}}
    )
    scene.decorator(
        secured, rule("ConfigMap", "Recreate"), hooks={"finalize": secured}, finalizerPolicy="Release"
    )
    scene.thing()
    scene.thing("two")
    start()
    create_update_delete(scene)
    assert hook.calls[0].headers["authorization"] == "Bearer sesame"
    eventually(lambda: api.get("Thing", "two")["metadata"]["labels"] == {"seen": "yes"}, "the label is set")
    api.delete("Thing", "two")
    eventually(lambda: not api.get("Thing", "two"), "the parent is finalized")
    api.delete("DecoratorController", scene.name)
    eventually(lambda: not api.get("DecoratorController", scene.name), "the controller lets go")
    assert "finalizers" not in api.get("Thing", "one")["metadata"]


def test_outside_and_retained_children(scene, api, start):
    far = scene.namespace(f"{scene.name}-far", open=scene.name)
    scene.composite(
        scene.hook(from_spec),
        rule("ConfigMap", outside={"namespaceSelector": {"matchLabels": {"open": scene.name}}}),
        rule("Secret", deletionPolicy="Retain"),
    )
    scene.thing(want=[obj("ConfigMap", "far", namespace=far.namespace), obj("Secret", "kept")])
    start()
    eventually(lambda: scene.status()["seen"] == 2, "the hook sees both")
    api.delete("Thing", "one")
    eventually(lambda: not api.get("Thing", "one"), "the parent goes")
    assert (far.names("ConfigMap"), api.names("Secret")) == (set(), {"kept"})


def test_a_parent_without_a_status_subresource_replaces_a_set_and_keeps_its_pods(scene, api, start):
    def want(label):
        return {"want": [workload("StatefulSet", "db", {label: "db"}, replicas=1)]}

    def runs(label):
        with suppress(OSError):
            mark_ready(api, "db-0")
        found = api.get("StatefulSet", "db")
        owned = owner_uids(api.get("Pod", "db-0")) == [found["metadata"]["uid"]]
        rolling = found["spec"]["updateStrategy"]["type"] == "RollingUpdate"
        return owned and rolling and label in found["spec"]["selector"]["matchLabels"]

    strategy = {"method": "InPlace", "onImmutableChange": "RecreateKeepPods"}
    scene.composite(
        scene.hook(from_spec), rule("StatefulSet", updateStrategy=strategy), parent=rule("Widget")
    )
    api.create(obj("Widget", "one", spec=want("old")))
    start()
    eventually(lambda: runs("old"), "the set has its Pod")
    pod = api.uid("Pod", "db-0")
    api.patch("Widget", "one", spec=want("new"))
    eventually(lambda: runs("new"), "the new set has the Pod", 90)
    assert api.uid("Pod", "db-0") == pod
    eventually(lambda: api.get("Widget", "one")["status"]["seen"] == 1, "the parent has its status")
