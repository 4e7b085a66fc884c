"""The fixtures: one cluster a worker, started only if a test asks for it, and one scene a test."""

import pytest

from tests.rig.cluster import Cluster
from tests.rig.scene import Scene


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
