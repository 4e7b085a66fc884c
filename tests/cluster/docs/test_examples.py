"""Every example does its job under `metacontroller dev`, and is wired up for a real cluster."""

import json
import shlex
import subprocess
from base64 import b64decode
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
import yaml

from tests.rig.api import obj
from tests.rig.cluster import ROOT, program
from tests.rig.dev import Dev
from tests.rig.samples import owner_uids, service
from tests.rig.waiting import eventually

EXAMPLES = ROOT / "hooks-examples"
NAMES = sorted(path.name for path in EXAMPLES.iterdir() if path.is_dir())


@contextmanager
def running(name, scratch):
    with Dev.on(EXAMPLES / name, scratch) as dev:
        yield dev.connect()
        dev.shell(f"kubectl apply --dry-run=server -k {shlex.quote(str(EXAMPLES / name))}")


def patch(dev, parent, **spec):
    dev.shell(f"kubectl patch {parent} --type=merge -p '{json.dumps({'spec': spec})}'")


@pytest.mark.parametrize("name", NAMES)
def test_the_deployed_controller_reaches_the_deployed_hook(name):
    rendered = subprocess.check_output([program("kubectl"), "kustomize", EXAMPLES / name])
    found = {each["kind"]: each for each in yaml.safe_load_all(rendered)}
    controller = found.get("CompositeController") or found["DecoratorController"]
    front, code, template = found["Service"], found["ConfigMap"], found["Deployment"]["spec"]["template"]
    for hook in controller["spec"]["hooks"].values():
        assert urlsplit(hook["webhook"]["url"]).netloc == "{name}.{namespace}".format_map(front["metadata"])
    assert front["spec"]["selector"] == template["metadata"]["labels"]
    assert template["spec"]["volumes"][0]["configMap"]["name"] == code["metadata"]["name"]
    assert [template["spec"]["containers"][0]["command"][-1]] == [f"/hook/{file}" for file in code["data"]]


@pytest.mark.parametrize("name", NAMES)
def test_an_example_is_listed_and_tested(name):
    assert f"({name})" in (EXAMPLES / "README.md").read_text()
    assert f"test_{name.replace('-', '_')}" in globals()


def test_website(tmp_path):
    with running("website", tmp_path) as dev:
        patch(dev, "website hello", replicas=2)
        dev.shell("kubectl wait website hello --for=jsonpath={.status.ready}=2 --timeout=90s")
        assert dev.api.get("ConfigMap", "hello")["data"] == {"index.html": "Hello, world"}
        assert dev.api.get("Service", "hello")["spec"]["selector"] == {"example.com/website": "hello"}


def test_password(tmp_path):
    with running("password", tmp_path) as dev:
        before = eventually(lambda: dev.api.get("Secret", "orders-db"), "the Secret")
        dev.shell("kubectl delete password orders-db --cascade=foreground")
        dev.shell("kubectl create -f password/example.yaml", cwd=EXAMPLES)
        dev.shell("kubectl wait password orders-db --for=jsonpath={.status.ready}=true --timeout=90s")
        after = dev.api.get("Secret", "orders-db")
        assert (after["metadata"]["uid"], after["data"]) == (before["metadata"]["uid"], before["data"])
        password = before["data"]["password"]
        assert password not in dev.output and b64decode(password).decode() not in dev.output


def test_web_app(tmp_path):
    def migration_ends(version, phase):
        def end():
            for pod in dev.api.list("Pod", labelSelector="job-name"):
                if pod["spec"]["containers"][0]["image"].endswith(version):
                    return dev.api.patch("Pod", pod["metadata"]["name"], "status", status={"phase": phase})
            return None

        eventually(end, "the migration runs", 90)

    def version():
        return dev.api.get("Deployment", "shop")["spec"]["template"]["spec"]["containers"][0]["image"][-1]

    with running("web-app", tmp_path) as dev:
        dev.expect("later create Deployment default/shop: it waits for Job .* has not completed", 90)
        migration_ends("1", "Succeeded")
        dev.shell("kubectl wait webapp shop --for=condition=Ready --timeout=90s")
        patch(dev, "webapp shop", image="shop:2")
        migration_ends("2", "Failed")
        dev.expect("sync failed: Deployment default/shop waits for Job .* has failed", 90)
        assert version() == "1"
        patch(dev, "webapp shop", image="shop:3")
        migration_ends("3", "Succeeded")
        eventually(lambda: version() == "3" and len(dev.api.names("Job")) == 1, "the upgrade")
        dev.skip_output()
        dev.shell("kubectl delete webapp shop")
        dev.expect("(?s)  delete Deployment.*  delete Job.*  delete StatefulSet")


def test_pull_secret(tmp_path):
    with running("pull-secret", tmp_path) as dev:
        team = dev.api.within("team-a")
        eventually(lambda: team.get("Secret", "registry"), "the copy")
        dev.shell(
            "kubectl -n team-a create serviceaccount default || kubectl -n team-a get serviceaccount default"
        )
        eventually(lambda: team.get("ServiceAccount", "default")["imagePullSecrets"], "the patch")
        dev.expect("patch ServiceAccount team-a/default")
        dev.shell("kubectl label namespace team-a example.com/pull-secret-")
        eventually(lambda: "finalizers" not in dev.api.get("Namespace", "team-a")["metadata"], "it is let go")
        assert "imagePullSecrets" not in team.get("ServiceAccount", "default")
        assert not team.get("Secret", "registry")


def test_config_copy(tmp_path):
    def copy_in(namespace):
        return dev.api.within(namespace).get("ConfigMap", "settings")

    with running("config-copy", tmp_path) as dev:
        eventually(lambda: copy_in("team-a")["data"] == {"region": "north"}, "the first copy")
        dev.api.create(obj("Namespace", "team-b", labels={"example.com/settings": "wanted"}))
        dev.api.patch("ConfigMap", "settings", data={"region": "south"})
        eventually(
            lambda: copy_in("team-b")["data"] == {"region": "south"}, "a new namespace and a new value"
        )
        dev.api.patch("Namespace", "team-a", metadata={"labels": {"example.com/settings": None}})
        eventually(lambda: not copy_in("team-a"), "an unlabelled namespace loses its copy")
        dev.api.delete("ConfigMap", "settings")
        eventually(
            lambda: "SourceMissing" in {each["reason"] for each in dev.api.within("").list("Event")},
            "an Event",
        )
        assert copy_in("team-b")["data"] == {"region": "south"}


def test_worker_pool(tmp_path):
    def images():
        return [pod["spec"]["containers"][0]["image"] for pod in dev.api.list("Pod")]

    with running("worker-pool", tmp_path) as dev:
        dev.shell("kubectl wait workerpool mail --for=jsonpath={.status.ready}=3 --timeout=90s")
        patch(dev, "workerpool mail", image="nginx:1.28-alpine")
        eventually(lambda: images() == ["nginx:1.28-alpine"] * 3, "the rollout completes")
        dev.expect(r"(?s)recreate Pod \S*mail-0.*recreate Pod \S*mail-1.*recreate Pod \S*mail-2")


def test_service_per_pod(tmp_path):
    def services():
        return {name for name in dev.api.names("Service") if name.startswith("cache")}

    with running("service-per-pod", tmp_path) as dev:
        dev.expect(r"adopt Service \S*cache-0")
        adopted = dev.api.get("Service", "cache-0")
        assert owner_uids(adopted) == [dev.api.uid("StatefulSet", "cache")]
        dev.api.patch("StatefulSet", "cache", spec={"replicas": 3})
        eventually(lambda: services() == {"cache-0", "cache-1", "cache-2"}, "a Service for each Pod")
        dev.api.patch("StatefulSet", "cache", spec={"replicas": 1})
        eventually(lambda: services() == {"cache-0"}, "scaling down deletes the rest")
        kept = dev.api.get("Service", "cache-0")["spec"]
        assert (kept["clusterIP"], kept["ports"][0]["nodePort"]) == (adopted["spec"]["clusterIP"], 31211)


def test_network_policy(tmp_path):
    def allow(apps):
        dev.api.patch("Service", "orders", metadata={"annotations": {"example.com/allow-from": apps}})

    with running("network-policy", tmp_path) as dev:
        (rule,) = eventually(lambda: dev.api.get("NetworkPolicy", "orders")["spec"]["ingress"], "the policy")
        assert rule["ports"] == [{"port": 8080, "protocol": "TCP"}]
        assert [peer["podSelector"]["matchLabels"]["app"] for peer in rule["from"]] == [
            "storefront",
            "billing",
        ]
        allow("")
        eventually(
            lambda: "ingress" not in dev.api.get("NetworkPolicy", "orders")["spec"], "no one is admitted"
        )

        dev.api.create(service("external", annotations={"example.com/allow-from": "billing"}))
        dev.expect("the Service has no selector")
        allow(None)
        eventually(lambda: not dev.api.get("Service", "orders")["metadata"].get("finalizers"), "finalized")
        assert dev.api.names("NetworkPolicy") == set()
