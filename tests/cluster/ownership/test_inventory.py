"""What a parent has goes with it, also when a rule or the parent's own record of it is lost."""

import json

import pytest
import yaml

from tests.rig.api import RBAC, obj, rule
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually

CLUSTER_WIDE = {"outside": {"clusterScoped": True}}


def test_children_of_a_dropped_rule_are_named_and_go_with_their_parent_unless_retained(scene, api):
    retained = rule("ClusterThing", deletionPolicy="Retain", **CLUSTER_WIDE)
    controller = scene.composite(
        scene.hook(from_spec), rule("ConfigMap"), rule("ClusterRole", **CLUSTER_WIDE), retained
    )
    parent = scene.thing(
        want=[config("left"), obj("ClusterRole", scene.name), obj("ClusterThing", scene.name)]
    )
    manager = scene.start()
    eventually(lambda: scene.status()["seen"] == 3, "the children")
    manager.terminate()

    spec = controller["spec"] | {"childResources": [], "hooks": {"sync": scene.hook(lambda _: {}).spec()}}
    preview = scene.run(
        "plan", "-f-", "-ojson", stdin=yaml.safe_dump(obj("CompositeController", scene.name, spec=spec))
    )
    assert f"ConfigMap {scene.name}/left" in str(json.loads(preview.stdout)["parents"][0]["warnings"])
    api.patch("CompositeController", scene.name, spec=spec)
    scene.start()
    eventually(lambda: f"ClusterRole {scene.name}" in api.events(parent, "ChildAbandoned"), "an Event")
    explained = scene.run("explain", "thing/one", "-n", scene.name, "-ojson").stdout
    assert f"kept but not updated: ClusterRole {scene.name}" in explained

    api.delete("Thing", "one")
    eventually(lambda: not api.get("Thing", "one"), "the parent goes")
    assert not api.get("ClusterRole", scene.name)
    assert api.get("ClusterThing", scene.name)


def test_an_outside_child_goes_although_its_controller_was_created_again_without_the_rule(scene, api):
    scene.start()
    scene.composite(scene.hook(from_spec), rule("ClusterRole", **CLUSTER_WIDE))
    scene.thing(want=[obj("ClusterRole", scene.name)])
    eventually(lambda: scene.status()["seen"] == 1, "the child")
    api.delete("CompositeController", scene.name)
    scene.composite(scene.hook(lambda _: {}))
    api.delete("Thing", "one")
    eventually(lambda: not api.get("Thing", "one"), "the parent goes")
    assert not api.get("ClusterRole", scene.name)


def test_a_cluster_scoped_child_without_outside_goes_with_its_parent_unless_it_holds_data(scene, api):
    role = {"apiGroup": RBAC.partition("/")[0], "kind": "ClusterRole", "name": "view"}
    wanted = [obj("ClusterRoleBinding", scene.name, roleRef=role), obj("Namespace", f"{scene.name}-team")]
    scene.start()
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("ClusterRoleBinding"), rule("Namespace"))
    scene.thing(want=wanted)
    first = eventually(lambda: api.uid("ClusterRoleBinding", scene.name), "the binding")
    second = scene.thing("two", want=[wanted[0], obj("ClusterRole", scene.name)])
    eventually(lambda: "a new rule for clusterroles" in api.events(second, "SyncError"), "the refusal")
    scene.assert_quiet(hook)
    assert scene.status()["seen"] == 0

    api.delete("Thing", "one")
    eventually(lambda: api.uid("ClusterRoleBinding", scene.name) not in (first, None), "the other parent's")
    api.delete("Thing", "two")
    eventually(lambda: not api.get("Thing", "two"), "the parents go")
    assert not api.get("ClusterRoleBinding", scene.name)
    assert not api.get("ClusterRole", scene.name)
    assert api.get("Namespace", f"{scene.name}-team")["status"]["phase"] == "Active"


@pytest.mark.parametrize("when", ["daemon is down", "it opts out"])
def test_a_patch_is_taken_off_when_its_parent_is_overwritten(scene, api, when):
    def related(request):
        names = [each["metadata"]["name"] for each in request["parent"]["spec"]["patches"]]
        return {"relatedResources": [rule("ConfigMap", names=names)] if names else []}

    api.create(config("shared", theirs="1"))
    manager = scene.start()
    scene.composite(
        scene.hook(lambda request: {"patches": request["parent"]["spec"]["patches"]}),
        parent=rule("Thing", labelSelector={"matchLabels": {"on": "yes"}}),
        hooks={"customize": scene.hook(related)},
        patchResources=[rule("ConfigMap")],
    )
    scene.thing(labels={"on": "yes"}, patches=[config("shared", ours="1")])
    eventually(lambda: api.get("ConfigMap", "shared")["data"]["ours"] and scene.status(), "the patch")
    if when == "daemon is down":
        manager.kill()
    manifest = obj(
        "Thing", "one", labels={"on": "no" if when == "it opts out" else "yes"}, spec={"patches": []}
    )
    manifest["metadata"]["resourceVersion"] = api.get("Thing", "one")["metadata"]["resourceVersion"]
    api.http.put(api.url("Thing", "one"), json=manifest, timeout=30).raise_for_status()
    if when == "daemon is down":
        scene.start()
    eventually(lambda: api.get("ConfigMap", "shared")["data"] == {"theirs": "1"}, "the patch goes")
