"""The heartbeat, the counts of parents, and the Events that tell of undone edits and shared parents."""

import time

from tests.rig.api import obj, rule
from tests.rig.samples import config, from_spec, pod_spec
from tests.rig.waiting import eventually

PREFIX = "metacontroller.k8s.io/"
LONG_AGO = "2020-01-01T00:00:00Z"


def report(scene):
    return scene.api.get("CompositeController", scene.name)["status"]


def test_the_heartbeat_syncs_nothing_and_its_absence_shows(scene, api):
    def backdate():
        api.patch("CompositeController", scene.name, "status", status={"lastSeen": LONG_AGO})

    daemon = scene.start()
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("ConfigMap"))
    scene.thing()
    eventually(lambda: report(scene)["parents"] == 1, "the parent is counted")
    watcher = scene.hook(lambda _: {})
    scene.decorator(watcher, targets=[rule("CompositeController")], name=f"{scene.name}-watcher")
    eventually(lambda: hook.last["parent"]["status"] and watcher.calls, "each has had its last sync")
    calls = len(hook.calls), len(watcher.calls)

    backdate()
    eventually(lambda: report(scene)["lastSeen"] != LONG_AGO, "a heartbeat")
    assert scene.run("status", "--check", scene.name).returncode == 0
    assert (len(hook.calls), len(watcher.calls)) == calls

    daemon.kill()
    backdate()
    done = scene.run("status", "--check", scene.name)
    assert done.returncode == 1 and "Stale" in done.stdout and "Running" not in done.stdout


def test_parents_are_counted_by_state_and_an_undone_edit_is_told(scene, api):
    def answer(request):
        if request["parent"]["spec"].get("flips"):
            level = request["children"]["ConfigMap.v1"].get("flips", {}).get("data", {}).get("level")
            return {"children": [config("flips", level="b" if level == "a" else "a")]}
        return from_spec(request)

    def counts():
        return [report(scene)[each] for each in ("waiting", "paused", "looping", "finalizing")]

    daemon = scene.start()
    finalize = scene.hook(lambda _: {"finalized": False})
    children = rule("ConfigMap", "InPlace"), rule("Pod")
    scene.composite(scene.hook(answer), *children, hooks={"finalize": finalize}, allowPause=True)
    behind = obj("ConfigMap", "behind", annotations={f"{PREFIX}depends-on": "Pod/first"})
    scene.thing("waits", want=[obj("Pod", "first", spec=pod_spec()), behind])
    scene.thing("paused", annotations={f"{PREFIX}paused": "true"})
    scene.thing("flips", flips=True)
    parent = scene.thing(want=[config("settings", level="info")])
    eventually(lambda: scene.status()["seen"] == 1, "the child")
    api.patch("ConfigMap", "settings", data={"level": "debug"})
    undone = f"Updated ConfigMap {scene.name}/settings: someone else's edit is undone (data.level)"
    eventually(lambda: api.events(parent, "Updated") == undone, "the Event")

    deleted_at = time.time()
    api.delete("Thing", "one")
    eventually(lambda: counts() == [1, 1, 1, 1], "one of each")
    assert report(scene)["oldestFinalizing"] == f"Thing {scene.name}/one"
    lines = [line for line in daemon.metrics().splitlines() if line.startswith("metacontroller_")]
    gauges = {
        line.partition("{")[0].removeprefix("metacontroller_"): float(line.split()[-1]) for line in lines
    }
    assert [gauges[f"{each}_parents"] for each in ("waiting", "paused", "looping", "finalizing")] == [1] * 4
    assert 0 < gauges["oldest_finalizing_seconds"] < time.time() - deleted_at + 2

    finalize.answer = lambda _: {"finalized": True}
    api.patch("Thing", "one", spec={"want": []})
    api.patch("Thing", "paused", metadata={"annotations": None})
    api.delete("Thing", "flips")
    scene.want(name="waits")
    eventually(lambda: counts() == [0, 0, 0, 0], "none is left")


def test_two_controllers_of_one_parent_delete_nothing_until_one_goes(scene, api):
    hooks = {
        name: scene.hook(lambda _, name=name: {"children": [config(name)]}) for name in ("first", "second")
    }
    for name, hook in hooks.items():
        scene.composite(hook, rule("ConfigMap"), name=f"{scene.name}-{name}")
    parent = scene.thing()
    scene.start()
    both = f"{scene.name}-first and {scene.name}-second"
    eventually(lambda: both in api.events(parent, "ParentConflict"), "both are named")
    eventually(lambda: api.events(parent, "ChildKept").count("is kept") == 2, "each spares the other's child")
    assert api.names("ConfigMap") == {"first", "second"} and not api.events(parent, "Deleted")
    previewed = scene.run("plan", f"{scene.name}-first", "--fail-on=delete")
    assert previewed.returncode == 0 and "is kept" in previewed.stdout, previewed.stderr

    api.delete("CompositeController", f"{scene.name}-second")
    eventually(lambda: api.names("ConfigMap") == {"first"}, "the one that is left tidies up")
