"""What hooks are sent, and under which keys."""

import json

import pytest

from metacontroller.model.objects import CONFIG_MAPS, NAMESPACES, PODS
from metacontroller.protocol import requests
from tests.builders import SITES, STATEFUL_SETS, VOLUMES, cached_object

WORDS = requests.Vocabulary("object", "attachments")
PARENT = cached_object(SITES, "web")


def test_every_field_and_every_declared_group_is_present_even_when_empty():
    text = requests.sync_request(WORDS, "v1", b'{"a":1}', PARENT, {PODS: [], STATEFUL_SETS: []}, {}, False)
    assert json.loads(text) == {
        "controller": {"a": 1},
        "object": PARENT.decode(),
        "attachments": {"Pod.v1": {}, "StatefulSet.apps/v1": {}},
        "related": {},
        "finalizing": False,
    }
    assert json.loads(requests.customize_request(b"{}", PARENT)) == {
        "controller": {},
        "parent": PARENT.decode(),
    }


@pytest.mark.parametrize(
    ("parent", "version", "maps", "volumes"),
    [
        (cached_object(NAMESPACES), "v1", ["open/b", "shop/a"], ["c"]),
        (cached_object(NAMESPACES), "v2", ["open/b", "shop/a"], ["c"]),
        (PARENT, "v1", ["a"], []),
        (PARENT, "v2", ["open/b", "shop/a"], ["c"]),
    ],
)
def test_related_objects_are_filtered_and_keyed_by_version(parent, version, maps, volumes):
    found = {
        CONFIG_MAPS: [cached_object(), cached_object(name="b", meta={"namespace": "open"})],
        VOLUMES: [cached_object(VOLUMES, "c")],
    }
    related = {resource: requests.visible(version, parent, each) for resource, each in found.items()}
    sent = json.loads(requests.sync_request(WORDS, version, b"{}", parent, {}, related, False))["related"]
    assert (list(sent["ConfigMap.v1"]), list(sent["PersistentVolume.v1"])) == (maps, volumes)


def test_in_v1_a_child_in_another_namespace_is_keyed_with_it():
    children = {CONFIG_MAPS: [cached_object(), cached_object(meta={"namespace": "open"})]}
    sent = json.loads(requests.sync_request(WORDS, "v1", b"{}", PARENT, children, {}, False))
    assert set(sent["attachments"]["ConfigMap.v1"]) == {"a", "open/a"}
