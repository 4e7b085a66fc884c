"""What a customize rule selects, by the hook's version and the parent's scope."""

import pytest

from metacontroller.model.errors import HookFailed
from metacontroller.model.objects import CONFIG_MAPS, SECRETS
from metacontroller.plan import related
from metacontroller.protocol.replies import RelatedRule
from tests.builders import NAMESPACE_LABELS, VOLUMES, cached_object

EVERYWHERE = "shop/a open/a closed/a"
SHARED = {"namespaceSelector": {"matchLabels": {"shared": "yes"}}}
OBJECTS = [
    *(cached_object(meta={"namespace": each, "labels": {"app": "web"}}) for each in NAMESPACE_LABELS),
    cached_object(name="b"),
]


def query(fields, home="shop", version="v1", resource=CONFIG_MAPS):
    rule = RelatedRule.model_validate({"apiVersion": "v1", "resource": resource.plural, **fields})
    return related.query("relatedResources[0]", rule, resource, home, version, "v2")


def selected(*arguments):
    found = query(*arguments)
    return " ".join("/".join(each.key) for each in OBJECTS if found.matches(each, NAMESPACE_LABELS.get))


@pytest.mark.parametrize(
    ("fields", "confined", "free"),
    [
        ({}, "shop/a shop/b", f"{EVERYWHERE} shop/b"),
        ({"labelSelector": {}, "names": [], "namespace": ""}, "shop/a shop/b", f"{EVERYWHERE} shop/b"),
        ({"labelSelector": {"matchLabels": {"app": "web"}}}, "shop/a", EVERYWHERE),
        ({"names": ["a"]}, EVERYWHERE, EVERYWHERE),
        ({"namespace": "shop", "names": ["a", "z"]}, "shop/a", "shop/a"),
        ({"namespace": "open"}, None, "open/a"),
        (SHARED, None, "open/a"),
        ({"namespaceSelector": {}}, None, f"{EVERYWHERE} shop/b"),
    ],
)
def test_only_a_v1_hook_of_a_namespaced_parent_is_confined(fields, confined, free):
    assert selected(fields, "shop", "v2") == selected(fields, "", "v1") == free
    if confined:
        assert selected(fields) == confined
    else:
        with pytest.raises(HookFailed, match=r"relatedResources\[0\].*version: v2"):
            query(fields)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_cluster_scoped_kind_ignores_a_namespace_and_refuses_a_namespace_selector(version):
    assert query({"namespace": "open"}, "shop", version, VOLUMES).matches(
        cached_object(VOLUMES), NAMESPACE_LABELS.get
    )
    with pytest.raises(HookFailed, match="namespaceSelector"):
        query(SHARED, "shop", version, VOLUMES)


def test_parents_that_ask_for_the_same_share_one_query():
    assert len({query({"names": ["a", "b"]}), query({"names": ["b", "a", "a"]})}) == 1


@pytest.mark.parametrize(
    ("fields", "version", "expected"),
    [
        ({"names": []}, "v1", ""),
        ({"names": []}, "v2", ""),
        ({"names": [], "labelSelector": {"matchLabels": {"app": "web"}}}, "v1", "shop/a"),
        ({"names": None}, "v1", "shop/a shop/b"),
        ({"names": ["a"]}, "v1", "shop/a"),
        ({"names": ["a"]}, "v2", EVERYWHERE),
    ],
)
def test_secrets_are_selected_only_on_purpose(fields, version, expected):
    assert selected(fields, "shop", version, SECRETS) == expected
