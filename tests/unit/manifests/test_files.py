"""Users' files are read as kubectl reads them, and errors name the mistake."""

import io
import json

import pytest
import yaml

from metacontroller.manifests.files import read_objects
from metacontroller.model.errors import InputError
from tests.rig.installations import CONTROLLER

BODY = yaml.safe_load(CONTROLLER)
OTHER = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\n"
SERVED = BODY | {"metadata": {"name": "shop", "uid": "1", "managedFields": []}, "status": {"parents": 1}}


@pytest.fixture
def read(tmp_path):
    def bodies(content):
        path = tmp_path / "shop.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [document.body for document in read_objects([str(path)])]

    return bodies


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(f"---\n# nothing\n---\n{CONTROLLER}---\n", id="empty documents"),
        pytest.param(CONTROLLER.replace("\n", "\r\n").encode("utf-8-sig"), id="BOM and CRLF"),
        pytest.param(CONTROLLER.encode("utf-16"), id="a PowerShell redirection"),
        pytest.param(json.dumps(BODY, indent="\t"), id="JSON with tabs"),
        pytest.param(yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [BODY]}), id="List"),
    ],
)
def test_every_way_of_saving_a_controller_reads_the_same(read, content):
    assert read(content) == [BODY]


def test_what_the_server_adds_to_a_controller_is_accepted(read):
    assert read(yaml.safe_dump(SERVED)) == [SERVED]


def test_a_folder_gives_its_manifests_in_order_and_nothing_else(tmp_path):
    files = {
        "b.yml": CONTROLLER,
        "a.yaml": OTHER,
        "package.json": '{"name": "hook"}',
        "kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n",
        "hook.py": "{{{",
        ".#a.yaml": "{{{",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    found = [(document.source, document.is_controller) for document in read_objects([str(tmp_path)])]
    assert found == [(str(tmp_path / "a.yaml"), False), (str(tmp_path / "b.yml"), True)]


def test_a_json_file_may_escape_an_emoji(tmp_path):
    body = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"mood": "\N{ROCKET}"}}
    (tmp_path / "mood.json").write_text(json.dumps(body))
    assert read_objects([str(tmp_path)])[0].body == body


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"{OTHER}---\n{CONTROLLER}".encode())))
    assert [document.body["kind"] for document in read_objects(["-"])] == ["ConfigMap", "CompositeController"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            CONTROLLER.replace("childResources", "childResource"),
            r"shop: spec.childResource: .*childResources\?",
        ),
        (CONTROLLER.replace("url:", "uri:"), r"spec.hooks.sync.webhook.uri: .*url\?"),
        (CONTROLLER.replace("spec:", "specs:"), r"unknown field specs; did you mean spec\?"),
        (CONTROLLER + "generateSelector: true\n", "unknown field generateSelector; .*under spec"),
        (CONTROLLER.replace("Composite", "Composit"), r"did you mean CompositeController\?"),
        (CONTROLLER.replace("k8s.io/v1alpha1", "io/v1"), "needs metacontroller.k8s.io/v1alpha1"),
        (CONTROLLER.replace("name: shop", "labels: {}"), "metadata.name is missing"),
        (CONTROLLER.partition("spec:")[0], "spec is missing"),
        (CONTROLLER + CONTROLLER, "line 12: .*apiVersion is repeated.*---"),
        (CONTROLLER.replace("  name", "\tname"), "line 4: invalid YAML.*a tab"),
        (CONTROLLER.replace("name: shop", "name: Shop"), "only lowercase"),
        (f"{OTHER}---\nmetadata: {{}}\n", "document 2: apiVersion is missing"),
        ("just words", "document 1: expected a Kubernetes object"),
        ("apiVersion: v1\nkind: List\nitems: [7]", "item 1: expected a Kubernetes object"),
        (f"{OTHER}data: &loop [*loop]", "a value that JSON cannot"),
        ("# café\n".encode("latin-1"), "save it as UTF-8"),
    ],
    ids=lambda value: "",
)
def test_a_slip_is_named_with_its_file_and_remedy(read, content, message):
    with pytest.raises(InputError, match=f"shop.yaml.*{message}"):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.yaml: cannot read it: No such file"):
        read_objects([str(tmp_path / "absent.yaml")])
