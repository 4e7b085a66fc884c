"""Objects and fields that are someone else's stay as they are."""

from tests.rig.api import obj, rule
from tests.rig.samples import config, from_spec, owner_uids
from tests.rig.waiting import eventually

SHOP = {"app": "shop"}


def test_an_orphan_is_shown_for_free_and_adopted_only_once_it_is_returned(scene, api):
    theirs = api.create(config("by-hand", SHOP))
    scene.start()
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("ConfigMap", "InPlace"), generateSelector=False)
    parent = scene.thing(selector={"matchLabels": SHOP})
    eventually(lambda: scene.status()["seen"] == 1, "the hook sees it")
    mark = scene.cluster.audit_mark()
    scene.poke(hook, times=2)
    asked = [each for each in scene.cluster.requests_since(mark) if each["resource"] == "configmaps"]
    assert [each for each in asked if each["verb"] != "watch"] == []
    assert api.get("ConfigMap", "by-hand") == theirs
    scene.want(config("by-hand", SHOP))
    eventually(lambda: owner_uids(api.get("ConfigMap", "by-hand")) == [parent["metadata"]["uid"]], "adopted")


def test_a_parent_writes_nothing_into_a_namespace_that_another_has(scene, api):
    name = f"{scene.name}-dev"
    namespace = obj("Namespace", name, labels={"case": scene.name})
    scene.start()
    hook = scene.hook(from_spec)
    inside = rule("ConfigMap", outside={"namespaceSelector": {"matchLabels": {"case": scene.name}}})
    scene.composite(hook, rule("Namespace", outside={"clusterScoped": True}), inside)
    first = scene.thing(want=[obj("ConfigMap", "first", namespace=name), namespace])
    eventually(lambda: api.within(name).get("ConfigMap", "first"), "the first parent's child")
    second = scene.thing("two", want=[obj("ConfigMap", "second", namespace=name), namespace])
    eventually(lambda: api.events(second, "ChildConflict"), "the Namespace is taken")
    assert not api.within(name).get("ConfigMap", "second")
    assert not api.events(first, "SyncError")


def test_a_decorator_takes_back_only_its_own_status_also_after_a_restart(scene, api):
    theirs = {"volume": {"id": "vol-1"}, "conditions": [{"type": "Ready", "status": "True"}]}
    ours = {"volume": {"backup": "daily"}, "conditions": [{"type": "BackedUp", "status": "True"}], "last": 1}
    scene.thing()
    api.patch("Thing", "one", "status", status=theirs)
    hook = scene.hook(lambda _: {"status": ours})
    scene.decorator(hook)
    manager = scene.start()
    both = {
        "volume": {"id": "vol-1", "backup": "daily"},
        "conditions": theirs["conditions"] + ours["conditions"],
    }
    eventually(lambda: scene.status() == both | {"last": 1}, "both statuses")
    scene.assert_quiet(hook)
    manager.kill()
    hook.answer = lambda _: {"status": {}}
    scene.start()
    eventually(lambda: scene.status() == theirs, "only theirs")
