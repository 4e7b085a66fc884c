"""Watches that go silent, lose their place, crash or carry outsized objects."""

import time

from metacontroller.kube import informer
from tests.rig.api import obj, rule
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually


def converged(scene):
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("ConfigMap"))
    scene.thing(want=[config("a"), config("b")])
    eventually(lambda: scene.status()["seen"] == 2, "the children")
    return hook


def test_a_silent_watch_is_replaced(scene, api, relay, patched):
    assert max(informer.WATCH_SECONDS) + informer.OVERDUE_SECONDS < 120
    program = patched("informer.WATCH_SECONDS, informer.OVERDUE_SECONDS = (2, 2), 1")
    scene.start(program=program, kubeconfig=relay.kubeconfig)
    converged(scene)
    relay.silent_before = time.monotonic() + 1
    api.delete("ConfigMap", "b")
    eventually(lambda: api.get("ConfigMap", "b"), "the deletion is noticed")


def test_a_deletion_missed_before_a_410_is_noticed(scene, api, relay):
    def until_listed(path):
        if "/configmaps?limit=" in path:
            listed.append(path)
        return "/configmaps?" in path and not listed

    scene.start(kubeconfig=relay.kubeconfig)
    hook = converged(scene)
    kept, calls, listed = api.uid("ConfigMap", "a"), len(hook.calls), []
    relay.expire, relay.cut_before = until_listed, time.monotonic()
    api.delete("ConfigMap", "b")
    eventually(lambda: api.get("ConfigMap", "b"), "the child is made again")
    assert listed
    assert api.uid("ConfigMap", "a") == kept
    assert all("a" in call.body["children"]["ConfigMap.v1"] for call in hook.calls[calls:])


def test_a_watch_that_crashes_starts_again(scene, api, patched):
    program = patched(
        "take = informer.Informer._handle_event",
        "informer.Informer._handle_event = lambda *args: 1 / 0 if b'DELETED' in args[-1] else take(*args)",
    )
    manager = scene.start(program=program)
    converged(scene)
    api.delete("ConfigMap", "b")
    eventually(lambda: api.get("ConfigMap", "b"), "the event that it crashed on is not lost")
    assert "ZeroDivisionError" in manager.log.read_text()


def test_a_line_of_six_megabytes(scene, api):
    scene.start()
    hook = converged(scene)
    # The server spells each of these in six bytes.
    text = "<" * 1_000_000
    api.patch("ConfigMap", "a", data={"text": text})
    try:
        eventually(
            lambda: hook.last["children"]["ConfigMap.v1"]["a"]["data"]["text"] == text, "the hook sees it"
        )
    finally:
        scene.want()
        api.delete("ConfigMap", "a")
    assert "watch failed" not in scene.managers[0].log.read_text()


def test_objects_nested_as_deeply_as_the_server_allows(scene, api):
    def create_deep(kind, name):
        head = f'{{"apiVersion":"lab.test/v1","kind":"{kind}","metadata":{{"name":"{name}"}}'
        body = f'{head},"spec":{{"deep":{"[" * 9990}{"]" * 9990}}}}}'
        made.append((kind, name))
        headers = {"Content-Type": "application/json"}
        assert api.http.post(api.url(kind), data=body, headers=headers, timeout=60).status_code == 201

    made = []
    try:
        create_deep("Widget", "listed")
        manager = scene.start()
        scene.composite(scene.hook(from_spec), rule("Widget"))
        scene.thing(want=[obj("Widget", "a")])
        first = eventually(lambda: api.uid("Widget", "a"), "the child, after a list with a deep object")
        create_deep("Widget", "watched")
        create_deep("Thing", "deep")
        api.delete("Widget", "a")
        eventually(lambda: api.uid("Widget", "a") not in (None, first), "the children's watch goes on")
        scene.want(obj("Widget", "b"))
        eventually(lambda: api.get("Widget", "b"), "the parents' watch goes on")
        assert "crashed" not in manager.log.read_text()
    finally:
        for kind, name in made:
            api.http.delete(api.url(kind, name), timeout=60)
