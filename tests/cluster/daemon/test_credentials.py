"""Credentials rotate, and we are never anyone but who the kubeconfig says."""

import asyncio
import json
import os
import sys
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from metacontroller.kube import client, requests
from metacontroller.kube.credentials import access, service_account, sources
from metacontroller.model.errors import InputError
from metacontroller.model.objects import Resource
from metacontroller.runtime.clock import Clock
from tests.rig.identity import who_am_i
from tests.rig.waiting import eventually

SIGNING_REQUESTS = Resource(
    "certificates.k8s.io/v1", "certificatesigningrequests", "CertificateSigningRequest", False
)
EXEC_VERSION = "client.authentication.k8s.io/v1"
PLUGIN = """#!{python}
import os, pathlib, time
here = pathlib.Path(__file__).parent
if (here / "hang").exists():
    (here / "hang").write_text(str(os.getpid()))
    time.sleep(120)
(here / "info").write_text(os.environ["KUBERNETES_EXEC_INFO"])
print((here / "credential").read_text())
"""


@pytest.fixture(autouse=True)
def no_other_credentials(monkeypatch, tmp_path):
    monkeypatch.setattr(service_account, "FOLDER", tmp_path / "account")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)


async def user(api):
    response = await api.send(requests.write("create", SIGNING_REQUESTS, ("", ""), who_am_i()))
    return json.loads(response.body)["spec"]


async def name(api):
    return (await user(api))["username"]


async def becomes(api, username):
    """Renewals happen in the background, and requests go on meanwhile."""
    async with asyncio.timeout(30):
        while await name(api) != username:
            await asyncio.sleep(0.05)


def kubeconfig(cluster, folder, entry, file="kubeconfig", context="local", account="local"):
    config = yaml.safe_load(cluster.kubeconfig("manager").read_text())
    config["current-context"] = context
    config["contexts"] = [{"name": context, "context": {"cluster": "local", "user": account}}]
    config["users"] = [{"name": account, "user": entry}]
    (folder / file).write_text(yaml.safe_dump(config))
    return str(folder / file)


def issue(folder, seconds=None, **status):
    if seconds:
        status["expirationTimestamp"] = (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()
    credential = {"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status}
    (folder / "credential").write_text(json.dumps(credential))


@pytest.fixture
def with_plugin(cluster, tmp_path):
    (tmp_path / "plugin").write_text(PLUGIN.format(python=sys.executable))
    (tmp_path / "plugin").chmod(0o755)
    entry = {"apiVersion": EXEC_VERSION, "command": "./plugin", "provideClusterInfo": True}
    return kubeconfig(cluster, tmp_path, {"exec": entry})


@pytest.fixture(params=["in-cluster", "tokenFile"])
def token_file(request, cluster, tmp_path, monkeypatch):
    """The file, and the kubeconfig if there is one."""
    folder = tmp_path / "account"
    folder.mkdir()
    if request.param == "tokenFile":
        return folder / "token", kubeconfig(cluster, tmp_path, {"tokenFile": "account/token"})
    (folder / "namespace").write_text("home")
    (folder / "ca.crt").write_bytes(cluster.ca.read_bytes())
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.port))
    return folder / "token", None


async def test_a_token_is_read_again_in_time(cluster, token_file, monkeypatch):
    assert access.REREAD_SECONDS <= 60
    monkeypatch.setattr(access, "REREAD_SECONDS", 0)
    file, config = token_file
    file.write_text(cluster.tokens["manager"] + "\n")
    async with client.connect(config, None) as api:
        assert await name(api) == "manager"
        file.write_text(cluster.tokens["tenant"] + "\n")
        await becomes(api, "tenant")


async def test_a_token_is_read_again_on_401(cluster, token_file):
    file, config = token_file
    file.write_text("revoked")
    async with client.connect(config, None) as api:
        file.write_text(cluster.tokens["manager"])
        assert await name(api) == "manager"


@pytest.mark.parametrize("state", ["empty", "blank", "missing"])
async def test_a_token_file_in_mid_rotation_never_makes_us_anonymous(cluster, token_file, monkeypatch, state):
    monkeypatch.setattr(access, "REREAD_SECONDS", 0)
    file, config = token_file
    file.write_text(cluster.tokens["manager"])
    async with client.connect(config, None) as api:
        file.write_text("\n" if state == "blank" else "")
        if state == "missing":
            file.unlink()
        assert [await name(api), await name(api)] == ["manager", "manager"]
    with pytest.raises(InputError, match=r"(?i)token"):
        await sources.find(config, None, Clock()).load()


async def test_a_plugin_is_run_again_on_401(cluster, tmp_path, with_plugin):
    issue(tmp_path, token="revoked")
    async with client.connect(with_plugin, None) as api:
        issue(tmp_path, token=cluster.tokens["manager"])
        assert await name(api) == "manager"
    assert json.loads((tmp_path / "info").read_text())["spec"]["cluster"]["server"] == cluster.server


async def test_a_plugins_certificate_is_replaced_when_it_expires(cluster, tmp_path, with_plugin):
    def certify(who):
        made = cluster.authority.issue_cert("client.test", common_name=who)
        certificate, key = made.cert_chain_pems[0].bytes().decode(), made.private_key_pem.bytes().decode()
        issue(tmp_path, 0.1, clientCertificateData=certificate, clientKeyData=key)

    certify("first")
    async with client.connect(with_plugin, None) as api:
        assert await name(api) == "first"
        certify("second")
        await becomes(api, "second")


async def test_a_plugin_that_hangs_holds_up_no_request_and_is_ended(cluster, tmp_path, with_plugin):
    def is_gone():
        try:
            os.kill(plugin, 0)
        except ProcessLookupError:
            return True

    issue(tmp_path, 0.1, token=cluster.tokens["manager"])
    async with client.connect(with_plugin, None) as api:
        (tmp_path / "hang").touch()
        await asyncio.sleep(1.1)
        assert await name(api) == "manager"
        plugin = int(await asyncio.to_thread(eventually, (tmp_path / "hang").read_text, "the plugin runs"))
        assert await name(api) == "manager"
        assert not is_gone()
    await asyncio.to_thread(eventually, is_gone, "the plugin is ended")


@pytest.mark.parametrize(("context", "account"), [("other", "other"), ("local", "other"), ("other", "local")])
async def test_the_first_file_of_a_list_wins_as_in_kubectl(cluster, tmp_path, monkeypatch, context, account):
    first = kubeconfig(cluster, tmp_path, {"token": cluster.tokens["tenant"]}, "first")
    second = kubeconfig(cluster, tmp_path, {"token": cluster.tokens["manager"]}, "second", context, account)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([str(tmp_path / "absent"), first, second]))
    async with client.connect(None, None) as api:
        assert await name(api) == "tenant"


async def test_impersonation(cluster, tmp_path):
    entry = cluster.impersonating("alice") | {"as-groups": ["a", "b"], "as-user-extra": {"x.test/k": ["v"]}}
    async with client.connect(kubeconfig(cluster, tmp_path, entry), None) as api:
        found = await user(api)
    assert (found["username"], found["groups"][:2], found["extra"]) == (
        "alice",
        ["a", "b"],
        {"x.test/k": ["v"]},
    )


def test_an_unsupported_provider_is_refused_by_name(cluster, tmp_path):
    with pytest.raises(InputError, match="azure"):
        sources.find(kubeconfig(cluster, tmp_path, {"auth-provider": {"name": "azure"}}), None, Clock())
