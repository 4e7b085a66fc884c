"""A hook that hangs, throttles or floods costs its own parents, and little memory."""

import gzip
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.rig.api import rule
from tests.rig.hooks import Reply
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually

MIB = 2**20


@contextmanager
def endless(code, piece, **headers):
    """The URL of a hook that repeats `piece` for as long as anyone reads."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            with suppress(OSError):
                self.send_response(code)
                for name, value in headers.items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                while True:
                    self.wfile.write(piece)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def assert_only_its_parents_suffer(scene, manager, webhook, words, controllers=4, parents=5):
    bad = [scene.thing(f"bad-{number}", labels={"hook": "bad"}) for number in range(parents)]
    for number in range(controllers):
        scene.decorator(
            {"webhook": webhook | {"timeout": "120s"}},
            targets=[rule("Thing", labelSelector={"matchLabels": {"hook": "bad"}})],
            name=f"{scene.name}-{number}",
            errorBackoff={"initialSeconds": 600},
        )
    assert_a_good_controller_works(scene)

    def failing():
        return sum(each["failing"] for each in manager.health("/controllers").json())

    eventually(lambda: failing() == controllers * parents, "every call fails", 120)
    eventually(lambda: words in scene.api.events(bad[0], "SyncError"), "an Event with the reason")
    print(f"peak: {manager.peak_mib():.0f} MiB")
    assert manager.peak_mib() < 500


def assert_a_good_controller_works(scene):
    good = rule("Thing", labelSelector={"matchLabels": {"hook": "good"}})
    scene.composite(scene.hook(from_spec), rule("ConfigMap"), parent=good, name=f"{scene.name}-good")
    scene.thing(labels={"hook": "good"}, want=[config("a")])
    eventually(lambda: scene.api.get("ConfigMap", "a"), "another controller's child", 60)


@pytest.mark.parametrize(
    ("code", "zipped", "words"),
    [(200, False, "--max-reply-size"), (200, True, "--max-reply-size"), (500, False, "answered 500")],
    ids=["plain", "gzip", "error"],
)
def test_twenty_endless_replies_at_once(scene, code, zipped, words):
    piece, headers = b"x" * MIB, {}
    if zipped:
        piece, headers = gzip.compress(piece * 64), {"Content_Encoding": "gzip"}
    with endless(code, piece, **headers) as url:
        assert_only_its_parents_suffer(scene, scene.start(), {"url": url}, words)


@pytest.mark.parametrize(
    ("opening", "closing", "count", "words"),
    [(b"[", b"]", 8 * MIB, "values"), (b"[", b"]", 100_000, "200 levels"), (b"[],", b"", 10 * MIB, "values")],
    ids=["huge-and-deep", "deep", "wide"],
)
def test_replies_within_the_size_limit_that_would_decode_to_far_more(scene, opening, closing, count, words):
    body = b'{"status":{"a":[%b0%b]}}' % (opening * count, closing * count)
    hook = scene.hook(lambda _: Reply(200, body))
    assert_only_its_parents_suffer(scene, scene.start(), {"url": hook.url}, words)


def test_ten_replies_too_large_to_store_are_refused_in_little_memory(scene):
    body = json.dumps({"status": {"items": [{"name": "n" * 8, "ok": True}] * 600_000}}).encode()
    hook = scene.hook(lambda _: Reply(200, body))
    manager = scene.start()
    assert_only_its_parents_suffer(scene, manager, {"url": hook.url}, "status is over 3 MiB", controllers=2)
    assert manager.peak_mib() < 300


def test_a_reply_with_too_many_children_or_too_large_a_child_deletes_nothing(scene, api):
    def sync(request):
        spec = request["parent"]["spec"]
        return {"children": [config(name, k="x" * spec["size"]) for name in spec["names"]]}

    scene.start("--max-children=2")
    scene.composite(scene.hook(sync), rule("ConfigMap"))
    parent = scene.thing(names="ab", size=1)
    eventually(lambda: api.names("ConfigMap") == {"a", "b"}, "the children")
    api.patch("Thing", "one", spec={"names": "cde"})
    eventually(lambda: "--max-children" in api.events(parent, "SyncError"), "three are refused")
    api.patch("Thing", "one", spec={"names": "c", "size": 3 * MIB})
    eventually(lambda: "(ConfigMap c) is over 3 MiB" in api.events(parent, "SyncError"), "it is refused")
    assert api.names("ConfigMap") == {"a", "b"}


def test_the_limits_are_exact(scene, api):
    def sync(request):
        spec = request["parent"]["spec"]
        nested = json.loads("[" * (spec["levels"] - 2) + "]" * (spec["levels"] - 2))
        body = json.dumps({"status": {"nested": nested}}).encode().ljust(spec["size"])
        return Reply(200, gzip.compress(body), {"Content-Encoding": "gzip"})

    scene.start("--max-reply-size=2Mi")
    scene.composite(scene.hook(sync), errorBackoff={"initialSeconds": 600})
    scene.thing(levels=200, size=2 * MIB)
    deep, large = scene.thing("deep", levels=201, size=0), scene.thing("large", levels=3, size=2 * MIB + 1)
    eventually(lambda: scene.status()["nested"], "a reply at both limits is applied")
    eventually(lambda: "200 levels" in api.events(deep, "SyncError"), "one more level is refused")
    eventually(lambda: "2 MiB" in api.events(large, "SyncError"), "one more byte is refused")


def test_a_hook_that_hangs_with_many_calls_leaves_room_for_others(scene):
    released = threading.Event()
    hook = scene.hook(lambda _: released.wait(120) and {})
    scene.start()
    for number in range(110):
        scene.thing(f"bad-{number}")
    scene.decorator(hook.spec(timeout="120s"), workers=110)
    try:
        eventually(lambda: len(hook.calls) == 110, "more open calls than a default pool holds")
        assert_a_good_controller_works(scene)
    finally:
        released.set()


def test_throttled_parents_hold_no_worker(scene, api):
    def sync(request):
        throttled = request["parent"]["metadata"]["name"] != "one"
        return Reply(429, headers={"Retry-After": "600"}) if throttled else from_spec(request)

    scene.start()
    hook = scene.hook(sync)
    scene.composite(hook, rule("ConfigMap"), workers=1)
    for number in range(10):
        scene.thing(f"bad-{number}")
    eventually(lambda: len(hook.calls) >= 10, "one worker gets to every parent")
    scene.thing(want=[config("a")])
    eventually(lambda: api.get("ConfigMap", "a"), "the other parent's child")
    assert sum(call.body["parent"]["metadata"]["name"] != "one" for call in hook.calls) == 10
