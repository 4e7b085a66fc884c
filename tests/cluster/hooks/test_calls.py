"""How hooks are called: ETags, timeouts and credentials."""

import ssl
import time

import trustme

from tests.rig.api import obj, rule
from tests.rig.hooks import HookServer, Reply
from tests.rig.samples import (
    config,
)
from tests.rig.waiting import eventually, steadily


def test_etag_replays_the_stored_reply(scene, api):
    def sync(_):
        if hook.calls[-1].headers.get("if-none-match") == '"v1"':
            return Reply(304)
        return Reply(200, {"children": [config("a")]}, {"ETag": '"v1"'})

    scene.start()
    hook = scene.hook(sync)
    scene.composite(hook.spec(etag={"enabled": True}), rule("ConfigMap"))
    scene.thing()
    first = eventually(lambda: api.uid("ConfigMap", "a"), "the child")
    api.delete("ConfigMap", "a")
    eventually(lambda: api.uid("ConfigMap", "a") not in (None, first), "recreated from the stored reply")
    assert hook.calls[-1].headers["if-none-match"] == '"v1"'


def test_a_slow_hook_times_out(scene, api):
    scene.start()
    hook = scene.hook(lambda _: time.sleep(3) or {"children": [config("late")]})
    scene.composite(hook.spec(timeout="300ms"), rule("ConfigMap"))
    parent = scene.thing()
    eventually(lambda: api.events(parent, "SyncError"), "an Event")
    steadily(lambda: not api.names("ConfigMap"), "a late reply is not applied", 3.5)


def test_mutual_tls_and_a_bearer_token(scene, api):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    scene.server.close()
    scene.server = HookServer(tls)
    client = authority.issue_cert("manager.test")
    api.create(
        obj(
            "Secret",
            "hook",
            stringData={
                "ca.crt": authority.cert_pem.bytes().decode(),
                "token": "sesame\n",
                "tls.crt": client.cert_chain_pems[0].bytes().decode(),
                "tls.key": client.private_key_pem.bytes().decode(),
            },
        )
    )
    secret = {"name": "hook", "namespace": scene.name}
    scene.start()
    hook = scene.hook(lambda _: {})
    scene.composite(
        hook,
        endpointConfigs=[
            {
                "host": f"127.0.0.1:{scene.server.server_port}",
                "caBundle": {"secretRef": secret},
                "clientTLS": {"secretRef": secret},
                "authorization": {"secretRef": secret | {"key": "token"}},
            }
        ],
    )
    scene.thing()
    eventually(lambda: hook.calls[0].headers["authorization"] == "Bearer sesame", "an authenticated call")
