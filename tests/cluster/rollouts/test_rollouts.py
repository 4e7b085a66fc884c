"""Rolling updates."""

import pytest

from tests.rig.api import obj, rule
from tests.rig.samples import mark_ready, pod_spec
from tests.rig.waiting import eventually, steadily


@pytest.mark.parametrize("method", ["RollingRecreate", "RollingInPlace"])
def test_a_rollout_moves_one_ready_child_at_a_time_across_a_restart(scene, api, method):
    def sync(request):
        spec = pod_spec(request["parent"]["spec"]["image"])
        return {"status": {}, "children": [obj("Pod", name, spec=spec) for name in ("p0", "p1", "p2")]}

    def conditions():
        return [(each["type"], each["reason"]) for each in scene.status()["conditions"]]

    def images():
        return [pod["spec"]["containers"][0]["image"][-1] for pod in api.list("Pod")]

    manager = scene.start()
    checks = {"conditions": [{"type": "Ready", "status": "True"}]}
    scene.composite(scene.hook(sync), rule("Pod", updateStrategy={"method": method, "statusChecks": checks}))
    scene.thing(image="app:1")
    eventually(lambda: images() == ["1", "1", "1"], "three Pods")
    api.patch("Thing", "one", spec={"image": "app:2"})
    eventually(lambda: images() == ["2", "1", "1"], "the first Pod moves")
    steadily(lambda: images() == ["2", "1", "1"], "the rollout waits for it")
    eventually(lambda: conditions() == [("Updated", "RolloutWaiting")], "the parent says so")

    manager.kill()
    api.delete("Pod", "p2")
    scene.start()
    eventually(lambda: images() == ["2", "1", "1"], "a lost Pod comes back at its old revision")
    mark_ready(api, "p0")
    eventually(lambda: images() == ["2", "2", "1"], "the second Pod moves")
    mark_ready(api, "p1")
    eventually(lambda: images() == ["2", "2", "2"], "the third Pod moves")
    eventually(lambda: scene.status()["conditions"][0]["reason"] == "OnLatestRevision", "finished")
    eventually(lambda: len(api.list("ControllerRevision")) == 1, "the old revision is pruned")
