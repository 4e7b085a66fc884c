"""Server-side apply rests, repairs and recreates as dynamic apply does, and either can follow the other."""

import pytest

from tests.rig.api import obj, rule
from tests.rig.samples import LAST_APPLIED, config, from_spec, job, pod_spec, service, workload
from tests.rig.waiting import eventually

SERVER_SIDE, DYNAMIC = "server-side-apply", "dynamic-apply"


def appliers(found):
    return {each["manager"] for each in found["metadata"]["managedFields"] if each["operation"] == "Apply"}


def web(**env):
    variables = [{"name": name, "value": value} for name, value in env.items()]
    pod = pod_spec(env=variables, ports=[{"containerPort": 80}], resources={"limits": {"cpu": "1000m"}})
    return workload("Deployment", "web", {"app": "web"}, pod=pod)


def variables(api):
    return [
        each["name"]
        for each in api.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]["env"]
    ]


@pytest.mark.parametrize("method", ["InPlace", "Recreate"])
def test_a_restart_writes_nothing(scene, api, method):
    flags = (f"--apply-strategy={SERVER_SIDE}", "--apply-strategy-ssa-field-manager=mine")
    manager, hook = scene.start(*flags), scene.hook(from_spec)
    children = [
        web(A="", B="1"),
        service("web"),
        job("once", "app:1"),
        obj("Secret", "key", stringData={"k": "v"}),
        obj("Widget", "w", spec={"ratio": 1.0, "list": [1, 2], "empty": {}}),
    ]
    scene.composite(hook, *(rule(each["kind"], method) for each in children))
    scene.thing(want=children)
    eventually(lambda: scene.status()["seen"] == len(children), "the children")
    scene.assert_quiet(hook)
    assert appliers(api.get("Service", "web")) == {"mine"}

    manager.kill()
    mark = scene.cluster.audit_mark()
    scene.start(*flags)
    scene.poke(hook, times=2)
    assert scene.writes_since(mark) == []


def test_drift_is_repaired_and_other_writers_fields_stay(scene, api):
    scene.start()
    scene.composite(scene.hook(from_spec), rule("Deployment", "InPlace"), applyStrategy=SERVER_SIDE)
    scene.thing(want=[web(A="1") | {"metadata": {"name": "web", "labels": {"tier": "gold"}}}])
    eventually(lambda: api.get("Deployment", "web"), "the child")
    # A label changes no generation, so this drift is easy to miss.
    api.patch("Deployment", "web", metadata={"labels": {"tier": None, "theirs": "kept"}})
    eventually(lambda: api.get("Deployment", "web")["metadata"]["labels"]["tier"] == "gold", "the label")
    api.patch("Deployment", "web", spec={"replicas": 1, "paused": True})
    eventually(lambda: api.get("Deployment", "web")["spec"]["replicas"] == 0, "the replicas")
    found = api.get("Deployment", "web")
    assert (found["metadata"]["labels"]["theirs"], found["spec"]["paused"]) == ("kept", True)


def test_recreate_follows_a_changed_and_a_dropped_field(scene, api):
    scene.start()
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("Job", "Recreate"), rule("ConfigMap", "Recreate"), applyStrategy=SERVER_SIDE)
    scene.thing(want=[job("once", "app:1"), config("a", x="1", y="1")])
    eventually(lambda: scene.status()["seen"] == 2, "the children")
    old = api.uid("Job", "once"), api.uid("ConfigMap", "a")
    scene.want(job("once", "app:2"), config("a", x="1"))
    eventually(lambda: api.uid("Job", "once") not in (None, *old), "a new Job")
    eventually(lambda: api.uid("ConfigMap", "a") not in (None, *old), "a new ConfigMap")
    assert api.get("ConfigMap", "a")["data"] == {"x": "1"}
    scene.assert_quiet(hook)


@pytest.mark.parametrize(("method", "then"), [("Recreate", SERVER_SIDE), ("InPlace", DYNAMIC)])
def test_an_empty_map_does_not_claim_what_others_put_in_it(scene, api, method, then):
    manager, hook = scene.start(f"--apply-strategy={SERVER_SIDE}"), scene.hook(from_spec)
    scene.composite(hook, rule("Widget", method))
    scene.thing(want=[obj("Widget", "w", spec={"options": {}})])
    eventually(lambda: api.get("Widget", "w"), "the child")
    manager.kill()
    theirs = {"options": {"theirs": "kept"}}
    uid = api.patch("Widget", "w", spec=theirs)["metadata"]["uid"]
    scene.start(f"--apply-strategy={then}")
    scene.assert_quiet(hook)
    assert (api.uid("Widget", "w"), api.get("Widget", "w")["spec"]) == (uid, theirs)


def test_a_taken_name_is_not_forced(scene, api):
    theirs = api.create(config("taken", v="theirs"))
    scene.start()
    scene.composite(scene.hook(from_spec), rule("ConfigMap", "InPlace"), applyStrategy=SERVER_SIDE)
    parent = scene.thing(want=[config("taken", v="ours"), config("free")])
    eventually(lambda: "taken" in api.events(parent, "ChildConflict"), "an Event")
    eventually(lambda: api.get("ConfigMap", "free"), "the other child")
    assert api.get("ConfigMap", "taken") == theirs
    api.delete("ConfigMap", "taken")
    eventually(lambda: api.get("ConfigMap", "taken")["data"] == {"v": "ours"}, "ours, once the name is free")


@pytest.mark.parametrize("first", [DYNAMIC, SERVER_SIDE])
def test_switching_there_and_back_strands_no_field(scene, api, first):
    def children(keys):
        values = dict.fromkeys(keys, "1")
        return [
            web(**values),
            config("a", **values),
            obj("Secret", "s", stringData=values),
            job("once", "app:1"),
        ]

    def expect(keys):
        scene.want(*children(keys))
        eventually(
            lambda: (
                [
                    variables(api),
                    list(api.get("ConfigMap", "a")["data"]),
                    list(api.get("Secret", "s")["data"]),
                ]
                == [list(keys)] * 3
            ),
            f"only {keys} are left",
        )

    def switch(strategy):
        api.patch("CompositeController", scene.name, spec={"applyStrategy": strategy})
        eventually(lambda: hook.last["controller"]["spec"]["applyStrategy"] == strategy, "a restart")

    scene.start()
    hook = scene.hook(from_spec)
    kinds = [rule(kind, "InPlace") for kind in ("Deployment", "ConfigMap", "Secret")]
    scene.composite(hook, *kinds, rule("Job", "Recreate"), applyStrategy=first)
    scene.thing(want=children("ABCDE"))
    eventually(lambda: scene.status()["seen"] == 4, "the children")
    uid = api.uid("Job", "once")

    switch(SERVER_SIDE if first == DYNAMIC else DYNAMIC)
    expect("ABCD")
    scene.assert_quiet(hook)
    annotations = api.get("ConfigMap", "a")["metadata"].get("annotations", {})
    assert (LAST_APPLIED in annotations) == (first == SERVER_SIDE)
    expect("ABC")
    switch(first)
    expect("AB")
    scene.assert_quiet(hook)
    expect("A")
    assert api.uid("Job", "once") == uid


def test_a_field_dropped_while_the_manager_is_down_and_switched_is_removed(scene, api):
    manager = scene.start()
    scene.composite(scene.hook(from_spec), rule("ConfigMap", "InPlace"))
    scene.thing(want=[config("a", x="1", y="1", z="1")])
    eventually(lambda: api.get("ConfigMap", "a"), "the child")
    for strategy, left in ((SERVER_SIDE, {"x": "1", "y": "1"}), (DYNAMIC, {"x": "1"})):
        manager.kill()
        scene.want(config("a", **left))
        manager = scene.start(f"--apply-strategy={strategy}")
        eventually(lambda left=left: api.get("ConfigMap", "a")["data"] == left, f"under {strategy}")


def test_any_text_is_stored_as_it_was_returned(scene, api):
    # The server reads an apply as YAML, which refuses some raw characters and folds others.
    data = {"escapes": '<é&>\x01\n"\\😀', "breaks": "a \u2028 b \x85 c", "controls": "\x7f\x9f\uffff"}
    scene.start()
    scene.composite(scene.hook(from_spec), rule("ConfigMap", "InPlace"), applyStrategy=SERVER_SIDE)
    scene.thing(want=[config(name, text=text) for name, text in data.items()])
    eventually(lambda: scene.status()["seen"] == len(data), "the children")
    assert {each["metadata"]["name"]: each["data"]["text"] for each in api.list("ConfigMap")} == data
