"""`metacontroller test` records, holds and fails cases, and keeps them apart."""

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
        thing("ConfigMap", "copy", data={"v": "first", "leak": "the key is (any)"}),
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
