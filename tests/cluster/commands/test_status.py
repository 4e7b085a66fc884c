"""`metacontroller status` repeats what each controller says of itself."""

import json

from tests.rig.api import rule
from tests.rig.hooks import Reply
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually


def test_failing_parents_and_held_deletions_are_shown(scene, api):
    hook = scene.hook(
        lambda r: Reply(500, b"no [red]tier") if r["parent"]["spec"].get("bad") else from_spec(r)
    )
    controller = scene.composite(hook, rule("ConfigMap"), deletionLimit={"count": 0, "windowSeconds": 60})
    assert "no daemon has reported" in scene.run("status").stdout

    scene.start()
    scene.thing("bad", bad=True)
    scene.thing(want=[config("a")])
    eventually(lambda: api.get("ConfigMap", "a"), "the child")
    scene.want()
    eventually(lambda: scene.condition(controller, "DeletionsHeld")["status"] == "True", "held")
    eventually(lambda: api.get("CompositeController", scene.name)["status"]["failing"], "failing")
    text = scene.run("status").stdout
    assert (
        text.splitlines()[1].split()
        == f"{scene.name} CompositeController Running, deletions held 2 1".split()
    )
    assert f"{scene.name}/bad: the sync hook" in text
    assert "no [red]tier" in text
    assert f"holds ConfigMap {scene.name}/a" in text
    assert scene.run("status", "--check").returncode == 1
    (told,) = json.loads(scene.run("status", scene.name, "-o", "json").stdout)
    assert (told["ready"], told["failingParents"][0]["name"]) == (True, "bad")
