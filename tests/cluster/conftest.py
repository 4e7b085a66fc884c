"""The fixtures: one cluster a worker, started only if a test asks for it, and one scene a test."""

import sys

import pytest

from tests.rig.cluster import Cluster
from tests.rig.relay import Relay
from tests.rig.scene import Scene

LAUNCHER = """#!{python}
import asyncio, gc, pathlib
from metacontroller.cli.main import main
from metacontroller.controller import runner
from metacontroller.daemon import process
from metacontroller.kube import events
from metacontroller.kube import informer
{patch}
main()
"""


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as shared:
        yield shared


@pytest.fixture
def fresh_cluster(tmp_path):
    """A cluster for this test alone, without our CRDs. It costs several seconds."""
    with Cluster(tmp_path / "cluster", crds=None) as own:
        yield own


@pytest.fixture
def scene(cluster, tmp_path):
    current = Scene(cluster, tmp_path)
    yield current
    current.close()
    for manager in current.managers:
        print(manager.log.read_text()[-4000:])


@pytest.fixture
def api(scene):
    return scene.api


@pytest.fixture
def relay(scene):
    with Relay(scene.cluster) as running:
        yield running


@pytest.fixture
def patched(tmp_path):
    """Makes a program that runs these lines of Python, and then the daemon."""

    def write(*lines: str) -> str:
        path = tmp_path / "launcher"
        path.write_text(LAUNCHER.format(python=sys.executable, patch="\n".join(lines)))
        path.chmod(0o755)
        return str(path)

    return write
