"""Children outside their parent's namespace."""

from tests.rig.api import obj, rule
from tests.rig.samples import from_spec
from tests.rig.waiting import eventually, steadily


def test_children_in_other_namespaces_and_at_cluster_scope(scene, api):
    far = scene.namespace(f"{scene.name}-far", open=scene.name)
    scene.start()
    scene.composite(
        scene.hook(from_spec),
        rule("ConfigMap", "InPlace", outside={"namespaceSelector": {"matchLabels": {"open": scene.name}}}),
        rule("ClusterRole", outside={"clusterScoped": True}),
    )
    scene.thing(
        want=[obj("ConfigMap", "a", namespace=far.namespace, data={"v": "1"}), obj("ClusterRole", scene.name)]
    )
    eventually(lambda: scene.status()["seen"] == 2, "the hook sees both")
    first = far.uid("ConfigMap", "a")
    far.patch("ConfigMap", "a", data={"v": "drift"})
    eventually(lambda: far.get("ConfigMap", "a")["data"] == {"v": "1"}, "drift is repaired")
    steadily(lambda: far.uid("ConfigMap", "a") == first, "the garbage collector leaves it")
    api.delete("Thing", "one")
    eventually(lambda: not api.get("Thing", "one"), "the parent goes")
    assert not far.names("ConfigMap") and not api.get("ClusterRole", scene.name)
