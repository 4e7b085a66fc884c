"""Names that mean something in a URL or a selector round-trip."""

from tests.rig.api import obj, rule
from tests.rig.waiting import eventually

ODD = "a:b?c d#e&f=g,h+é\\"


def test_odd_names_of_parents_and_children(scene, api, relay):
    def sync(request):
        step = request["object"]["metadata"]["labels"]["step"]
        children = [obj("Role", f"child {ODD}", labels={"step": step})] if step != "3" else []
        events = [{"type": "Normal", "reason": "Stepped", "message": step}]
        return {"attachments": children, "annotations": {"seen": step}, "events": events}

    # With every answer lost, each object is also read back by its name.
    relay.lose_reply = lambda method, path: method != "GET" and "/roles" in path
    scene.start(kubeconfig=relay.kubeconfig)
    targets = [rule("Role", labelSelector={"matchLabels": {"case": scene.name}})]
    scene.decorator(scene.hook(sync), rule("Role", "InPlace"), targets=targets)
    parent = api.create(obj("Role", ODD, labels={"case": scene.name, "step": "1"}))
    eventually(lambda: api.names("Role") == {ODD, f"child {ODD}"}, "created")
    api.patch("Role", ODD, metadata={"labels": {"step": "2"}})
    eventually(lambda: api.get("Role", f"child {ODD}")["metadata"]["labels"]["step"] == "2", "updated")
    api.patch("Role", ODD, metadata={"labels": {"step": "3"}})
    eventually(lambda: api.names("Role") == {ODD}, "deleted")
    assert api.get("Role", ODD)["metadata"]["annotations"]["seen"] == "3"
    eventually(lambda: "3" in api.events(parent, "Stepped"), "an Event on the parent")
