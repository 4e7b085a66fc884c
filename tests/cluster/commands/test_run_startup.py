"""A daemon that cannot start says why in one line."""

import socket
import subprocess

import pytest

from tests.rig.manager import METACONTROLLER, Manager, run
from tests.rig.waiting import eventually, free_port

NO_PORTS = ("--metrics-address=0", "--health-probe-bind-address=0")


def assert_one_line(done, *words):
    assert done.returncode != 0
    (line,) = done.stderr.splitlines()
    assert line.startswith("metacontroller: ") and all(word in line for word in words), line


@pytest.mark.parametrize(
    "flag",
    [
        "--wrkers=3",
        "--workers=many",
        "--discovery-interval=soon",
        "--target-label-selector=a in (",
        "--metrics-address=80",
    ],
)
def test_a_bad_flag(flag):
    assert_one_line(run(flag), flag.partition("=")[0])


@pytest.mark.parametrize("text", [None, "users: [{token: hunter2", "- a list", "current-context: gone"])
def test_a_bad_kubeconfig(tmp_path, text):
    path = tmp_path / "kubeconfig"
    if text:
        path.write_text(text)
    done = run(f"--kubeconfig={path}", *NO_PORTS)
    assert_one_line(done, str(path))
    assert "hunter2" not in done.stderr


def test_credentials_that_the_server_refuses(cluster):
    path = cluster.write_kubeconfig("kubeconfig-revoked", {"token": "revoked"})
    assert_one_line(run(f"--kubeconfig={path}", *NO_PORTS), cluster.server, "credentials")


def test_a_port_that_is_taken(cluster):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"--metrics-address=127.0.0.1:{taken.getsockname()[1]}"
        done = run(f"--kubeconfig={cluster.kubeconfig('manager')}", *NO_PORTS, address)
    assert_one_line(done, "--metrics-address")


def test_an_unreachable_cluster(cluster, patched):
    server = f"https://127.0.0.1:{free_port()}"
    command = [patched("process._TRY_SECONDS = 0.1"), f"--kubeconfig={cluster.kubeconfig('manager', server)}"]
    done = subprocess.run([*command, *NO_PORTS], capture_output=True, text=True, timeout=120)
    waiting, _, done.stderr = done.stderr.partition("\n")
    assert "waiting for the API server" in waiting
    assert_one_line(done, server, "--kubeconfig")


def test_a_signal_ends_the_wait_for_a_login(cluster, tmp_path):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh"}
    plugin["args"] = ["-c", "echo enter the code >&2; exec sleep 200"]
    manager = Manager(
        METACONTROLLER, cluster.write_kubeconfig("kubeconfig-login", {"exec": plugin}), tmp_path / "log"
    )
    try:
        eventually(lambda: "enter the code" in manager.log.read_text(), "the plugin's words are shown")
        assert manager.terminate() == 0
    finally:
        manager.kill()
