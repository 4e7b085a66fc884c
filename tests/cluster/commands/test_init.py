"""The server that `init` writes, in each language. Its hooks are tested in docs/test_examples.py."""

import json
import os
import socket
import subprocess
from http.client import HTTPResponse

import pytest
import requests

from metacontroller.dev.hook import find_command
from metacontroller.dev.ports import claim_port
from metacontroller.dev.process import Process
from metacontroller.dev.programs import toolchain
from metacontroller.scaffold import project
from tests.rig.waiting import eventually

REQUEST = json.dumps({"object": {"metadata": {"annotations": {"example.com/protect": "no"}}}}).encode()
HEAD = b"POST /sync HTTP/1.1\r\nHost: hook\r\nContent-Length: %d\r\n\r\n" % len(REQUEST)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("language", project.HOOK_FILES)
def test_it_serves_requests_side_by_side_and_finishes_them_on_sigterm(language, tmp_path):
    project.write(tmp_path, language, "decorator")
    command = find_command(tmp_path, None)
    if language == "go":
        # `go run` passes no signal on.
        subprocess.run(
            [toolchain("go"), "build", "-buildvcs=false", "-o", "hook", "."], cwd=tmp_path, check=True
        )
        command = [tmp_path / "hook"]
    with claim_port() as port, (tmp_path / "log").open("wb") as log:
        hook = Process(command, log, cwd=tmp_path, env=os.environ | {"HOST": "127.0.0.1", "PORT": str(port)})
        try:
            eventually(lambda: listens(port), "it listens")
            with socket.create_connection(("127.0.0.1", port), timeout=60) as slow:
                slow.sendall(HEAD + REQUEST[:1])
                url = f"http://127.0.0.1:{port}/sync"
                assert requests.post(url, REQUEST, timeout=60).json() == {"attachments": []}
                assert requests.post(url, b"{", timeout=60).status_code >= 400
                hook.terminate()
                eventually(lambda: not listens(port), "it takes no more requests")
                slow.sendall(REQUEST[1:])
                answer = HTTPResponse(slow)
                answer.begin()
                assert json.load(answer) == {"attachments": []}
                answer.close()
            assert hook.wait(60) == 0
        finally:
            hook.stop()
