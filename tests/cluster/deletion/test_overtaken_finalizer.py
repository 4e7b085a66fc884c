"""The API server looks for finalizers once, when a deletion begins, and misses one that is added after."""

import ssl
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from tests.rig.api import obj, rule
from tests.rig.hooks import HookServer
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually

WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


@contextmanager
def slow_admission(scene):
    """Holds each deletion of the Thing "one" in an admission webhook. Yields an event set when one waits."""
    cluster = scene.cluster
    waiting, allowed = threading.Event(), threading.Event()

    def review(body):
        if not body["request"]["dryRun"]:
            waiting.set()
            allowed.wait(30)
        return body | {"response": {"uid": body["request"]["uid"], "allowed": True}}

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.folder / "server.crt", cluster.folder / "server.key")
    with closing(HookServer(tls)) as server:
        hook = server.add(review)
        things = {"apiGroups": ["lab.test"], "apiVersions": ["v1"], "resources": ["things"]}
        webhook = {
            "name": "slow.lab.test",
            "clientConfig": {"url": hook.url, "caBundle": b64encode(cluster.ca.read_bytes()).decode()},
            "rules": [things | {"operations": ["DELETE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": scene.name}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
        }
        cluster.request("POST", WEBHOOKS, {"metadata": {"name": scene.name}, "webhooks": [webhook]})
        try:
            eventually(lambda: scene.api.delete("Thing", "one", dryRun=["All"]) or hook.calls, "the webhook")
            yield waiting
        finally:
            allowed.set()
            eventually(lambda: not waiting.is_set() or not scene.api.get("Thing", "one"), "the deletion")
            cluster.request("DELETE", f"{WEBHOOKS}/{scene.name}")


def test_outside_children_go_with_a_parent_whose_deletion_missed_our_finalizer(scene, api):
    far = scene.namespace(f"{scene.name}-far", open=scene.name)
    outside = {"namespaceSelector": {"matchLabels": {"open": scene.name}}}
    scene.start()
    scene.composite(
        scene.hook(from_spec),
        rule("ConfigMap", outside=outside),
        rule("Secret", outside=outside, deletionPolicy="Retain"),
    )
    scene.thing()
    with ThreadPoolExecutor() as pool, slow_admission(scene) as waiting:
        pool.submit(api.within(scene.name).delete, "Thing", "one")
        assert waiting.wait(30)
        scene.want(*(obj(kind, "a", namespace=far.namespace) for kind in ("ConfigMap", "Secret")))
        eventually(lambda: scene.status()["seen"] == 2, "the children of a parent that seems to live")
    eventually(lambda: not far.names("ConfigMap"), "the child goes too", 15)
    assert far.names("Secret") == {"a"}


def test_patches_go_with_a_parent_whose_deletion_missed_our_finalizer(scene, api):
    api.create(config("shared", theirs="1"))
    scene.start()
    related = scene.hook(lambda _: {"relatedResources": [rule("ConfigMap")]})
    hook = scene.hook(lambda request: {"patches": request["parent"]["spec"].get("patches")})
    scene.composite(hook, hooks={"customize": related}, patchResources=[rule("ConfigMap")])
    scene.thing()
    with ThreadPoolExecutor() as pool, slow_admission(scene) as waiting:
        pool.submit(api.within(scene.name).delete, "Thing", "one")
        assert waiting.wait(30)
        api.patch("Thing", "one", spec={"patches": [config("shared", ours="1")]})
        eventually(lambda: "ours" in api.get("ConfigMap", "shared")["data"], "the patch")
    eventually(lambda: api.get("ConfigMap", "shared")["data"] == {"theirs": "1"}, "it is taken off")
