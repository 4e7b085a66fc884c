"""Just after a CRD gains a field, an open watch still prunes it. No write of ours may store that copy."""

import pytest

from tests.rig.api import KINDS, RBAC, crd, obj, rule
from tests.rig.waiting import eventually

DEFINITION = "vaults.lab.test"


def definition(fields):
    found = crd("Vault", status=False)
    spec = {"type": "object", "properties": {name: {"type": "string"} for name in fields}}
    status = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = {"type": "object", "properties": {"spec": spec, "status": status}}
    found["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema
    return found


@pytest.fixture
def growing_specs(scene, api, monkeypatch):
    """Adds a field to the CRD and at once yields a spec with it; several times, as the moment is short."""

    def is_stored(spec):
        answer = api.http.post(
            api.url("Vault"), params={"dryRun": "All"}, json=obj("Vault", "dry", spec=spec)
        )
        return answer.json()["spec"] == spec

    def grow():
        spec = {"base": "set"}
        for name in ("second", "third", "fourth"):
            spec = spec | {name: "set"}
            api.patch("CustomResourceDefinition", DEFINITION, spec=definition(spec)["spec"])
            eventually(lambda spec=spec: is_stored(spec), "the server uses the new schema")
            yield name, spec

    monkeypatch.setitem(KINDS, "Vault", ("lab.test/v1", "vaults", True))
    api.create(definition(["base"]))
    eventually(lambda: is_stored({"base": "set"}), "Vaults are served")
    yield grow()
    for manager in scene.managers:
        manager.kill()
    for name in api.names("Vault"):
        api.patch("Vault", name, metadata={"finalizers": None})
    api.delete("CustomResourceDefinition", DEFINITION)
    eventually(lambda: not api.get("CustomResourceDefinition", DEFINITION), "the CRD goes")


@pytest.mark.parametrize("may_patch", [True, False], ids=["patch", "only-update"])
def test_a_parents_new_field_survives_our_finalizer_label_and_status(scene, api, growing_specs, may_patch):
    verbs = ["list", "watch", "update", *["patch"] * may_patch]
    rules = [{"apiGroups": ["lab.test", "metacontroller.k8s.io"], "resources": ["*"], "verbs": verbs}]
    api.create(obj("ClusterRole", scene.name, rules=rules))
    role = {"apiGroup": RBAC.split("/")[0], "kind": "ClusterRole", "name": scene.name}
    api.create(
        obj("ClusterRoleBinding", scene.name, roleRef=role, subjects=[{"kind": "User", "name": scene.name}])
    )
    hook = scene.hook(lambda _: {"labels": {"seen": "yes"}, "status": {"seen": True}})
    scene.decorator(hook, targets=[rule("Vault")], hooks={"finalize": hook})
    mark = scene.cluster.audit_mark()
    scene.start(
        kubeconfig=scene.cluster.write_kubeconfig(scene.name, scene.cluster.impersonating(scene.name))
    )

    def decorated(name):
        found = api.get("Vault", name)
        return found["status"] and found["metadata"]["labels"] and found["metadata"]["finalizers"]

    api.create(obj("Vault", "first", spec={"base": "set"}))
    eventually(lambda: decorated("first"), "the first parent is decorated")
    for name, spec in growing_specs:
        api.create(obj("Vault", name, spec=spec))
        eventually(lambda name=name: decorated(name), "the parent is decorated")
        assert api.get("Vault", name)["spec"] == spec

    writes = [each for each in scene.writes_since(mark) if each["resource"] == "vaults"]
    assert {each["verb"] for each in writes if each["code"] == 200} == {"patch" if may_patch else "update"}
    assert sum(each["code"] == 403 for each in writes) == (0 if may_patch else 1)


def test_anothers_new_field_in_a_child_survives_our_update(scene, api, growing_specs):
    def sync(request):
        seen = request["children"]["Vault.lab.test/v1"].get("child", {"metadata": {}})
        step = seen["metadata"].get("labels", {}).get("step", "none")
        return {"children": [obj("Vault", "child", spec={"base": step})]}

    scene.start()
    scene.composite(scene.hook(sync), rule("Vault", "InPlace"))
    scene.thing()
    eventually(lambda: api.get("Vault", "child"), "the child")
    for name, spec in growing_specs:
        api.patch("Vault", "child", spec={name: "set"}, metadata={"labels": {"step": name}})
        eventually(lambda name=name: api.get("Vault", "child")["spec"]["base"] == name, "our update")
        assert api.get("Vault", "child")["spec"] == spec | {"base": name}
