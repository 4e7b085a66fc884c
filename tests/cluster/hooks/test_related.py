"""Related objects, as a customize hook asks for them."""

from tests.rig.api import obj, rule
from tests.rig.samples import config
from tests.rig.waiting import eventually


def test_related_objects_are_sent_and_watched(scene, api):
    def sync(request):
        source = request["related"]["Secret.v1"].get("source", {})
        return {"children": [config("copy", **source.get("data", {}))]}

    scene.start()
    customize = scene.hook(
        lambda _: {"relatedResources": [rule("Secret", names=["source"], namespace=scene.name)]}
    )
    scene.composite(scene.hook(sync), rule("ConfigMap", "InPlace"), hooks={"customize": customize})
    scene.thing()
    eventually(lambda: api.get("ConfigMap", "copy"), "a sync without the related object")
    api.create(obj("Secret", "source", data={"k": "dg=="}))
    eventually(lambda: api.get("ConfigMap", "copy")["data"] == {"k": "dg=="}, "a sync when it appears")
    assert set(customize.last) == {"controller", "parent"}


def test_v2_reads_related_objects_from_selected_namespaces(scene, api):
    scene.namespace(f"{scene.name}-far", share=scene.name).create(config("shared", {"pick": "yes"}))
    api.create(config("near", {"pick": "yes"}))
    wanted = rule(
        "ConfigMap",
        labelSelector={"matchLabels": {"pick": "yes"}},
        namespaceSelector={"matchLabels": {"share": scene.name}},
    )
    scene.start()
    sync, customize = scene.hook(lambda _: {}), scene.hook(lambda _: {"relatedResources": [wanted]})
    scene.composite(sync.spec("v2"), hooks={"customize": customize.spec("v2")})
    scene.thing()
    eventually(lambda: set(sync.last["related"]["ConfigMap.v1"]) == {f"{scene.name}-far/shared"}, "related")


def test_no_hook_sees_an_unselected_parent(scene, api):
    api.create(config("shared", v="1"))
    scene.thing("picked", annotations={"pick": "yes"})
    scene.thing("private")
    scene.start()
    sync = scene.hook(lambda _: {})
    customize = scene.hook(
        lambda _: {"relatedResources": [rule("ConfigMap", names=["shared"], namespace=scene.name)]}
    )
    target = rule("Thing", annotationSelector={"matchAnnotations": {"pick": "yes"}})
    scene.decorator(sync, targets=[target], hooks={"customize": customize})
    eventually(lambda: sync.calls, "a sync")
    api.patch("ConfigMap", "shared", data={"v": "2"})
    eventually(
        lambda: sync.last["related"]["ConfigMap.v1"]["shared"]["data"] == {"v": "2"}, "a sync for the change"
    )
    assert {call.body["parent"]["metadata"]["name"] for call in customize.calls} == {"picked"}
