"""The blocking client reports failures as ControlPlaneError, and always stops its thread."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from metacontroller.dev.admin import AdminClient, ControlPlaneError
from metacontroller.kube import requests


class StatusFromPath(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(int(self.path[1:4]))
        self.end_headers()
        self.wfile.write(b"{}")


@pytest.fixture
def admin(tmp_path):
    with HTTPServer(("127.0.0.1", 0), StatusFromPath) as server:
        config = {
            "current-context": "local",
            "clusters": [{"name": "local", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
            "users": [{"name": "local", "user": {"token": "token"}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
        }
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield AdminClient(tmp_path / "kubeconfig")
        server.shutdown()


def test_a_missing_object_is_none_and_a_refusal_is_an_error(admin):
    assert admin.send(requests.get("/200")).decode() == {}
    assert admin.send(requests.get("/404")) is None
    with pytest.raises(ControlPlaneError, match="403"):
        admin.send(requests.get("/403"))


def test_a_failed_login_is_an_error(tmp_path):
    (tmp_path / "kubeconfig").write_text("{")
    with pytest.raises(ControlPlaneError, match="kubeconfig"):
        AdminClient(tmp_path / "kubeconfig").send(requests.get("/200"))


def test_an_interrupt_closes_a_shared_connection(admin):
    threads = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt), admin.keeping_connection():
        assert admin.send(requests.get("/200"))
        raise KeyboardInterrupt
    assert set(threading.enumerate()) <= threads
