"""The local control plane knows who is calling, and cleans up after a failed start."""

import json
import os
import stat
import subprocess

import pytest

from metacontroller.dev.admin import ControlPlaneError
from metacontroller.dev.control_plane import ControlPlane
from tests.rig.api import obj
from tests.rig.cluster import program
from tests.rig.dev import descendants, still_running
from tests.rig.identity import who_am_i
from tests.rig.waiting import eventually


def test_every_kind_of_credential_is_accepted(cluster, api, tmp_path):
    def who(kubeconfig):
        command = [program("kubectl"), f"--kubeconfig={kubeconfig}", f"--cache-dir={tmp_path}"]
        command += ["create", "--validate=false", "--filename=-", "--output=jsonpath={.spec.username}"]
        return subprocess.check_output(command, input=json.dumps(who_am_i()), text=True)

    api.create(obj("ServiceAccount", "robot"))
    robot = cluster.service_account_kubeconfig(api.namespace, "robot")
    assert who(robot) == f"system:serviceaccount:{api.namespace}:robot"
    assert who(cluster.kubeconfig("tenant")) == "tenant"
    assert who(cluster.write_kubeconfig("certificate", cluster.client_certificate("carol"))) == "carol"
    assert who(cluster.write_kubeconfig("impersonation", cluster.impersonating("dave"))) == "dave"


def test_other_users_of_the_machine_are_kept_out(cluster, tmp_path):
    assert stat.S_IMODE(cluster.folder.stat().st_mode) == 0o700
    assert cluster.tokens["admin"] != ControlPlane(tmp_path).tokens["admin"]


def test_a_failed_start_quotes_the_log_and_leaves_no_process(tmp_path):
    before = descendants(os.getpid())
    with (
        pytest.raises(ControlPlaneError, match=r"(?s)kube-apiserver exited.*unknown flag: --no-such-flag"),
        ControlPlane(tmp_path, apiserver_flags=["--no-such-flag"]),
    ):
        pass
    eventually(lambda: not still_running(descendants(os.getpid()) - before), "etcd ends too")
