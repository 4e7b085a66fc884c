"""How `dev` reads and checks a folder before it starts anything."""

import shutil

import pytest

from metacontroller.dev.folder import read_folder
from metacontroller.dev.hook import find_command
from metacontroller.dev.loop import watch_saves
from metacontroller.model.errors import InputError
from metacontroller.preview.redirect import on_local_port
from tests.rig.api import obj, rule
from tests.rig.cluster import ROOT
from tests.rig.manager import run
from tests.rig.waiting import eventually

TOKEN = {"type": "Bearer", "secretRef": {"name": "hook", "namespace": "hooks", "key": "token"}}


@pytest.fixture
def website(tmp_path):
    return shutil.copytree(ROOT / "hooks-examples" / "website", tmp_path / "website")


@pytest.mark.parametrize(
    ("deployed", "local"),
    [
        (
            {"url": "http://a.b/sync?x=1", "timeout": "3s"},
            {"url": "http://127.0.0.1:9/sync?x=1", "timeout": "3s"},
        ),
        ({"service": {"name": "a", "namespace": "b"}, "path": "/sync"}, {"url": "http://127.0.0.1:9/sync"}),
        ({"url": "https://a.b:8443/sync", "caBundle": {"inline": "PEM"}}, {"url": "http://127.0.0.1:9/sync"}),
        ({"url": "https://guarded/sync"}, {"url": "http://127.0.0.1:9/sync", "authorization": TOKEN}),
    ],
)
def test_a_hook_is_redirected_with_its_path_and_token_and_without_tls(deployed, local):
    endpoints = [{"host": "guarded", "authorization": TOKEN, "caBundle": {"inline": "PEM"}}]
    spec = {
        "resources": [rule("Pod")],
        "endpointConfigs": endpoints,
        "hooks": {"sync": {"webhook": deployed}},
        "canary": {"hooks": {"sync": {"webhook": dict(deployed)}}},
    }
    result = on_local_port(obj("DecoratorController", "one", spec=spec), 9)
    hooks = {"sync": {"webhook": local}}
    assert result["spec"] == {"resources": [rule("Pod")], "hooks": hooks, "canary": {"hooks": hooks}}


@pytest.mark.parametrize(
    ("file", "right", "wrong", "message"),
    [
        (
            "example.yaml",
            "replicas",
            "replica",
            "Website hello: unknown field spec.replica; did you mean replicas",
        ),
        ("example.yaml", "name: hello", "generateName: hello-", "Website: metadata.name is missing"),
        (
            "controller.yaml",
            "childResources",
            "childResource",
            ".*childResource: .*did you mean childResources",
        ),
    ],
)
def test_a_mistake_is_named_with_its_file(website, file, right, wrong, message):
    (website / file).write_text((website / file).read_text().replace(right, wrong))
    with pytest.raises(InputError, match=f"{file}: {message}"):
        read_folder(website)


@pytest.mark.parametrize(
    ("missing", "remedy"), [("controller.yaml", "CompositeController"), ("hook.py", "--command")]
)
def test_an_incomplete_folder_fails_in_one_line(website, missing, remedy):
    (website / missing).unlink()
    done = run("dev", website)
    assert done.returncode != 0
    (line,) = done.stderr.splitlines()
    assert str(website) in line and remedy in line


@pytest.mark.parametrize(
    ("file", "arguments"),
    [
        ("hook.py", ["hook.py"]),
        ("hook.js", ["hook.js"]),
        ("hook.go", ["run", "hook.go"]),
        ("go.mod", ["run", "."]),
    ],
)
def test_the_hook_is_found_by_its_name_unless_a_command_is_given(tmp_path, file, arguments):
    (tmp_path / file).touch()
    assert find_command(tmp_path, None)[1:] == arguments
    assert find_command(tmp_path, "ruby hook.rb")[-1] == "ruby hook.rb"


def test_scratch_files_and_a_hooks_own_log_are_not_saves(tmp_path):
    saves = watch_saves(tmp_path)
    assert next(saves) == []
    for name in (".hook.py.swp", "hook.py~", "requests.log", "hook.py"):
        (tmp_path / name).write_text("x")
    assert eventually(lambda: next(saves), "a save") == ["hook.py"]
    saves.close()
