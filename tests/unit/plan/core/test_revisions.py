"""ControllerRevisions are named, found and stored as v4 does it."""

import pytest

from metacontroller.model.objects import PODS, REVISIONS, Resource
from metacontroller.plan.core import revisions
from metacontroller.plan.core.owner import ChildSelector
from tests.builders import PREFIX, SITES, STATEFUL_SETS, cached_object, owned, owner, stored, wanted


@pytest.mark.parametrize(
    ("resource", "prefix"),
    [
        (SITES, "sites.example.com"),
        (PODS, "pods.core"),
        (Resource("g" * 250 + "/v1", "p", "P", True), "p." + "g" * 210),
    ],
    ids=["group", "core", "long"],
)
def test_the_name_is_the_one_that_v4_gives(resource, prefix):
    name = revisions.name(resource, "u1", {"spec": {"c": 1.0, "b": "<é&>", "a": 1}})
    assert name == f"{prefix}-5bf5912f63ec1ad057985560bbc31b7e93538812"


def test_the_patch_has_the_field_paths_that_exist():
    parent = owner(spec={"template": {"image": "a"}, "replicas": 3})
    (latest,) = revisions.history(parent, [], ["spec.template", "spec.absent", "absent.too"])
    assert (latest.patch, latest.obj) == ({"spec": {"template": {"image": "a"}}}, None)


def test_the_latest_is_found_by_value_and_not_by_name():
    found = [
        cached_object(REVISIONS, name, parentPatch={"spec": {"n": n}})
        for name, n in (("a", True), ("b", 1.0))
    ]
    assert [each.name for each in revisions.history(owner(spec={"n": 1}), found, ["spec"])] == ["b", "a"]


def test_an_older_parent_differs_only_in_the_paths_that_its_patch_has():
    parent = owner(spec={"image": "new", "added": 1, "replicas": 5})
    older = revisions.Revision("old", {"spec": {"image": "old", "replicas": 1}})
    rebuilt = revisions.parent_at(parent, older, ["spec.image", "spec.added"])
    assert rebuilt.decode()["spec"] == {"image": "old", "added": 1, "replicas": 5}


def test_only_a_cluster_scoped_parent_lists_its_children_with_their_namespace():
    assert revisions.member(owner(), wanted(PODS)) == ("", "Pod", "a")
    assert revisions.member(owner({"namespace": ""}), wanted(STATEFUL_SETS)) == (
        "apps",
        "StatefulSet",
        "shop/a",
    )


@pytest.mark.parametrize("generated", [{}, {"controller-uid": "uid-web"}])
def test_a_stored_revision_has_the_form_of_v4_and_reads_back(generated):
    parent = owner(
        child_selector=ChildSelector(labels=generated),
        spec={"template": {"metadata": {"labels": {"app": "web"}}}},
    )
    members = (("", "Pod", "a"), ("", "Pod", "b"))
    body = revisions.store(parent, "shop", revisions.history(parent, [], ["spec"])[0], members).body
    of_type = {f"{PREFIX}apiGroup": "example.com", f"{PREFIX}resource": "sites"}
    assert body["metadata"]["labels"] == (generated or {"app": "web"}) | of_type
    assert body["metadata"]["ownerReferences"] == owned()["ownerReferences"]
    assert body["children"] == [{"apiGroup": "", "kind": "Pod", "names": ["a", "b"]}]
    assert [each.members for each in revisions.history(parent, [stored(body, REVISIONS)], ["spec"])] == [
        members
    ]
