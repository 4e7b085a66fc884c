"""Older servers declare most built-in lists by their patch merge key alone."""

import json

import pytest

from metacontroller.model.objects import PODS
from metacontroller.plan.fields.paths import MergeKey
from metacontroller.plan.fields.schema import Document


@pytest.mark.parametrize(("list_type", "key"), [("", MergeKey(("name",))), ("atomic", None)])
def test_a_patch_merge_key_counts_where_no_list_type_is_declared(list_type, key):
    volumes = {"x-kubernetes-patch-merge-key": "name", "x-kubernetes-list-type": list_type}
    pod = {
        "x-kubernetes-group-version-kind": [{"group": "", "version": "v1", "kind": "Pod"}],
        "properties": {"volumes": volumes},
    }
    document = Document(json.dumps({"components": {"schemas": {"Pod": pod}}}).encode())
    assert document.schema_of(PODS).field("volumes").declared_key(("volumes",)) == key
