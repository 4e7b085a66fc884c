"""Some parents call other hooks, and whatever those do leaves the other parents alone."""

import threading

from tests.rig.api import obj, rule
from tests.rig.hooks import Reply
from tests.rig.samples import config
from tests.rig.waiting import eventually

FIRST = {"ring": "first"}


def stamping(version):
    """A sync hook whose child tells which version made it, and from which related objects."""

    def answer(request):
        related = ",".join(request["related"].get("ConfigMap.v1", ()))
        child = config(request["parent"]["metadata"]["name"], by=version, related=related)
        return Reply(body={"children": [child]}, headers={"ETag": version})

    return answer


def canary_of(**hooks):
    return {"parentSelector": {"matchLabels": FIRST}, "hooks": hooks}


def canary_status(scene):
    return scene.api.get("CompositeController", scene.name)["status"]["canary"]


def test_a_move_is_a_sync_with_fresh_answers_and_no_finalize(scene, api):
    def asking_for(name):
        return scene.hook(lambda _: {"relatedResources": [rule("ConfigMap", names=[name])]})

    def move(ring, hook, data):
        before = len(hook.calls)
        api.patch("Thing", "one", metadata={"labels": {"ring": ring}})
        eventually(lambda: api.get("ConfigMap", "one")["data"] == data, f"the child of ring {ring}")
        assert "if-none-match" not in hook.calls[before].headers

    daemon = scene.start()
    old = scene.hook(stamping("old"))
    new = scene.hook(stamping("new"))
    finalize = scene.hook(lambda _: {"finalized": True})
    etag = {"enabled": True}
    scene.composite(
        old.spec(etag=etag),
        rule("ConfigMap", "InPlace"),
        hooks={"finalize": finalize, "customize": asking_for("for-old")},
        canary=canary_of(sync=new.spec(etag=etag), customize=asking_for("for-new").spec()),
    )
    for name in ("for-old", "for-new"):
        api.create(config(name))
    parent = scene.thing()
    eventually(lambda: old.calls[-1].headers["if-none-match"], "the usual hook has an ETag")

    move("first", new, {"by": "new", "related": "for-new"})
    eventually(lambda: canary_status(scene) == {"parents": 1, "failing": 0}, "it is counted")
    assert (
        f'canary_parents{{controller_name="{scene.name}",controller_type="CompositeController"}} 1.0'
        in daemon.metrics()
    )
    move("last", old, {"by": "old", "related": "for-old"})
    assert not finalize.calls
    eventually(lambda: "the hook changed it (data.by, data.related)" in api.events(parent, "Updated"), "why")

    move("first", new, {"by": "new", "related": "for-new"})
    api.delete("Thing", "one")
    eventually(lambda: finalize.calls and not api.get("Thing", "one"), "the usual finalize hook lets it go")


def test_a_broken_canary_troubles_only_its_own_parents(scene, api):
    released = threading.Event()
    hanging = scene.hook(lambda _: released.wait(60) and {})
    token = {"secretRef": {"namespace": scene.name, "name": "token", "key": "token"}}
    scene.start()
    controller = scene.composite(
        scene.hook(stamping("old")),
        rule("ConfigMap"),
        workers=4,
        canary=canary_of(sync=hanging.spec(timeout="60s", authorization=token)),
    )
    try:
        for number in range(6):
            scene.thing(f"early-{number}", labels=FIRST)
        eventually(lambda: canary_status(scene) == {"parents": 6, "failing": 6}, "the token is missing")
        assert "the canary sync hook" in api.get("CompositeController", scene.name)["status"]["lastError"]
        assert scene.condition(controller)["status"] == "True"

        api.create(obj("Secret", "token", stringData={"token": "sesame"}))
        eventually(lambda: len(hanging.calls) >= 2, "the canary hangs")
        assert hanging.calls[0].headers["authorization"] == "Bearer sesame"
        hung = {call.body["parent"]["metadata"]["name"] for call in hanging.calls}
        rescued = min(api.names("Thing") - hung)
        api.patch("Thing", rescued, metadata={"labels": None})
        scene.thing("usual")
        eventually(lambda: api.names("ConfigMap") == {"usual", rescued}, "the others are synced")
        assert len(hanging.calls) == 2
    finally:
        released.set()
    eventually(lambda: canary_status(scene) == {"parents": 5, "failing": 0}, "each has had its turn")
