"""A kubeconfig means what it means to kubectl. No API server is asked."""

import asyncio
import base64
import json
import ssl
import sys

import pytest
import trustme
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer

from metacontroller.kube.credentials import service_account, sources
from metacontroller.kube.credentials.access import Access, bearer
from metacontroller.kube.credentials.login import Login
from metacontroller.model.errors import InputError
from metacontroller.runtime.tasks import background
from tests.unit.virtual_time import EPOCH, on_virtual_time

SERVER = "https://cluster.test"
EXEC = "client.authentication.k8s.io"


def plugin(first=":", status=None, **fields):
    """A user whose exec plugin runs a line of shell, and then prints credentials."""
    credential = json.dumps({"status": status or {"token": "plugin"}})
    script = f"{first}; echo '{credential}'"
    return {"exec": {"apiVersion": f"{EXEC}/v1", "command": "sh", "args": ["-c", script]} | fields}


def kubeconfig(user, **cluster):
    return {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": SERVER} | cluster}],
        "users": [{"name": "a", "user": user}],
    }


def presented(access):
    return dict(access.headers).get("Authorization")


@pytest.fixture(autouse=True)
def no_other_credentials(monkeypatch, tmp_path):
    monkeypatch.setattr(service_account, "FOLDER", tmp_path / "account")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)


@pytest.fixture
def source(tmp_path, clock):
    def find(user, **cluster):
        (tmp_path / "config").write_text(yaml.safe_dump(kubeconfig(user, **cluster)))
        return sources.find(str(tmp_path / "config"), None, clock)

    return find


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ({}, None),
        ({"token": "inline", "exec": None, "auth-provider": None}, "Bearer inline"),
        ({"token": "inline", "tokenFile": "token"}, "Bearer file"),
        ({"token": "inline", "tokenFile": "absent"}, "Bearer inline"),
        ({"username": "me"}, "Basic bWU6"),
        ({"auth-provider": {"name": "gcp", "config": {"access-token": "gcp"}}}, "Bearer gcp"),
        (plugin(env=None), "Bearer plugin"),
        (plugin() | {"token": "", "tokenFile": "", "username": "", "password": ""}, "Bearer plugin"),
        (plugin() | {"token": None, "client-certificate-data": "", "client-key": ""}, "Bearer plugin"),
        (plugin() | {"token": "inline"}, "Bearer inline"),
        (plugin() | {"tokenFile": "token"}, "Bearer file"),
        (plugin() | {"username": "me", "password": "pw"}, "Basic bWU6cHc="),
        (plugin() | {"client-certificate": "token", "client-key": "token"}, None),
    ],
)
async def test_which_credential_is_presented(source, tmp_path, user, expected):
    (tmp_path / "token").write_text("file\r\n")
    assert presented(await source(user).load()) == expected


@pytest.mark.parametrize("server", ["http://cluster.test", "HTTP://cluster.test/", "cluster.test"])
@pytest.mark.parametrize(
    "user", [{"token": "t"}, {"tokenFile": "absent"}, {"username": "me"}, plugin("exit 1")]
)
async def test_without_https_no_credential_is_sent_or_even_fetched(source, server, user):
    access = await source(user | {"as": "alice"}, server=server).load()
    assert (access.server, access.headers) == ("http://cluster.test", [("Impersonate-User", "alice")])


@pytest.mark.parametrize(
    "save",
    [
        lambda config: json.dumps(config, indent="\t").encode(),
        lambda config: yaml.safe_dump(config).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda config: yaml.safe_dump(config).encode("utf-16"),
        lambda config: f"---\n---\n{yaml.safe_dump(config)}---\n".encode(),
    ],
    ids=["JSON with tabs", "BOM and CRLF", "UTF-16", "empty documents"],
)
async def test_a_file_as_users_save_it_after_one_with_only_a_comment(tmp_path, monkeypatch, clock, save):
    (tmp_path / "first").write_text("# nothing yet\n")
    (tmp_path / "second").write_bytes(save(kubeconfig({"token": "t"})))
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/first:{tmp_path}/second")
    assert presented(await sources.find(None, None, clock).load()) == "Bearer t"


async def test_in_a_pod_each_source_stands_in_for_the_last(tmp_path, monkeypatch, clock):
    async def token():
        return presented(await sources.find(None, None, clock).load())

    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "cluster.test")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    with pytest.raises(InputError, match=r"\.kube/config.*automountServiceAccountToken"):
        await token()

    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/config").write_text(yaml.safe_dump(kubeconfig({"token": "home"})))
    assert await token() == "Bearer home"

    (tmp_path / "account").mkdir()
    for name in ("token", "ca.crt"):
        (tmp_path / "account" / name).write_text("pod")
    assert await token() == "Bearer pod"

    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    assert await token() == "Bearer pod"
    with pytest.raises(InputError, match="absent"):
        sources.find(str(tmp_path / "absent"), None, clock)


async def test_a_plugin_is_told_of_the_cluster_and_heard_by_the_user(source, capfd):
    variables = [{"name": "PORT", "value": 8000}, {"name": "EMPTY"}]
    user = plugin('echo "$PORT$EMPTY $KUBERNETES_EXEC_INFO" >&2', provideClusterInfo=True, env=variables)
    extensions = [{"name": "other", "extension": 1}, {"name": f"{EXEC}/exec", "extension": {"audience": "a"}}]
    await source(user, extensions=extensions, **{"tls-server-name": "inner"}).load()
    port, _, info = capfd.readouterr().err.partition(" ")
    cluster = {"server": SERVER, "tls-server-name": "inner", "config": {"audience": "a"}}
    assert (port, json.loads(info)["spec"]) == ("8000", {"interactive": False, "cluster": cluster})


@pytest.mark.parametrize(
    ("user", "message"),
    [
        (plugin(command="not-installed", installHint="Ask\nus."), "not-installed: No such file.*; Ask us.$"),
        (plugin(command="./config"), "config: Permission denied"),
        (plugin("exit 3"), "sh exited with 3"),
        (plugin("echo hunter2"), "did not print an ExecCredential$"),
        (plugin(status={"token": ""}), "neither a token nor a certificate"),
        (plugin(status={"clientKeyData": "hunter2"}), "only one of a certificate and its key$"),
        (plugin(interactiveMode="Always"), "not a terminal"),
        ({"exec": {"command": sys.executable}}, "lacks the field 'apiVersion'"),
        ({"auth-provider": {"name": "oidc", "config": {"id-token": "hunter2"}}}, "not a JSON Web Token$"),
    ],
)
async def test_credentials_that_cannot_be_had_are_named_with_the_cause(source, user, message):
    with pytest.raises(InputError, match=message):
        await source(user).load()


def jwt(expiry):
    payload = base64.urlsafe_b64encode(json.dumps({"exp": expiry}).encode()).decode().rstrip("=")
    return f"head.{payload}.signature"


async def test_an_oidc_token_is_refreshed_in_time_and_only_at_an_issuer_that_we_trust(source, clock):
    async def issue(request):
        if request.method == "GET":
            return web.json_response({"token_endpoint": str(request.url.with_path("/token"))})
        spent.append((await request.post())["refresh_token"])
        return web.json_response({"id_token": jwt(float(clock.unix_time() + 600)), "refresh_token": "second"})

    spent, authority, app = [], trustme.CA(), web.Application()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    app.router.add_route("*", "/{path:.*}", issue)
    issuer = TestServer(app)
    await issuer.start_server(ssl=tls)
    async with issuer:
        config = {"client-id": "us", "refresh-token": "first", "idp-issuer-url": str(issuer.make_url("/"))}
        with pytest.raises(InputError, match="certificate verify failed"):
            await source({"auth-provider": {"name": "oidc", "config": config}}).load()

        config["idp-certificate-authority-data"] = base64.b64encode(authority.cert_pem.bytes()).decode()
        trusting = source({"auth-provider": {"name": "oidc", "config": config}})
        for seconds, expiry in ((0, 600), (500, 600), (580, 1180)):
            clock.seconds = seconds
            assert presented(await trusting.load()) == f"Bearer {jwt(float(EPOCH + expiry))}"
    assert spent == ["first", "second"]


class SlowSource:
    """Takes 20 s to issue a token, which is due for renewal a minute later."""

    namespace = "default"

    def __init__(self, clock):
        self.clock, self.loads, self.broken = clock, 0, False

    async def load(self):
        self.loads += 1
        await asyncio.sleep(20)
        if self.broken:
            raise InputError("it is broken")
        return Access("http://cluster.test", bearer(str(self.loads)), self.clock.now() + 60)


@on_virtual_time
async def test_a_slow_renewal_holds_up_only_refused_requests_and_outlives_their_deadlines(clock):
    source = SlowSource(clock)
    async with background() as tasks:
        login = Login(source, await source.load(), clock, tasks)
        await asyncio.sleep(61)
        old = login.current()
        assert presented(old) == "Bearer 1"
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(login.replace(old), 5)
        await asyncio.gather(login.replace(old), login.replace(old))
        await login.replace(old)
        assert (presented(login.current()), clock.now()) == ("Bearer 2", pytest.approx(101))

        source.broken = True
        await login.replace(login.current())
        assert presented(login.current()) == "Bearer 2"
