"""Many kinds, controllers or children, and a dead API among them, on a cluster that is thrown away."""

import pytest

from tests.rig.api import crd, obj, rule
from tests.rig.cluster import Cluster
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("scale"), controllers=False) as own:
        yield own


def test_a_parent_with_1000_children(scene, api):
    def sync(request):
        children = [config(f"c{number}") for number in range(1000)]
        return {"children": children, "status": {"seen": len(request["children"]["ConfigMap.v1"])}}

    first, hook = scene.start(), scene.hook(sync)
    scene.composite(hook, rule("ConfigMap", "Recreate"))
    scene.thing()
    eventually(lambda: scene.status()["seen"] == 1000, "every child", 180)
    first.kill()
    mark, calls = scene.cluster.audit_mark(), len(hook.calls)
    scene.start()
    scene.poke(hook, times=2)
    # They fill several pages of a list.
    assert {len(call.body["children"]["ConfigMap.v1"]) for call in hook.calls[calls:]} == {1000}
    assert [each for each in scene.writes_since(mark) if each["resource"] == "configmaps"] == []


def test_a_dead_aggregated_api_stops_only_its_own_controller(scene, api):
    spec = {"group": "dead.test", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100}
    spec["service"] = {"namespace": scene.name, "name": "absent"}
    api.create(obj("APIService", "v1.dead.test", spec=spec))
    try:
        eventually(lambda: api.http.get(f"{api.server}/apis/dead.test/v1").status_code == 503, "it is dead")
        manager, hook = scene.start(), scene.hook(from_spec)
        user = scene.decorator(hook, {"apiVersion": "dead.test/v1", "resource": "ghosts", "optional": True})
        scene.composite(hook, rule("ConfigMap"))
        scene.thing(want=[config("a")])
        eventually(lambda: api.get("ConfigMap", "a"), "the other controller's child")
        eventually(lambda: "dead.test/v1 is unavailable" in scene.condition(user)["message"], "the reason")
        assert manager.health("/readyz").ok
    finally:
        api.delete("APIService", "v1.dead.test")


def test_150_controllers_over_100_kinds(scene, api):
    def sync(request):
        return {"attachments": [config(request["controller"]["metadata"]["name"])]}

    for number in range(100):
        definition = crd("Widget", status=False)
        definition["metadata"]["name"] = f"kind{number}s.lab.test"
        definition["spec"]["names"] = {"kind": f"Kind{number}", "plural": f"kind{number}s"}
        api.create(definition)
    scene.cluster.wait_for_definitions()
    for number in range(100):
        body = {"apiVersion": "lab.test/v1", "kind": f"Kind{number}", "metadata": {"name": "one"}}
        assert scene.cluster.request("POST", f"/apis/lab.test/v1/namespaces/{scene.name}/kind{number}s", body)
    manager, hook = scene.start(), scene.hook(sync)
    for number in range(150):
        targets = [{"apiVersion": "lab.test/v1", "resource": f"kind{number % 100}s"}]
        scene.decorator(hook, rule("ConfigMap"), targets=targets, name=f"c{number}")
    eventually(lambda: len(api.names("ConfigMap")) == 150, "every controller's child", 120)
    assert [each["state"] for each in manager.health("/controllers").json()] == ["Running"] * 150
    print(f"peak: {manager.peak_mib():.0f} MiB")
