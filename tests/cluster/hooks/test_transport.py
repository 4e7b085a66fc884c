"""The ways to reach a hook, and the ways that it may answer."""

import gzip
import json
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler

import pytest

from tests.rig.api import rule
from tests.rig.hooks import Reply
from tests.rig.samples import config
from tests.rig.waiting import eventually

ONE_CHILD = {"children": [config("a")]}


def test_service_and_path_make_the_address_that_the_proxy_is_asked_for(scene):
    # A proxy gets the whole URL as its path, so the hook server can play one.
    hook = scene.hook(lambda _: {})
    scene.server.hooks["http://hooks.invalid:8080/v1/sync"] = hook
    proxy = {"http_proxy": scene.server.base, "no_proxy": "", "NO_PROXY": ""}
    scene.start(env=proxy)
    service = {"name": "hooks", "namespace": "invalid", "port": 8080}
    scene.composite({"webhook": {"service": service, "path": "/v1/sync"}})
    scene.thing()
    headers = eventually(lambda: hook.calls[0].headers, "a call")
    assert (headers["host"], headers["content-type"]) == ("hooks.invalid:8080", "application/json")


def test_a_gzipped_reply(scene, api):
    scene.start()
    body = gzip.compress(json.dumps(ONE_CHILD).encode())
    hook = scene.hook(lambda _: Reply(200, body, {"Content-Encoding": "gzip"}))
    scene.composite(hook, rule("ConfigMap"))
    scene.thing()
    eventually(lambda: api.get("ConfigMap", "a"), "the child")
    assert hook.calls[0].headers["accept-encoding"] == "gzip"


def test_an_http_1_0_reply_ends_with_its_connection(scene, api):
    class Plain(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = ONE_CHILD | {"status": {"seen": len(request["children"]["ConfigMap.v1"])}}
            text = json.dumps(reply).encode()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(text[:10])
            time.sleep(0.05)
            self.wfile.write(text[10:])

    scene.server.RequestHandlerClass = Plain
    scene.start()
    scene.composite({"webhook": {"url": scene.server.base}}, rule("ConfigMap"))
    parent = scene.thing()
    eventually(lambda: scene.status()["seen"] == 1, "two syncs")
    assert not api.events(parent, "SyncError")


def test_only_200_succeeds(scene, api):
    scene.start()
    hook = scene.hook(lambda request: Reply(request["parent"]["spec"]["code"], b""))
    scene.composite(hook.spec(etag={"enabled": True}))
    parents = {code: scene.thing(f"code-{code}", code=code) for code in (201, 204, 304, 412)}
    for code, parent in parents.items():
        eventually(lambda c=code, p=parent: f"answered {c}" in api.events(p, "SyncError"), f"{code} fails")


def test_retry_after_may_be_a_date(scene, api):
    def sync(_):
        arrivals.append(time.time())
        if len(arrivals) > 1:
            return {}
        return Reply(429, headers={"Retry-After": formatdate(int(arrivals[0]) + 3, usegmt=True)})

    arrivals = []
    # A zone that is not GMT shows up a date that is read as local time.
    scene.start(env={"TZ": "EAST-9"})
    scene.composite(scene.hook(sync))
    parent = scene.thing()
    eventually(scene.status, "the second call")
    assert arrivals[1] >= int(arrivals[0]) + 3 - 0.1
    assert not api.events(parent, "SyncError")


@pytest.fixture
def tagged(scene, api):
    """Starts a controller whose hook tags its first reply, and gives later ones from `then`."""

    def start(then, **etag):
        def sync(_):
            if "if-none-match" in hook.calls[-1].headers:
                return then()
            return Reply(200, ONE_CHILD, {"ETag": 'W/"1"'})

        scene.start()
        hook = scene.hook(sync)
        scene.composite(hook.spec(etag={"enabled": True, **etag}), rule("ConfigMap"))
        scene.thing()
        eventually(lambda: api.get("ConfigMap", "a"), "the child")
        return hook

    return start


def test_a_reply_without_a_tag_leaves_the_stored_one_for_a_412(scene, api, tagged):
    answers = [Reply(304)]
    hook = tagged(lambda: answers[-1])
    answers.append(Reply(200, {"children": [config("b")]}))
    scene.poke(hook)
    eventually(lambda: api.names("ConfigMap") == {"b"}, "the untagged reply is applied")
    answers.append(Reply(412))
    scene.poke(hook)
    eventually(lambda: api.names("ConfigMap") == {"a"}, "the tagged reply is replayed")


def test_replaying_does_not_keep_a_reply_from_expiring(scene, tagged):
    def fetched_again():
        scene.poke(hook)
        return sum("if-none-match" not in call.headers for call in hook.calls) > 1

    hook = tagged(lambda: Reply(304), cacheTimeoutSeconds=2)
    eventually(fetched_again, "a call without the tag")


def test_a_new_parent_of_the_same_name_gets_no_old_tag(scene, api, tagged):
    hook = tagged(lambda: Reply(304))
    api.delete("Thing", "one")
    uid = scene.thing()["metadata"]["uid"]
    calls = eventually(
        lambda: [c for c in hook.calls if c.body["parent"]["metadata"]["uid"] == uid], "a call"
    )
    assert "if-none-match" not in calls[0].headers


def test_each_revision_of_a_rollout_has_its_own_tag(scene, api):
    def sync(request):
        version = request["parent"]["spec"]["v"]
        call = next(each for each in reversed(hook.calls) if each.body is request)
        if call.headers.get("if-none-match") == version:
            return Reply(304)
        return Reply(200, {"children": [config(name, v=version) for name in "abc"]}, {"ETag": version})

    def versions():
        return "".join(each["data"]["v"] for each in api.list("ConfigMap"))

    scene.start()
    hook = scene.hook(sync)
    never = {"method": "RollingInPlace", "statusChecks": {"conditions": [{"type": "Never"}]}}
    scene.composite(hook.spec(etag={"enabled": True}), rule("ConfigMap", updateStrategy=never))
    scene.thing(v="1")
    eventually(lambda: versions() == "111", "the children")
    api.patch("Thing", "one", spec={"v": "2"})
    eventually(lambda: versions() == "211", "the first moves")
    scene.assert_quiet(hook)
    assert {c.body["parent"]["spec"]["v"]: c.headers.get("if-none-match") for c in hook.calls[-6:]} == {
        "1": "1",
        "2": "2",
    }
    assert versions() == "211"


def test_decoding_is_strict_for_v2_unless_the_mode_is_given(scene, api):
    scene.start()
    hook = scene.hook(lambda _: {"surprise": 1, "status": {"ok": True}})
    hooks = {
        "v1": hook.spec("v1"),
        "v2": hook.spec("v2"),
        "loose": hook.spec("v2", responseUnMarshallMode="loose"),
    }
    parents = {}
    for name, spec in hooks.items():
        target = rule("Thing", labelSelector={"matchLabels": {"for": name}})
        scene.composite(spec, parent=target, name=f"{scene.name}-{name}")
        parents[name] = scene.thing(name, labels={"for": name})
    eventually(lambda: scene.status("v1")["ok"] and scene.status("loose")["ok"], "the loose ones")
    eventually(lambda: "surprise" in api.events(parents["v2"], "SyncError"), "the strict one")
