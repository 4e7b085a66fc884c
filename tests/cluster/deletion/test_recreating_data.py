"""The method Recreate destroys no data, and has no password minted again."""

import uuid

import pytest

from tests.rig.api import obj, rule
from tests.rig.samples import claim, from_spec
from tests.rig.waiting import eventually


@pytest.mark.parametrize("method", ["Recreate", "RollingRecreate"])
def test_a_claim_is_updated_in_place_and_an_immutable_change_fails(scene, api, method):
    scene.start()
    scene.composite(scene.hook(from_spec), rule("PersistentVolumeClaim", method))
    parent = scene.thing(want=[claim("data", {"version": "1"})])
    uid = eventually(lambda: api.uid("PersistentVolumeClaim", "data"), "the claim")
    scene.want(claim("data", {"version": "2"}))
    eventually(lambda: api.list("PersistentVolumeClaim", labelSelector="version=2"), "the new label")
    scene.want(claim("data", {"version": "2"}, accessModes=["ReadWriteMany"]))
    eventually(lambda: "immutable" in api.events(parent, "SyncError"), "the refusal")
    metadata = api.get("PersistentVolumeClaim", "data")["metadata"]
    assert (metadata["uid"], metadata.get("deletionTimestamp")) == (uid, None)


def minting(request):
    seen = request["children"]["Secret.v1"].get("password")
    data = seen["data"] if seen else {"password": uuid.uuid4().hex}
    return {"children": [obj("Secret", "password", data=data, type=request["parent"]["spec"]["type"])]}


@pytest.mark.parametrize(
    "strategy",
    [{"method": "Recreate"}, {"method": "InPlace", "onImmutableChange": "Recreate"}],
    ids=["method", "immutable"],
)
def test_a_replaced_secret_keeps_its_password_even_if_it_lingers(scene, api, strategy):
    def stored(type_):
        found = api.get("Secret", "password")
        return found["type"] == type_ and found["data"]

    scene.start()
    scene.composite(scene.hook(minting), rule("Secret", updateStrategy=strategy))
    scene.thing(type="example.com/first")
    data = eventually(lambda: stored("example.com/first"), "the Secret")
    api.patch("Thing", "one", spec={"type": "example.com/second"})
    assert eventually(lambda: stored("example.com/second"), "its replacement") == data

    api.patch("Secret", "password", metadata={"finalizers": ["example.com/in-use"]})
    api.patch("Thing", "one", spec={"type": "example.com/third"})
    eventually(lambda: api.get("Secret", "password")["metadata"]["deletionTimestamp"], "the deletion")
    api.patch("Secret", "password", metadata={"finalizers": None})
    assert eventually(lambda: stored("example.com/third"), "its replacement") == data
