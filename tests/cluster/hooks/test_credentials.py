"""What a hook is shown to prove who calls, as it rotates, and who else never sees it."""

import ssl
from base64 import b64encode
from contextlib import closing

import trustme

from tests.rig.api import obj
from tests.rig.hooks import HookServer, Reply
from tests.rig.samples import config
from tests.rig.waiting import eventually


def reference(scene, **more):
    return {"name": "hook", "namespace": scene.name, **more}


def bearer(scene, **more):
    return {"secretRef": reference(scene, key="token"), **more}


def server_tls(authority, clients=None, verify=ssl.CERT_REQUIRED):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    if clients:
        clients.configure_trust(tls)
        tls.verify_mode = verify
    return tls


def identity(authority):
    issued = authority.issue_cert("manager.test")
    return {
        "tls.crt": issued.cert_chain_pems[0].bytes().decode(),
        "tls.key": issued.private_key_pem.bytes().decode(),
    }


def pem(authority):
    return authority.cert_pem.bytes().decode()


def test_basic_authentication_follows_its_secret(scene, api):
    def presented(pair):
        scene.poke(hook)
        return hook.calls[-1].headers["authorization"] == f"Basic {b64encode(pair.encode()).decode()}"

    api.create(obj("Secret", "hook", stringData={"username": " ann\n", "pass": "é:1\n"}))
    scene.start()
    hook = scene.hook(lambda _: {})
    scene.composite(hook.spec(basicAuth={"secretRef": reference(scene), "passwordKey": "pass"}))
    scene.thing()
    assert presented("ann:é:1")
    api.patch("Secret", "hook", stringData={"pass": "2"})
    eventually(lambda: presented("ann:2"), "the new password")


def test_a_controller_waits_for_its_token_and_then_follows_it(scene, api):
    scene.start()
    hook = scene.hook(lambda _: {} if hook.calls[-1].headers["authorization"] == "Token new" else Reply(401))
    controller = scene.composite(hook.spec(authorization=bearer(scene, type="Token")))
    parent = scene.thing()
    eventually(lambda: "hook does not exist" in api.events(controller, "CreateError"), "an Event")
    assert not hook.calls
    api.create(obj("Secret", "hook", stringData={"token": "old"}))
    eventually(lambda: "401" in api.events(parent, "SyncError"), "the old token is refused")
    api.patch("Secret", "hook", stringData={"token": "new"})
    eventually(scene.status, "a sync with the new one")


def test_a_ca_in_a_config_map_and_a_client_certificate_rotate(scene, api):
    right, wrong = trustme.CA(), trustme.CA()
    api.create(config("hook", **{"ca.crt": pem(wrong)}))
    api.create(obj("Secret", "hook", stringData=identity(wrong)))
    scene.server.close()
    scene.server = HookServer(server_tls(right, clients=right))
    scene.start()
    hook = scene.hook(lambda _: {})
    scene.composite(
        hook.spec(caBundle={"configMapRef": reference(scene)}, clientTLS={"secretRef": reference(scene)})
    )
    parent = scene.thing()
    eventually(lambda: "CERTIFICATE_VERIFY_FAILED" in api.events(parent, "SyncError"), "an unknown server")
    api.patch("ConfigMap", "hook", data={"ca.crt": pem(wrong) + pem(right)})
    eventually(
        lambda: any("VERIFY_FAILED" not in line for line in api.events(parent, "SyncError").splitlines()),
        "an unknown client",
    )
    assert not hook.calls
    api.patch("Secret", "hook", stringData=identity(right))
    eventually(scene.status, "a sync")


def test_credentials_follow_a_redirect_only_within_their_server(scene, api):
    class Noting(HookServer):
        def finish_request(self, request, address):
            certificates.append(request.getpeercert())
            super().finish_request(request, address)

    authority, certificates = trustme.CA(), []
    api.create(obj("Secret", "hook", stringData=identity(authority) | {"token": "sesame"}))
    scene.server.close()
    scene.server = HookServer(server_tls(authority, clients=authority))
    with closing(Noting(server_tls(authority, clients=authority, verify=ssl.CERT_OPTIONAL))) as other:
        far = other.add(lambda _: {})
        near = scene.hook(lambda _: Reply(308, headers={"Location": far.url}))
        first = scene.hook(
            lambda _: Reply(307, headers={"Location": near.url.removeprefix(scene.server.base)})
        )
        scene.start()
        connection = {"caBundle": {"inline": pem(authority)}, "clientTLS": {"secretRef": reference(scene)}}
        scene.composite(first.spec(authorization=bearer(scene), **connection))
        scene.thing()
        eventually(scene.status, "a sync")
    assert near.calls[0].headers["authorization"] == "Bearer sesame"
    assert far.calls[0].body == first.calls[0].body
    assert "authorization" not in far.calls[0].headers
    assert set(certificates) == {None}


def test_an_endpoint_config_needs_the_port_and_yields_to_the_webhook(scene, api):
    api.create(obj("Secret", "hook", stringData={"token": "t"}))
    scene.start()
    sync, customize = scene.hook(lambda _: {}), scene.hook(lambda _: {})
    host = f"127.0.0.1:{scene.server.server_port}"
    endpoints = [
        {"host": name, "authorization": bearer(scene, type=scheme)}
        for name, scheme in (("127.0.0.1", "Bare"), (host, "First"), (host, "Second"))
    ]
    own = customize.spec(caBundle={"inline": pem(trustme.CA())})
    scene.composite(sync, hooks={"customize": own}, endpointConfigs=endpoints)
    scene.thing()
    assert eventually(lambda: sync.calls[0].headers, "a sync")["authorization"] == "First t"
    assert "authorization" not in customize.calls[0].headers


def test_a_plain_hook_is_reached_through_a_tls_proxy_that_the_system_trusts(scene, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "system.pem")
    scene.server.close()
    scene.server = HookServer(server_tls(authority))
    # A proxy gets the whole URL as its path, so the hook server can play one.
    hook = scene.hook(lambda _: {})
    scene.server.hooks["http://hooks.invalid/sync"] = hook
    proxy = {"http_proxy": scene.server.base, "no_proxy": "", "NO_PROXY": ""}
    scene.start(env=proxy | {"SSL_CERT_FILE": str(tmp_path / "system.pem")})
    scene.composite({"webhook": {"url": "http://hooks.invalid/sync"}})
    scene.thing()
    eventually(lambda: hook.calls, "a call")
