"""The daemon loads neither kubernetes-asyncio's generated client nor rich, and spoils neither for others."""

import subprocess
import sys

PROGRAM = """
import sys

loaded = []
sys.addaudithook(lambda event, args: event == "import" and loaded.append(args[0]))
import metacontroller.cli.run

assert "kubernetes_asyncio.config.kube_config" in loaded
heavy = [name for name in loaded if name.startswith(("kubernetes_asyncio.client.", "rich.text"))]
assert not heavy, heavy[:5]

import rich.text
from kubernetes_asyncio import client

assert client.CoreV1Api and "rich.text" in loaded
"""


def test_the_lean_imports_still_work_with_these_versions_of_the_libraries():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
