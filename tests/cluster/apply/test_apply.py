"""What is written to a child, under both apply strategies."""

import json

from tests.rig.api import obj, rule
from tests.rig.samples import (
    LAST_APPLIED,
    config,
    from_spec,
    pod_spec,
    service,
    workload,
)
from tests.rig.waiting import eventually


def test_the_last_applied_annotation_is_byte_for_byte_the_originals(scene, api):
    scene.start()
    scene.decorator(scene.hook(from_spec), rule("Widget", "Recreate"))
    scene.thing(want=[obj("Widget", "w", spec={"z": "<é&>\u2028\n", "a": [0.5, 1e21, 2**53 + 1, True]})])
    stored = eventually(lambda: api.get("Widget", "w")["metadata"]["annotations"][LAST_APPLIED], "the child")
    assert stored == (
        '{"apiVersion":"lab.test/v1","kind":"Widget","metadata":{"annotations":'
        f'{{"metacontroller.k8s.io/decorator-controller":"{scene.name}"}},"name":"w","namespace":"{scene.name}"}},'
        '"spec":{"a":[0.5,1e+21,9007199254740993,true],"z":"\\u003cé\\u0026\\u003e\\u2028\\n"}}'
    )


def test_server_side_apply(scene, api):
    scene.start("--apply-strategy=server-side-apply", "--apply-strategy-ssa-field-manager=mine")
    scene.composite(scene.hook(from_spec), rule("ConfigMap", "InPlace"))
    scene.thing(want=[config("a", x="1", y="2")])
    eventually(lambda: scene.status()["seen"] == 1, "the child")
    scene.want(config("a", x="3"))
    eventually(lambda: api.get("ConfigMap", "a")["data"] == {"x": "3"}, "a dropped key is removed")
    metadata = api.get("ConfigMap", "a")["metadata"]
    assert [(each["manager"], each["operation"]) for each in metadata["managedFields"]] == [("mine", "Apply")]
    assert LAST_APPLIED not in metadata.get("annotations", {})


def test_one_port_number_with_two_protocols(scene, api):
    def names():
        return [port["name"] for port in api.get("Service", "dns")["spec"]["ports"]]

    tcp, udp = {"name": "t", "port": 53, "protocol": "TCP"}, {"name": "u", "port": 53, "protocol": "UDP"}
    scene.start()
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("Service", "InPlace"))
    scene.thing(want=[service("dns", tcp)])
    eventually(names, "the Service")
    scene.want(service("dns", tcp, udp))
    eventually(lambda: names() == ["t", "u"], "both ports")
    scene.assert_quiet(hook)


def test_a_new_variable_lands_where_the_hook_put_it(scene, api):
    def deployment(*names):
        return workload(
            "Deployment", "d", {"app": "d"}, pod=pod_spec(env=[{"name": n, "value": n} for n in names])
        )

    def order():
        container = api.get("Deployment", "d")["spec"]["template"]["spec"]["containers"][0]
        return [variable["name"] for variable in container["env"]]

    scene.start()
    scene.composite(scene.hook(from_spec), rule("Deployment", "InPlace"))
    scene.thing(want=[deployment("B")])
    eventually(order, "the Deployment")
    scene.want(deployment("A", "B"))
    eventually(lambda: order() == ["A", "B"], "A before B")


def test_a_child_may_be_as_large_as_the_server_allows(scene, api):
    scene.start()
    hook = scene.hook(
        lambda r: {"children": [config("big", big="x" * 900_000, **r["parent"]["spec"]["extra"])]}
    )
    scene.composite(hook, rule("ConfigMap", "InPlace"))
    scene.thing(extra={"small": "1"})
    eventually(lambda: "small" in api.get("ConfigMap", "big")["data"], "the large child")
    api.patch("Thing", "one", spec={"extra": {"small": None}})
    eventually(lambda: set(api.get("ConfigMap", "big")["data"]) == {"big"}, "a dropped key is removed")
    scene.assert_quiet(hook)


def test_secret_values_stay_in_the_secrets_data(scene, api):
    def sync(request):
        return {
            "children": [
                obj("Secret", "s", stringData=dict.fromkeys(request["parent"]["spec"]["keys"], "canary"))
            ]
        }

    manager = scene.start("--zap-log-level=6")
    scene.composite(scene.hook(sync), rule("Secret", "InPlace"))
    scene.thing(keys=["a", "b"])
    eventually(lambda: api.get("Secret", "s"), "the Secret")
    api.patch("Thing", "one", spec={"keys": ["a"]})
    eventually(lambda: set(api.get("Secret", "s")["data"]) == {"a"}, "a dropped key is removed")
    elsewhere = json.dumps([api.get("Secret", "s")["metadata"], api.list("Event")]) + manager.log.read_text()
    assert "canary" not in elsewhere and "Y2FuYXJ5" not in elsewhere
