"""`make image-test`: the image builds, and its daemon works as a user other than root.

It is apart from `make test`, which needs neither root nor a container engine.
"""

import os
import shlex
import shutil
import subprocess
import uuid
from base64 import b64encode
from contextlib import ExitStack

import pytest
import yaml

from tests.rig.api import rule
from tests.rig.cluster import ROOT, Cluster
from tests.rig.samples import config, from_spec
from tests.rig.scene import Scene
from tests.rig.waiting import eventually

pytestmark = pytest.mark.timeout(900)

ENGINE = os.environ.get("ENGINE", "docker")
BASE = os.environ.get("BASE")


def engine(*args):
    subprocess.run([ENGINE, *args], cwd=ROOT, stdin=subprocess.DEVNULL, check=True)


def unique_name():
    return f"metacontroller-test-{uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="module")
def image():
    assert shutil.which(ENGINE), f"{ENGINE} is not in PATH: pass ENGINE=docker, podman or buildah"
    name = f"localhost/{unique_name()}"
    base = [f"--build-arg=BASE={BASE}"] if BASE else []
    engine("build", "--network=host", f"--tag={name}", *base, ".")
    yield name
    engine("rmi", name)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), controllers=False) as running:
        yield running


@pytest.fixture
def in_container(image):
    """Gives the start of a command that runs a program in a new container, on the host's network."""
    with ExitStack() as cleanup:

        def command(*options):
            name = unique_name()
            if ENGINE == "buildah":
                engine("from", f"--name={name}", image)
                cleanup.callback(engine, "rm", name)
                return [ENGINE, "run", "--network=host", *options, name, "--"]
            cleanup.callback(engine, "rm", "--force", name)
            confined = ("--read-only", "--cap-drop=ALL")
            return [ENGINE, "run", "--network=host", f"--name={name}", *confined, *options, image]

        yield command


@pytest.fixture
def scene(cluster, tmp_path):
    current = Scene(cluster, tmp_path)
    yield current
    current.close()


def readable_kubeconfig(cluster, folder):
    """One file that holds the CA too, and that any user can read once it is mounted."""
    content = yaml.safe_load(cluster.kubeconfig("manager").read_text())
    authority = b64encode(cluster.ca.read_bytes()).decode()
    content["clusters"][0]["cluster"] = {"server": cluster.server, "certificate-authority-data": authority}
    path = folder / "kubeconfig"
    path.write_text(yaml.safe_dump(content))
    path.chmod(0o644)
    return path


@pytest.mark.parametrize(
    ("options", "uid"), [([], 65532), (["--user=12345"], 12345)], ids=["own", "assigned"]
)
def test_the_daemon_creates_a_child_under_this_uid(in_container, scene, tmp_path, options, uid):
    kubeconfig = readable_kubeconfig(scene.cluster, tmp_path)
    start = in_container(*options, f"--volume={kubeconfig}:/kubeconfig:ro,z")
    inside = ["sh", "-c", 'echo "uid $(id -u)"; exec /usr/bin/metacontroller "$@"', "sh"]
    launcher = tmp_path / "launcher"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(start + inside)} "$@"\n')
    launcher.chmod(0o755)

    daemon = scene.start(program=str(launcher), kubeconfig="/kubeconfig")
    scene.composite(scene.hook(from_spec), rule("ConfigMap"))
    scene.thing(want=[config("child")])
    eventually(lambda: scene.api.get("ConfigMap", "child"), "the child is created")
    assert f"uid {uid}" in daemon.log.read_text().splitlines()
