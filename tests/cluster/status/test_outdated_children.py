"""A child that differs, under a rule without an update method, is reported and not written."""

import json

from tests.rig.api import obj, rule
from tests.rig.samples import config, from_spec, pod_spec
from tests.rig.waiting import eventually


def test_only_a_real_difference_is_reported_and_only_while_it_lasts(scene, api):
    def synced():
        return next(each for each in scene.status()["conditions"] if each["type"] == "Synced")

    def children(level):
        pod = obj("Pod", "respelled", spec=pod_spec(resources={"requests": {"cpu": "1000m"}}))
        return (
            pod,
            config("settings", level=level),
            obj("Secret", "seed", stringData={"level": f"seed-{level}"}),
        )

    manager = scene.start()
    hook = scene.hook(from_spec)
    rules = rule("ConfigMap"), rule("Pod"), rule("Secret", "OnDelete")
    scene.composite(hook, *rules, parent=rule("Thing", syncedCondition=True))
    parent = scene.thing(want=children("one"))
    eventually(lambda: scene.status()["seen"] == 3 and synced()["status"] == "True", "synced")
    manager.kill()
    scene.start()
    scene.want(*children("two"))
    eventually(lambda: synced()["reason"] == "ChildOutdated", "not synced")
    message = synced()["message"]
    assert message.startswith(
        f"ConfigMap {scene.name}/settings differs from what the hook returns at data.level,"
    )
    assert message.count("differs") == 1
    assert eventually(lambda: api.events(parent, "ChildOutdated"), "an Event") == message
    assert json.loads(scene.run("plan", "-ojson").stdout)["parents"][0]["warnings"] == [message]
    assert message in scene.run("explain", "thing/one", "-n", scene.name, "-ojson").stdout
    scene.assert_quiet(hook)

    api.delete("ConfigMap", "settings")
    eventually(lambda: synced()["status"] == "True", "synced again")
