"""`metacontroller test` records and checks cases, reports failures, and isolates cases from each other."""

import json
from xml.etree import ElementTree

import pytest
import yaml

from tests.rig.dev import command

HOOK = """
import json, os, uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        parent = request["object"]
        data = dict(parent["data"], uid=parent["metadata"]["uid"])
        if "restless" in data:
            data["restless"] = "a" if '"restless": "b"' in json.dumps(request["attachments"]) else "b"
        print("the hook saw", data.get("v"))
        child = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": data.get("name", "copy")}}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}}
        children = [child | {"data": data}, secret | {"stringData": {"key": "swordfish"}}]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"attachments": children}).encode())

HTTPServer((os.environ["HOST"], int(os.environ["PORT"])), Hook).serve_forever()
"""
CONTROLLER = """
apiVersion: metacontroller.k8s.io/v1alpha1
kind: DecoratorController
metadata: {name: copy}
spec:
  resources: [{apiVersion: v1, resource: configmaps, labelSelector: {matchLabels: {copy: wanted}}}]
  attachments:
    - {apiVersion: v1, resource: configmaps, updateStrategy: {method: InPlace}}
    - {apiVersion: v1, resource: secrets}
  hooks: {sync: {webhook: {url: "http://hook/sync"}}}
"""


def thing(kind, name, metadata=None, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def parent(**data):
    return thing("ConfigMap", "source", {"labels": {"copy": "wanted"}}, data=data)


def write(folder, files):
    for name, objects in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(yaml.safe_dump_all(objects))


@pytest.fixture
def project(tmp_path):
    (tmp_path / "hook.py").write_text(HOOK)
    (tmp_path / "controller.yaml").write_text(CONTROLLER)
    write(tmp_path, {"example.yaml": [parent(name="Left Out")]})
    return tmp_path


def test_update_records_what_is_repeatable_and_nothing_of_a_broken_hook(project):
    steps = {
        "good/1.yaml": [parent(v="first", leak="the key is swordfish")],
        "invalid/1.yaml": [parent(name="Not A Name")],
        "restless/1.yaml": [parent(restless="a")],
    }
    write(project / "tests", steps)
    code, said = command("test", project, "--update", "--timeout=90s")
    assert code == 1 and "1 updated, 2 failed" in said, said
    assert "SyncError" in said and "Not A Name" in said
    assert "SyncLoop" in said and "data.restless" in said
    (recorded,) = project.glob("tests/*/*.expected.yaml")
    assert list(yaml.safe_load_all(recorded.read_text())) == [
        thing("ConfigMap", "source"),
        thing("ConfigMap", "copy", data={"v": "first", "leak": "the key is (any)", "uid": "(any)"}),
        thing("Secret", "key", data={"key": "(any)"}),
    ]


def test_each_case_starts_clean_and_a_failure_says_what_differs(project):
    exported = {"uid": "1", "resourceVersion": "7", "namespace": "shop", "finalizers": ["example.com/stuck"]}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    gone = {"annotations": {"metacontroller.k8s.io/delete": "true"}}
    files = {
        "a-litter/1.yaml": [
            thing("PersistentVolumeClaim", "data", exported, spec=claim),
            thing("Namespace", "default", {"labels": {"litter": "yes"}}),
        ],
        "a-litter/1.expected.yaml": [
            thing("PersistentVolumeClaim", "data", {"namespace": "shop"}, status={"phase": "Bound"}),
            thing("ServiceAccount", "default", {"namespace": "shop"}),
        ],
        "b-clean/1.yaml": [],
        "b-clean/1.expected.yaml": [
            thing("PersistentVolumeClaim", "data", gone | {"namespace": "shop"}),
            thing("Namespace", "shop", gone),
            thing("Namespace", "default", {"labels": {"litter": None}}),
        ],
        "c-wrong/1.yaml": [parent(v="regressed", leak="swordfish")],
        "c-wrong/1.expected.yaml": [thing("ConfigMap", "copy", data={"v": "first", "leak": "nothing"})],
        "d-unrecorded/1.yaml": [],
    }
    write(project / "tests", files)
    code, said = command("test", project, f"--junit={project / 'out/junit.xml'}", "--timeout=90s")
    assert code == 1 and "2 passed, 2 failed" in said, said
    for words in (
        "c-wrong/1.yaml",
        "ConfigMap default/copy differs in data.leak, data.v",
        "-  v: first",
        "+  v: regressed",
        "Secret default/key is a child, and is not listed",
        "hook | the hook saw regressed",
        "there is no 1.expected.yaml; --update writes it",
    ):
        assert words in said
    report = (project / "out/junit.xml").read_text()
    failed = ElementTree.fromstring(report).findall(".//testcase[failure]")
    assert [case.get("name") for case in failed] == ["c-wrong", "d-unrecorded"]
    assert "swordfish" not in said + report


GROWING_HOOK = """
import json, os
from http.server import BaseHTTPRequestHandler, HTTPServer

class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        assert "production" not in os.environ["KUBECONFIG"]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(open("sync.reply" if self.path == "/sync" else "customize.reply", "rb").read())

HTTPServer((os.environ["HOST"], int(os.environ["PORT"])), Hook).serve_forever()
"""
GROWING_CONTROLLER = """
apiVersion: metacontroller.k8s.io/v1alpha1
kind: DecoratorController
metadata: {name: grow}
spec:
  resources: [{apiVersion: v1, resource: configmaps, labelSelector: {matchLabels: {copy: wanted}}}]
  attachments:
    - {apiVersion: v1, resource: pods}
    - {apiVersion: v1, resource: secrets}
    - {apiVersion: rbac.authorization.k8s.io/v1, resource: rolebindings}
  patchResources: [{apiVersion: v1, resource: serviceaccounts}]
  hooks:
    sync: {webhook: {url: "http://hook/sync"}}
    customize: {webhook: {url: "http://hook/customize"}}
"""


def test_a_case_fails_on_what_the_hook_adds_and_not_on_what_the_user_trimmed(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "production"))
    (tmp_path / "hook.py").write_text(GROWING_HOOK)
    (tmp_path / "controller.yaml").write_text(GROWING_CONTROLLER)
    accounts = {"apiVersion": "v1", "resource": "serviceaccounts", "names": ["robot"]}
    (tmp_path / "customize.reply").write_text(json.dumps({"relatedResources": [accounts]}))
    step = [thing("ServiceAccount", "robot"), parent()]
    write(tmp_path / "tests", {"recorded/1.yaml": step, "trimmed/1.yaml": step})
    container = {"name": "app", "image": "app:1"}
    secret = thing("Secret", "key", stringData={"key": "swordfish"})
    binding = thing("RoleBinding", "read", roleRef={"kind": "Role", "name": "read"})
    binding |= {"apiVersion": "rbac.authorization.k8s.io/v1", "subjects": [{"kind": "User", "name": "ann"}]}
    reply = {"attachments": [thing("Pod", "web", spec={"containers": [container]}), secret, binding]}
    (tmp_path / "sync.reply").write_text(json.dumps(reply))
    code, said = command("test", tmp_path, "--update", "--timeout=90s")
    assert code == 0, said

    trimmed = tmp_path / "tests/trimmed/1.expected.yaml"
    trimmed.write_text(trimmed.read_text().replace("- image: app:1\n    name: app", "- name: app"))
    by_hand = [thing("Pod", "web"), thing("Secret", "key"), binding]
    write(tmp_path / "tests", {"by-hand/1.yaml": step, "by-hand/1.expected.yaml": by_hand})
    container["securityContext"] = {"privileged": True}
    binding["subjects"].append({"kind": "User", "name": "bob"})
    secret["stringData"]["spare"] = "marlinspike"
    reply["attachments"].append(thing("ServiceAccount", "undeclared"))
    reply["patches"] = [thing("ServiceAccount", "robot", automountServiceAccountToken=True)]
    reply["labels"] = {"seen": "yes"}
    (tmp_path / "sync.reply").write_text(json.dumps(reply))
    code, said = command("test", tmp_path, "--timeout=90s")
    assert code == 1 and "1 passed, 2 failed" in said, said
    assert "there is no 1.recorded" in said
    for words in (
        '+ spec.containers[0].securityContext: {"privileged":true}',
        '+ subjects[1]: {"kind":"User","name":"bob"}',
        '+ data.spare: "(any)"',
        '+ metadata.labels: {"seen":"yes"}',
        "+ automountServiceAccountToken: true",
        "ServiceAccount default/undeclared has fields that were not recorded",
    ):
        assert said.count(words) == 2, words
    assert "+ spec.containers[0].image" not in said and "marlinspike" not in said

    code, said = command("test", tmp_path, "--update", "--case=trimmed", "--timeout=90s")
    assert code == 0, said
    updated = {each["metadata"]["name"]: each for each in yaml.safe_load_all(trimmed.read_text())}
    assert updated.keys() == {"source", "web", "key", "read", "robot", "undeclared"}
    assert updated["web"]["spec"]["containers"] == [{"name": "app", "securityContext": {"privileged": True}}]
