"""Lists and watch events become entries that keep the server's bytes, however deep."""

import pytest

from metacontroller.model import jsontext, lists, objects
from metacontroller.model.objects import CONFIG_MAPS
from tests.builders import LAST_APPLIED, PREFIX, SITES, TERMINATING, cached_object, nested, owned


def site(name, spec):
    # The metadata comes last, so that the reader has to get past the spec.
    return b'{"kind":"Site","spec":%b,"metadata":{"name":"%b","annotations":{"a":"]"}}}' % (spec, name)


DEEPEST = [nested(9_999), b'{"[":' * 9_999 + b"1" + b"}" * 9_999]


@pytest.mark.parametrize("spec", DEEPEST, ids=["lists", "objects"])
def test_a_list_survives_the_deepest_object_that_the_server_accepts(spec):
    items = [site(b"a", b"1"), site(b"b", spec), site(b"c", nested(150)), site(b"d", spec)]
    text = b'{"items":[%b],"metadata":{"resourceVersion":"7","continue":"more"}}' % b",".join(items)
    page = lists.parse_page(SITES, text)
    assert (page.version, page.next_page) == ("7", "more")
    found = list(page.objects)
    assert [each.name for each in found] == ["a", "b", "c", "d"]
    assert [each.body for each in found] == items


@pytest.mark.parametrize("spec", DEEPEST, ids=["lists", "objects"])
def test_a_watch_event_survives_the_deepest_object_that_the_server_accepts(spec):
    deep = site(b"b", spec)
    assert lists.parse_event(b'{"type":"ADDED","object":%b}\n' % deep) == ("ADDED", deep)
    found = objects.parse(SITES, deep)
    assert (found.name, found.annotations()) == ("b", {"a": "]"})
    assert objects.content_hash(found) != objects.content_hash(objects.parse(SITES, site(b"b", b"1")))


def test_the_items_of_a_built_in_list_are_told_their_kind():
    page = lists.parse_page(CONFIG_MAPS, b'{"metadata":{},"items":[{"metadata":{"name":"a"}}]}')
    expected = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}
    assert [jsontext.decode(each.body) for each in page.objects] == [expected]


def test_a_slim_entry_keeps_no_content_and_only_our_own_annotations():
    notes = {f"{PREFIX}adoptable": "true", LAST_APPLIED: "private", "other": "private"}
    without_body = cached_object(meta={"annotations": notes}, data={"key": "private"}).compact(
        keep_body=False
    )
    assert without_body.our_annotations == {f"{PREFIX}adoptable": "true"}
    assert "private" not in repr(without_body)


def test_only_the_controlling_owner_counts():
    bystander = owned(uid="other", controller=False)["ownerReferences"]
    assert cached_object(meta={"ownerReferences": bystander}).controller_ref is None
    assert (
        cached_object(meta={"ownerReferences": bystander + owned()["ownerReferences"]}).controller_ref.uid
        == "uid-web"
    )


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        ({"status": {"ready": True}}, False),
        ({"meta": {"resourceVersion": "2", "managedFields": [{}]}}, False),
        ({"data": {"a": "b"}}, True),
        ({"meta": {"labels": {"a": "b"}}}, True),
        ({"meta": {"annotations": {"a": "b"}}}, True),
        ({"meta": TERMINATING}, True),
    ],
)
def test_the_essence_is_all_but_status_and_bookkeeping(change, counts):
    assert (objects.content_hash(cached_object(**change)) != objects.content_hash(cached_object())) is counts
