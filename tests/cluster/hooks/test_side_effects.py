"""A hook that creates something outside the cluster keeps its ID, and can tell a preview from a sync."""

import threading

import pytest
import yaml

from tests.rig.api import obj, rule
from tests.rig.hooks import Reply
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually, steadily

ID = "example.com/id"
DRY_RUN = "metacontroller-dry-run"


def parent_in(request):
    return request.get("parent") or request["object"]


class Minting:
    """A hook that makes an ID for a parent whose status has none. That call ends once `gate` is set."""

    def __init__(self, scene):
        self.gate, self.minted = threading.Event(), []
        self.hook = scene.hook(self._answer)
        self.spec = self.hook.spec(timeout="120s")

    def _answer(self, request):
        parent = parent_in(request)
        name = parent["metadata"]["name"]
        known = parent.get("status", {}).get("id")
        if not known:
            self.minted.append(name)
            known = f"{name}-{self.minted.count(name)}"
            self.gate.wait(120)
        return from_spec(request) | {"status": {"id": known}, "annotations": {ID: known}}


def ids_of(parent):
    return parent.get("status", {}).get("id"), parent["metadata"].get("annotations", {}).get(ID)


def is_status_write(method, path):
    return method != "GET" and "/things/" in path and "/status" in path


@pytest.mark.parametrize("kind", ["composite", "decorator"])
def test_the_id_outlasts_a_deletion_a_failed_write_and_a_malformed_reply(scene, api, relay, kind):
    minting = Minting(scene)
    finalize = scene.hook(lambda _: {"finalized": True})
    scene.start(kubeconfig=relay.kubeconfig)
    getattr(scene, kind)(minting.spec, rule("ConfigMap"), hooks={"finalize": finalize})

    scene.thing("deleted", want=[config("a")])
    eventually(lambda: minting.minted, "the call")
    api.delete("Thing", "deleted")
    minting.gate.set()
    eventually(lambda: not api.get("Thing", "deleted"), "the parent goes")
    assert ids_of(parent_in(finalize.calls[0].body)) == ("deleted-1", "deleted-1")

    refused = []
    relay.refuse = lambda *request: is_status_write(*request) and (refused.append(request) or 500)
    scene.thing("refused")
    eventually(lambda: len(refused) >= 3, "the write is tried again")
    relay.refuse = lambda *_: None
    eventually(lambda: ids_of(api.get("Thing", "refused")) == ("refused-1", "refused-1"), "the ID")

    malformed = scene.thing("malformed", want=[config("b"), {"kind": "ConfigMap"}])
    eventually(lambda: "has no apiVersion" in api.events(malformed, "SyncError"), "the failure")
    eventually(lambda: ids_of(api.get("Thing", "malformed")) == ("malformed-1", "malformed-1"), "the ID")
    assert "observedGeneration" not in scene.status("malformed")
    assert not api.get("ConfigMap", "b")
    assert minting.minted == ["deleted", "refused", "malformed"]


def test_an_outdated_reply_is_stored_but_deletes_nothing_and_does_not_look_current(scene, api):
    gate = threading.Event()

    def sync(request):
        step = request["parent"]["spec"]["step"]
        if step == 2:
            gate.wait(120)
            return {"children": [], "status": {"id": "b-1"}, "annotations": {ID: "b-1"}}
        return {"children": [config("a")], "status": request["parent"].get("status", {})}

    def synced(status):
        return status["observedGeneration"], status["conditions"][0]["observedGeneration"]

    hook = scene.hook(sync)
    scene.start()
    scene.composite(hook.spec(timeout="120s"), rule("ConfigMap"), parent=rule("Thing", syncedCondition=True))
    scene.thing(step=1)
    eventually(lambda: synced(scene.status()) == (1, 1), "the first sync")
    uid = api.uid("ConfigMap", "a")
    api.patch("Thing", "one", spec={"step": 2})
    eventually(lambda: hook.last["parent"]["spec"]["step"] == 2, "the slow call")
    api.patch("Thing", "one", spec={"step": 3})
    gate.set()
    eventually(lambda: synced(scene.status()) == (3, 3), "the edit is synced")
    shown = next(call.body["parent"] for call in hook.calls if call.body["parent"]["spec"]["step"] == 3)
    assert (ids_of(shown), synced(shown["status"])) == (("b-1", "b-1"), (1, 1))
    assert api.uid("ConfigMap", "a") == uid


def test_a_failed_call_for_one_revision_neither_cancels_nor_discards_the_other(scene, api):
    gate, failed = threading.Event(), threading.Event()

    def sync(request):
        version = request["parent"]["spec"]["v"]
        if "rolling" not in request["parent"]["metadata"].get("labels", {}):
            return {"children": [config("a", v=version), config("b", v=version)]}
        if version == "1":
            failed.set()
            return Reply(500, b"the old version is broken")
        gate.wait(120)
        return {"children": [], "status": {"id": "b-1"}}

    scene.start()
    scene.composite(scene.hook(sync).spec(timeout="120s"), rule("ConfigMap", "RollingInPlace"))
    parent = scene.thing(v="1")
    eventually(lambda: api.names("ConfigMap") >= {"a", "b"} and scene.status(), "the first sync")
    api.patch("Thing", "one", metadata={"labels": {"rolling": "yes"}}, spec={"v": "2"})
    assert failed.wait(60)
    gate.set()
    eventually(lambda: "is broken" in api.events(parent, "SyncError"), "the failure")
    eventually(lambda: scene.status().get("id") == "b-1", "the ID")
    assert scene.status()["observedGeneration"] == 1
    assert [api.get("ConfigMap", name)["data"] for name in "ab"] == [{"v": "1"}] * 2


def test_an_edit_of_the_controller_and_sigterm_wait_for_the_call_and_store_its_reply(
    scene, api, relay, patched
):
    minting = Minting(scene)
    program = patched("runner.GRACE_SECONDS = 0.5", "runner._LAST_WRITE_SECONDS = 60")
    manager = scene.start(program=program, kubeconfig=relay.kubeconfig)
    scene.composite(minting.spec, rule("ConfigMap"))
    scene.thing()
    eventually(lambda: minting.minted, "the call")
    api.patch("CompositeController", scene.name, spec={"resyncPeriodSeconds": 600})
    steadily(lambda: len(minting.hook.calls) == 1, "no second call begins")
    minting.gate.set()
    eventually(lambda: minting.hook.last["controller"]["metadata"]["generation"] == 2, "the new spec runs")

    # The child's write outlasts the grace period, so the sync is cancelled before it reaches the status.
    relay.refuse = lambda method, path: (
        method == "POST" and "configmaps" in path and relay.closed.wait(120) and 503
    )
    minting.gate.clear()
    scene.thing("two", want=[config("a")])
    eventually(lambda: "two" in minting.minted, "the call")
    manager.process.terminate()
    steadily(lambda: manager.process.poll() is None, "the daemon waits for the call")
    minting.gate.set()
    assert manager.process.wait(60) == 0
    assert (minting.minted, scene.status("two")) == (["one", "two"], {"id": "two-1"})


@pytest.mark.parametrize("function", ["_sync", "_apply", "execute"])
def test_a_sync_that_is_cancelled_while_it_waits_for_its_batch_stores_its_reply(scene, patched, function):
    minting = Minting(scene)
    minting.gate.set()
    program = patched(
        "import asyncio, sys",
        "from metacontroller.runtime import pacing",
        "runner.GRACE_SECONDS = 0.5",
        "runner._LAST_WRITE_SECONDS = 60",
        f"stuck_in = {{{function!r}}}",
        "async def next_step():",
        "    if (caller := sys._getframe(1).f_code.co_name) in stuck_in:",
        "        stuck_in.remove(caller)",
        "        await asyncio.Event().wait()",
        "pacing.next_step = next_step",
    )
    manager = scene.start(program=program)
    scene.composite(minting.spec, rule("ConfigMap"))
    scene.thing(want=[config("a")])
    eventually(lambda: minting.minted, "the call")
    manager.process.terminate()
    assert manager.process.wait(60) == 0
    assert (minting.minted, ids_of(scene.api.get("Thing", "one"))) == (["one"], ("one-1", "one-1"))
    assert scene.api.get("ConfigMap", "a") is None


def test_commands_mark_their_calls_and_heed_side_effects(scene, api):
    api.create(obj("Secret", "token", stringData={"token": "sesame"}))
    reference = {"secretRef": {"name": "token", "namespace": scene.name, "key": "token"}}
    sync, customize = scene.hook(from_spec), scene.hook(lambda _: {"relatedResources": []})
    hooks = {"finalize": scene.hook(lambda _: {"finalized": True}), "customize": customize}
    scene.composite(sync.spec(authorization=reference), hooks=hooks)
    scene.thing()
    manager = scene.start()
    eventually(scene.status, "the first sync")
    manager.kill()
    assert not any(DRY_RUN in call.headers for call in sync.calls + customize.calls)

    def run(*args):
        """The command's result, and the headers of its calls of the sync hook."""
        sync.calls.clear()
        customize.calls.clear()
        done = scene.run(*args, stdin=yaml.safe_dump(obj("Thing", "new", namespace=scene.name, spec={})))
        assert all(call.headers[DRY_RUN] == "true" for call in sync.calls + customize.calls)
        return done, [call.headers for call in sync.calls]

    def assert_refused(*args):
        done, calls = run(*args)
        assert (done.returncode, calls) == (2, [])
        assert "sideEffects" in done.stdout
        assert "--call-hooks" in done.stdout

    _, (headers,) = run("plan", "--hook-base", scene.server.base)
    assert "authorization" not in headers
    assert_refused("plan", "-f", "-")
    run("explain", "thing/one", "-n", scene.name, "--request")
    assert customize.calls

    api.patch("CompositeController", scene.name, spec={"sideEffects": "NoneOnDryRun"})
    done, (headers,) = run("plan", "-f", "-", "--hook-url", sync.url, "--hook-credentials")
    assert (done.returncode, headers["authorization"]) == (1, "Bearer sesame")

    api.patch("CompositeController", scene.name, spec={"sideEffects": "Some"})
    assert_refused("plan")
    assert len(run("plan", "--call-hooks")[1]) == 1
