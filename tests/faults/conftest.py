"""The fixtures of the fault tests: a relay, and a daemon whose long waits are shortened."""

import sys

import pytest

from tests.rig.relay import Relay

LAUNCHER = """#!{python}
import asyncio, gc, pathlib
from metacontroller.cli.main import main
from metacontroller.daemon import process, runner
from metacontroller.kube import credentials
from metacontroller.kube import events
from metacontroller.kube import informer
{patch}
main()
"""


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
