"""Child processes end with their owner, and a claimed port is not handed out twice."""

import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from metacontroller.dev import ports
from metacontroller.dev.process import Process
from metacontroller.dev.programs import ProgramError
from tests.rig.dev import descendants, still_running
from tests.rig.waiting import eventually

OWNER = """
import subprocess, time
from metacontroller.dev.process import Process
process = Process(["sh", "-c", "sleep 600 & echo; wait"], subprocess.PIPE)
process.stdout.readline()
print(flush=True)
time.sleep(600)
"""


def test_stop_takes_the_programs_own_children_too():
    lines = []
    process = Process(["sh", "-c", "sleep 600 & echo $!; wait"], subprocess.PIPE)
    reader = process.follow(lines.append)
    eventually(lambda: lines, "the grandchild's pid")
    process.stop()
    process.stop()
    reader.join()
    eventually(lambda: not still_running({process.pid, int(lines[0])}), "both end")


def test_nothing_outlives_an_owner_that_is_killed():
    with subprocess.Popen([sys.executable, "-c", OWNER], stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        started = descendants(owner.pid)
        owner.kill()
    assert len(started) == 3
    eventually(lambda: not still_running(started), "all of them end")


def test_a_missing_program_is_named():
    with pytest.raises(ProgramError, match="cannot start no-such-program: No such file"):
        Process(["no-such-program"], subprocess.DEVNULL)


def test_a_port_is_given_out_only_when_it_is_neither_claimed_nor_in_use(monkeypatch):
    with ExitStack() as held:
        claimed = held.enter_context(ports.claim_port())
        listening = held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        monkeypatch.setattr(ports, "CANDIDATES", [claimed, listening] * 100)
        with pytest.raises(ProgramError, match="no free port"):
            held.enter_context(ports.claim_port())
