"""Which related objects each customize rule brings, for each hook version and parent scope."""

import pytest

from tests.rig.api import obj, rule
from tests.rig.samples import config
from tests.rig.waiting import eventually

FAILS = None


def rules_from_spec(request):
    return {"relatedResources": request["parent"]["spec"]["rules"]}


def related(hook, name="one"):
    requests = [call.body for call in hook.calls if call.body["parent"]["metadata"]["name"] == name]
    return {key for group in requests[-1]["related"].values() for key in group}


@pytest.mark.parametrize(
    ("kind", "customize", "sync"),
    [
        ("Thing", "v1", "v1"),
        ("Thing", "v1", "v2"),
        ("Thing", "v2", "v1"),
        ("Thing", "v2", "v2"),
        ("ClusterThing", "v1", "v1"),
    ],
)
def test_what_each_rule_selects(scene, api, kind, customize, sync):
    home, away, name = scene.name, f"{scene.name}-far", scene.name
    mark = {"matchLabels": {"case": name}}
    for namespace in (api, scene.namespace(away, case=name)):
        namespace.create(config(name, {"case": name}))
    api.create(config("other"))
    near, far, other = f"{home}/{name}", f"{away}/{name}", f"{home}/other"
    confined = kind == "Thing" and customize == "v1"
    cases = {
        "own-namespace": (rule("ConfigMap", namespace=home), {near, other}),
        "empty-selector": (rule("ConfigMap", namespace=home, labelSelector={}, names=[]), {near, other}),
        "far-namespace": (rule("ConfigMap", namespace=away), FAILS if confined else {far}),
        "namespaces": (rule("ConfigMap", namespaceSelector=mark), FAILS if confined else {far}),
        "labels": (rule("ConfigMap", labelSelector=mark, namespace=""), {near} if confined else {near, far}),
        "names": (rule("ConfigMap", names=[name], labelSelector=None), {near, far}),
        "cluster-scoped": (rule("Namespace", names=[away], namespace=home), {away}),
        "names-and-labels": (rule("ConfigMap", names=[name], labelSelector={}), FAILS),
        "names-and-namespaces": (rule("ConfigMap", names=[name], namespaceSelector={}), FAILS),
        "both-namespaces": (rule("ConfigMap", namespace=home, namespaceSelector={}), FAILS),
        "cluster-scoped-namespaces": (rule("Namespace", namespaceSelector={}), FAILS),
        "bad-selector": (
            rule("ConfigMap", labelSelector={"matchExpressions": [{"key": "a", "operator": "?"}]}),
            FAILS,
        ),
        "unknown": ({"apiVersion": "v1", "resource": "nothings"}, FAILS),
        "null": (None, FAILS),
    }
    scene.start()
    hook = scene.hook(lambda _: {})
    hooks = {"customize": scene.hook(rules_from_spec).spec(customize)}
    scene.composite(hook.spec(sync), parent=rule(kind), hooks=hooks, errorBackoff={"initialSeconds": 5})
    parents = {case: api.create(obj(kind, case, spec={"rules": [each]})) for case, (each, _) in cases.items()}

    for case, (_, expected) in cases.items():
        if expected is FAILS:
            eventually(lambda case=case: api.events(parents[case], "SyncError"), f"{case} fails")
            assert case not in {call.body["parent"]["metadata"]["name"] for call in hook.calls}
            continue
        if kind == "Thing" and sync == "v1":
            expected = {key.removeprefix(f"{home}/") for key in expected & {near, other}}
        eventually(lambda case=case: api.get(kind, case)["status"], f"{case} syncs")
        assert related(hook, case) == expected, case


def test_what_a_v1_hook_cannot_be_sent_is_said_once(scene, api):
    scene.start()
    hook = scene.hook(lambda _: {})
    scene.composite(hook, hooks={"customize": scene.hook(rules_from_spec).spec("v2")})
    parent = scene.thing(rules=[rule("Namespace", names=[scene.name])])
    eventually(lambda: "version: v2" in api.events(parent, "RelatedDropped"), "a Warning")
    scene.poke(hook, times=3)
    assert hook.last["related"] == {"Namespace.v1": {}}
    assert [each["count"] for each in api.list("Event", fieldSelector="reason=RelatedDropped")] == [1]


def test_rules_are_asked_for_again_when_the_parents_labels_change_but_not_its_status(scene, api):
    def rules(request):
        source = request["parent"]["metadata"]["labels"]["source"]
        return {"relatedResources": [rule("ConfigMap", names=[each]) for each in (source, "always")]}

    for name in ("a", "b", "always"):
        api.create(config(name))
    scene.start()
    hook, customize = scene.hook(lambda _: {}), scene.hook(rules)
    scene.composite(hook, hooks={"customize": customize})
    scene.thing(labels={"source": "a"})
    eventually(lambda: hook.last["parent"]["status"], "a sync after the status was written")
    assert (related(hook), len(customize.calls)) == ({"a", "always"}, 1)
    api.patch("Thing", "one", metadata={"labels": {"source": "b"}})
    eventually(lambda: related(hook) == {"b", "always"}, "the new rules")


def test_an_object_or_namespace_that_enters_or_leaves_a_rule_syncs_the_parent(scene, api):
    mark = {"case": scene.name}
    far = scene.namespace(f"{scene.name}-far")
    far.create(config("a", mark))
    scene.start()
    hook = scene.hook(lambda _: {})
    scene.composite(hook.spec("v2"), hooks={"customize": scene.hook(rules_from_spec).spec("v2")})
    selector = {"matchLabels": mark}
    scene.thing(rules=[rule("ConfigMap", labelSelector=selector, namespaceSelector=selector)])
    eventually(lambda: hook.last["parent"]["status"], "a sync after the status was written")
    for kind, name, label, expected in (
        ("Namespace", far.namespace, scene.name, 1),
        ("ConfigMap", "a", None, 0),
        ("ConfigMap", "a", scene.name, 1),
        ("Namespace", far.namespace, None, 0),
    ):
        far.patch(kind, name, metadata={"labels": {"case": label}})
        eventually(lambda expected=expected: len(related(hook)) == expected, f"{kind} labelled {label}")
