"""The manager as a process: flags, signals, metrics, election and confinement."""

from tests.rig.api import RBAC, obj, rule
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually, steadily


def test_sigterm_exits_cleanly(scene):
    manager = scene.start()
    scene.composite(scene.hook(from_spec), rule("ConfigMap"))
    scene.thing()
    eventually(scene.status, "a sync")
    assert manager.terminate() == 0


def test_target_label_selector(scene):
    scene.start("-target-label-selector", "team in (red,blue),!retired")
    mine, theirs = scene.hook(lambda _: {}), scene.hook(lambda _: {})
    scene.decorator(mine, labels={"team": "red"})
    scene.decorator(theirs, name=f"{scene.name}-theirs", labels={"team": "green"})
    scene.thing()
    eventually(lambda: mine.calls, "the selected controller runs")
    steadily(lambda: not theirs.calls, "the other does not")


def test_metric_names_that_dashboards_use(scene):
    manager = scene.start(
        "--zap-log-level=4", "--zap-encoder=json", "--cache-flush-interval=1h30m", "--workers=3"
    )
    scene.composite(scene.hook(lambda _: {}))
    scene.thing()
    eventually(scene.status, "a sync")
    lines = manager.metrics().splitlines()
    for name, label in [
        ("metacontroller_sync_requests_total", f'controller_name="{scene.name}"'),
        (
            "metacontroller_sync_request_duration_histogram_seconds_bucket",
            'controller_type="CompositeController"',
        ),
        ("workqueue_adds_total", f'name="CompositeController-{scene.name}"'),
        ("rest_client_requests_total", 'code="200"'),
    ]:
        assert any(line.startswith(name + "{") and label in line for line in lines), name


def test_one_leader_works_and_the_other_takes_over(scene, api):
    flags = ("--leader-election", f"--leader-election-namespace={scene.name}")
    leader = scene.start(*flags)
    holder = eventually(lambda: api.get("Lease", "metacontroller")["spec"]["holderIdentity"], "a leader")
    standby = scene.start(*flags)
    scene.composite(scene.hook(from_spec), rule("ConfigMap"))
    scene.thing(want=[config("a")])
    eventually(lambda: scene.status()["seen"] == 1, "the leader works")
    assert "metacontroller_sync_requests_total{" not in standby.metrics()
    leader.kill()
    scene.want(config("b"))
    eventually(lambda: api.names("ConfigMap") == {"b"}, "the standby works", 90)
    assert api.get("Lease", "metacontroller")["spec"]["holderIdentity"] != holder


def grant(api, kind, name, rules):
    api.create(obj(kind, name, rules=rules))
    role = {"apiGroup": RBAC.split("/")[0], "kind": kind, "name": name}
    api.create(obj(f"{kind}Binding", name, roleRef=role, subjects=[{"kind": "User", "name": "tenant"}]))


def test_runs_with_rights_in_one_namespace(scene, api):
    read_controllers = {
        "apiGroups": ["metacontroller.k8s.io"],
        "verbs": ["get", "list", "watch"],
        "resources": ["compositecontrollers", "decoratorcontrollers"],
    }
    grant(api, "ClusterRole", scene.name, [read_controllers])
    grant(
        api,
        "Role",
        scene.name,
        [
            {
                "apiGroups": ["", "lab.test"],
                "verbs": ["*"],
                "resources": ["configmaps", "events", "things", "things/status"],
            }
        ],
    )
    far = scene.namespace(f"{scene.name}-far")
    far.create(obj("Thing", "far", spec={"want": [config("a")]}))
    scene.start(f"--watch-namespace={scene.name}", kubeconfig=scene.cluster.kubeconfig("tenant"))
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("ConfigMap"))
    scene.thing(want=[config("a")])
    eventually(lambda: scene.status()["seen"] == 1, "the child")
    assert {call.body["parent"]["metadata"]["name"] for call in hook.calls} == {"one"}
