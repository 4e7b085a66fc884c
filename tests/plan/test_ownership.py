"""Whose an object is, and the writes that adopt, release and relink it."""

import pytest

from metacontroller.model.objects import CONFIG_MAPS
from metacontroller.model.selectors import Selector
from metacontroller.plan.family import Claim
from metacontroller.plan.ownership import Standing, relink, standing
from tests.builders import OUTSIDE_FINALIZER, PREFIX, TERMINATING, entry, family, owned, rule, tied

MATCHING = {"labels": {"app": "web"}}
BY_SELECTOR = Claim(Selector.of(MATCHING["labels"]))
RETAIN = {"deletionPolicy": "Retain"}
OUTSIDE = {"outside": {"namespaceSelector": {"matchLabels": {"shared": "yes"}}}}


def marked(decorator):
    return {"annotations": {f"{PREFIX}decorator-controller": decorator}}


@pytest.mark.parametrize(
    ("child", "parent", "expected"),
    [
        (owned() | MATCHING, {}, Standing.OURS),
        (owned() | MATCHING | TERMINATING, {}, Standing.OURS),
        (owned(apiVersion="example.com/v1beta1") | MATCHING, {}, Standing.MISLINKED),
        (owned(), {}, Standing.STRAYED),
        (owned(), TERMINATING, Standing.OTHERS),
        (owned() | marked("any"), {}, Standing.OTHERS),
        (owned() | MATCHING | {"namespace": "open"}, {}, Standing.OTHERS),
        (owned(uid="other") | MATCHING, {}, Standing.OTHERS),
        (MATCHING, {}, Standing.ORPHAN),
        (owned(uid="other", controller=False) | MATCHING, {}, Standing.ORPHAN),
        (MATCHING | TERMINATING, {}, Standing.OTHERS),
        (MATCHING, TERMINATING, Standing.OTHERS),
        (MATCHING | {"namespace": "open"}, {}, Standing.OTHERS),
        (MATCHING | {"namespace": "open"}, {"namespace": ""}, Standing.ORPHAN),
        ({}, {}, Standing.OTHERS),
    ],
)
def test_a_composite_goes_by_owner_and_selector(child, parent, expected):
    assert standing(family(parent, BY_SELECTOR), rule(), entry(meta=child)) is expected


@pytest.mark.parametrize(
    ("child", "expected"),
    [
        (owned() | marked("ours"), Standing.OURS),
        (owned() | marked("other"), Standing.OTHERS),
        (owned(), Standing.OTHERS),
        (marked("ours"), Standing.OTHERS),
        (tied(), Standing.OTHERS),
    ],
)
def test_a_decorator_goes_by_owner_and_marker_and_never_adopts_or_releases(child, expected):
    assert standing(family(claim=Claim(marker="ours")), rule(), entry(meta=child)) is expected


@pytest.mark.parametrize(
    ("child", "policy", "expected"),
    [
        (tied(), RETAIN, Standing.OURS),
        (tied(), {}, Standing.MISLINKED),
        (owned() | MATCHING, RETAIN, Standing.MISLINKED),
        (tied("earlier"), RETAIN, Standing.LEFT_BEHIND),
        (tied("earlier"), {}, Standing.OTHERS),
        (tied("other", "Site.example.com/shop/blog"), RETAIN, Standing.OTHERS),
        (tied("other", "Site.example.org/shop/web"), RETAIN, Standing.OTHERS),
        (tied() | {"namespace": "open"}, OUTSIDE, Standing.OURS),
        (tied("earlier") | {"namespace": "open"}, OUTSIDE | RETAIN, Standing.LEFT_BEHIND),
        (tied("earlier") | {"namespace": "closed"}, OUTSIDE | RETAIN, Standing.OTHERS),
    ],
)
def test_a_tie_counts_for_its_parent_and_if_retained_for_a_restored_one(child, policy, expected):
    parent = family({"finalizers": [OUTSIDE_FINALIZER]}, BY_SELECTOR)
    assert standing(parent, rule(**policy), entry(meta=child)) is expected


def test_a_tie_from_a_namespace_that_the_parent_never_used_is_ignored():
    stranger = entry(meta=tied() | {"namespace": "closed"})
    assert standing(family(claim=BY_SELECTOR), rule(**OUTSIDE), stranger) is Standing.OTHERS


@pytest.mark.parametrize(
    ("before", "policy", "after"),
    [
        (MATCHING, {}, owned()),
        (owned(apiVersion="example.com/v1beta1") | MATCHING, {}, owned()),
        (owned(), {}, {"ownerReferences": []}),
        (tied(), {}, owned()),
        (tied("earlier"), RETAIN, tied() | {"ownerReferences": []}),
    ],
)
def test_relinking_changes_our_link_and_leaves_other_owners(before, policy, after):
    def with_bystander(meta):
        return meta | {"ownerReferences": [{"uid": "bystander"}, *meta.get("ownerReferences", ())]}

    parent, child = family(claim=BY_SELECTOR), entry(meta=with_bystander(before))
    write = relink(parent, CONFIG_MAPS, rule(**policy), child, standing(parent, rule(**policy), child))
    labels = MATCHING if before.get("labels") == MATCHING["labels"] else {}
    assert write.body == entry(meta=with_bystander(after) | labels).decode()
