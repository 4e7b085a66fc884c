"""Swapping only the image: the CRDs stay old, and the role as narrow as Kubeflow's."""

import pytest
import yaml

from tests.rig.api import RBAC, obj, rule
from tests.rig.cluster import CRDS, Cluster
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually, steadily

READ = ["get", "list", "watch"]
CONTROLLERS = ["compositecontrollers", "decoratorcontrollers"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its CRDs, like those of v4, declare a status without fields, so the server prunes ours."""
    folder = tmp_path_factory.mktemp("crds")
    for path in CRDS.glob("*.yaml"):
        definition = yaml.safe_load(path.read_text())
        (version,) = definition["spec"]["versions"]
        version["schema"]["openAPIV3Schema"]["properties"]["status"] = {"type": "object"}
        (folder / path.name).write_text(yaml.safe_dump(definition))
    with Cluster(tmp_path_factory.mktemp("cluster"), folder, controllers=False) as own:
        yield own


@pytest.fixture
def start_narrow(scene, api):
    def start(*more):
        rights = [
            ("metacontroller.k8s.io", CONTROLLERS, READ),
            ("", ["namespaces"], [*READ, "update"]),
            ("", ["namespaces/status"], ["update"]),
            ("", ["configmaps", "secrets"], [*READ, "create", "update", "delete"]),
            *more,
        ]
        rules = [{"apiGroups": [group], "resources": each, "verbs": verbs} for group, each, verbs in rights]
        api.create(obj("ClusterRole", scene.name, rules=rules))
        role = {"apiGroup": RBAC.split("/")[0], "kind": "ClusterRole", "name": scene.name}
        api.create(
            obj("ClusterRoleBinding", scene.name, roleRef=role, subjects=[{"kind": "User", "name": "tenant"}])
        )
        return scene.start("--zap-log-level=4", kubeconfig=scene.cluster.kubeconfig("tenant"))

    yield start
    api.delete("ClusterRoleBinding", scene.name)


def test_a_pruned_status_is_said_once_and_not_written_again(scene, api):
    def status_writes():
        requests = scene.cluster.requests_since(mark)
        return sum(
            each["resource"] in CONTROLLERS and each["verb"] in ("update", "patch") for each in requests
        )

    mark, manager = scene.cluster.audit_mark(), scene.start()
    scene.composite(scene.hook(from_spec), rule("ConfigMap"))
    eventually(lambda: "install --crds-only" in manager.log.read_text(), "the advice")
    scene.decorator(scene.hook(lambda _: {"labels": {"seen": "yes"}}))
    scene.thing(want=[config("a")])
    eventually(lambda: scene.status()["seen"] == 1, "the composite works")
    eventually(lambda: api.get("Thing", "one")["metadata"]["labels"], "the decorator works")
    steadily(lambda: status_writes() <= 2, "one write for each controller", 2.5)
    assert manager.log.read_text().count("install --crds-only") == 1
    assert manager.health("/readyz").ok


@pytest.mark.parametrize("may_record", [True, False], ids=["events", "no-events"])
def test_a_narrow_role_is_enough_and_each_missing_right_is_said_once(scene, api, start_narrow, may_record):
    def sync(request):
        version = request["object"]["metadata"]["labels"].get("v", "")
        children = [config("c", v=version), obj("Secret", "s", stringData={"v": version})]
        for child in children:
            child["metadata"]["namespace"] = scene.name
        wanted = [] if request["finalizing"] else children
        return {"attachments": wanted, "annotations": {"v": version}, "finalized": True}

    mark, hook = scene.cluster.audit_mark(), scene.hook(sync)
    manager = start_narrow(*[("", ["events"], ["create", "patch"])] * may_record)
    target = rule("Namespace", labelSelector={"matchLabels": {"profile": scene.name}})
    attachments = rule("ConfigMap", "InPlace"), rule("Secret", "Recreate")
    scene.decorator(hook, *attachments, targets=[target], hooks={"finalize": hook})
    for version, encoded in (("1", "MQ=="), ("2", "Mg==")):
        api.patch("Namespace", scene.name, metadata={"labels": {"profile": scene.name, "v": version}})
        eventually(lambda v=version: api.get("ConfigMap", "c")["data"] == {"v": v}, "the ConfigMap")
        eventually(lambda v=encoded: api.get("Secret", "s")["data"] == {"v": v}, "the Secret")
    eventually(lambda: "may not write the status" in manager.log.read_text(), "the advice")
    api.patch("Namespace", scene.name, metadata={"labels": {"profile": None}})
    eventually(lambda: not api.names("ConfigMap") | api.names("Secret"), "the attachments go")
    eventually(lambda: "finalizers" not in api.get("Namespace", scene.name)["metadata"], "and the finalizer")

    log = manager.log.read_text()
    assert (log.count("may not write the status"), log.count("may not record Events")) == (1, not may_record)
    refused = [each["resource"] for each in scene.cluster.requests_since(mark) if each["code"] == 403]
    assert set(refused) == {"decoratorcontrollers", "namespaces"} | (set() if may_record else {"events"})
    assert refused.count("namespaces") == 1, "one patch shows that the role has only update"
    assert manager.health("/readyz").ok
