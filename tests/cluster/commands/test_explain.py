"""`metacontroller explain` says what the daemon does and why, from reads alone."""

import json

from tests.rig.api import obj, rule
from tests.rig.hooks import Reply
from tests.rig.manager import run
from tests.rig.samples import config, from_spec, pod_spec
from tests.rig.waiting import eventually

DEPENDS_ON = "metacontroller.k8s.io/depends-on"


def explained(scene, target, *flags):
    done = scene.run("explain", target, "-n", scene.name, *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_parent_that_waits_or_fails_is_explained_to_an_operator_and_to_a_reader(scene, api):
    def answer(request):
        if request["parent"]["metadata"]["name"] == "broken":
            return Reply(500, b"out of \x1b[31m[bold]cheese")
        return from_spec(request)

    scene.start()
    hook = scene.hook(answer)
    controller = scene.composite(hook, rule("Pod"), rule("ConfigMap"))
    picky = rule("Thing", labelSelector={"matchLabels": {"tier": "gold"}})
    scene.decorator(scene.hook(lambda _: {}), targets=[picky], name=f"{scene.name}-picky")
    frontend = obj("ConfigMap", "frontend", annotations={DEPENDS_ON: "Pod/database"})
    parent = scene.thing(want=[obj("Pod", "database", spec=pod_spec()), frontend])
    broken = scene.thing("broken")
    eventually(lambda: "not ready" in api.events(parent, "Waiting"), "the wait is told")
    eventually(lambda: api.events(broken, "SyncError"), "the failure is told")

    def counted():
        status = api.get(controller["kind"], scene.name)["status"]
        return status["failing"] and status["waiting"]

    eventually(counted, "both are counted", 20)

    text = explained(scene, "thing/one")
    print(text)
    assert text.splitlines()[1].startswith(f"  Waiting: ConfigMap {scene.name}/frontend waits for Pod")
    assert "frontend does not exist yet" in text
    assert "it wants the label tier=gold" in text
    text = explained(scene, "things.lab.test/broken")
    print(text)
    assert text.splitlines()[1].startswith("  SyncError: ")
    assert r"out of \x1b[31m[bold]cheese" in text
    assert max(map(len, text.splitlines())) <= 100
    assert json.loads(explained(scene, "po/database", "-o", "json"))["childOf"] == {
        "parent": f"Thing {scene.name}/one",
        "controller": f"CompositeController/{scene.name}",
        "updateMethod": "OnDelete",
    }

    rules = [
        {"apiGroups": ["lab.test"], "resources": ["things"], "verbs": ["get"]},
        {"apiGroups": [""], "resources": ["events"], "verbs": ["list"]},
    ]
    api.create(obj("Role", "reader", rules=rules))
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reader"}
    api.create(obj("RoleBinding", "reader", roleRef=role, subjects=[{"kind": "User", "name": "tenant"}]))
    as_reader = {"KUBECONFIG": str(scene.cluster.kubeconfig("tenant"))}
    mark = scene.cluster.audit_mark()
    done = run("explain", "thing", "broken", "-n", scene.name, env=as_reader)
    print(done.stdout)
    assert "cheese" in done.stdout.partition("\n\n")[0], done.stderr
    assert "the controllers" in done.stdout.partition("Could not be read")[2]
    requests = [each for each in scene.cluster.requests_since(mark) if each["user"] == "tenant"]
    assert {each["verb"] for each in requests} == {"get", "list"}


def test_the_request_and_the_patches_are_the_daemons(scene, api):
    api.create(config("shared", v="1"))
    api.create(config("unrelated"))
    manager = scene.start()
    secret = obj("Secret", "key", data={"k": "c3dvcmRmaXNo"})
    usual = scene.hook(lambda _: {})
    new = scene.hook(lambda _: {"attachments": [secret], "patches": [config("shared", added="1")]})
    related = rule("ConfigMap", namespace=scene.name, names=["shared"])
    customize = scene.hook(lambda _: {"relatedResources": [related]})
    canary = {"percent": 100, "hooks": {"sync": new.spec(version="v2")}}
    scene.decorator(
        usual,
        rule("Secret"),
        hooks={"customize": customize},
        canary=canary,
        patchResources=[rule("ConfigMap")],
    )
    scene.thing()
    eventually(lambda: new.last["attachments"]["Secret.v1"], "the attachment is seen")
    shared = f"{scene.name}/shared"
    eventually(lambda: new.last["related"]["ConfigMap.v1"][shared]["data"]["added"], "the patch is seen")
    scene.settle(new, 0.3)
    manager.kill()

    calls = len(new.calls)
    shown = json.loads(explained(scene, "thing/one", "--request", "--show-secrets"))
    assert shown | {"controller": None} == new.last | {"controller": None}
    assert list(shown["related"]["ConfigMap.v1"]) == [shared]
    hidden = explained(scene, "thing/one", "--request", "--controller", scene.name)
    assert f"{scene.name}/key" in json.loads(hidden)["attachments"]["Secret.v1"]
    assert "c3dvcmRmaXNo" not in hidden
    text = explained(scene, "thing/one")
    print(text)
    assert f"patch of ConfigMap {shared}: in place\n" in text
    assert all(words in text for words in ("data.added", "on the canary", "taken its patches off"))
    assert f"/{scene.name}/one" in explained(scene, "cm/shared").partition("Patched by")[2]
    assert len(new.calls) == calls


def test_a_wait_is_known_beside_a_failure_and_though_a_secret_holds_the_name_of_the_child(scene, api):
    scene.start()
    rules = rule("Pod"), rule("ConfigMap"), rule("Secret")
    scene.composite(scene.hook(from_spec), *rules, parent=rule("Thing", syncedCondition=True))
    frontend = obj("ConfigMap", "frontend", annotations={DEPENDS_ON: "Pod/database"})
    secret = obj("Secret", "login", stringData={"user": "frontend"})
    parent = scene.thing(
        want=[obj("Pod", "database", spec=pod_spec()), frontend, secret, config("Not Valid")]
    )
    eventually(lambda: api.events(parent, "SyncError") and api.events(parent, "Waiting"), "both are reported")
    [controller] = json.loads(explained(scene, "thing/one", "-o", "json"))["controllers"]
    assert controller["error"]
    assert [child["object"] for child in controller["children"] if child["waitsFor"]] == [
        f"ConfigMap {scene.name}/frontend"
    ]
