"""Which replies are accepted, strictly and loosely, and what is said of the others."""

import json

import pytest

from metacontroller.model.errors import HookFailed
from metacontroller.model.jsonshape import Shape
from metacontroller.protocol.decoding import decode_reply
from metacontroller.protocol.limits import MIB, ReplyLimits, check_shapes, shape_of
from metacontroller.protocol.replies import CompositeReply, CustomizeReply, DecoratorReply
from tests.builders import body, nested
from tests.unit.steps import finish

DEFAULT_LIMITS = ReplyLimits()
either_mode = pytest.mark.parametrize("strict", [False, True], ids=["loose", "strict"])


def steps(reply, strict, model=CompositeReply, limits=DEFAULT_LIMITS, warn=lambda _: None, **options):
    text = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
    shape = yield from shape_of(text, limits)
    check_shapes("sync", [shape], limits)
    return (yield from decode_reply(model, "sync", text, shape, limits, strict=strict, warn=warn, **options))


def decode(*arguments, **options):
    return finish(steps(*arguments, **options))


def complaint(*arguments, **options):
    with pytest.raises(HookFailed, match="the sync hook's reply") as raised:
        decode(*arguments, **options)
    return str(raised.value)


def related(**fields):
    return {"relatedResources": [{"apiVersion": "v1", "resource": "pods", **fields}]}


@either_mode
@pytest.mark.parametrize(
    ("reply", "named"),
    [
        (b"", "empty"),
        (b"null", "JSON object"),
        (b"[]", "JSON object"),
        (b'{"status":', "truncated"),
        (b"Bad Gateway", "Bad Gateway"),
        ({"status": []}, "status"),
        ({"children": {}}, "children"),
        ({"finalized": "true"}, "finalized"),
        ({"resyncAfterSeconds": "5"}, "resyncAfterSeconds"),
        ({"resyncAfterSeconds": True}, "resyncAfterSeconds"),
        ({"children": [body(), None]}, "children[1]"),
        ({"children": [body(kind=None)]}, "children[0]: has no kind"),
        ({"children": [body(apiVersion="")]}, "children[0]: has no apiVersion"),
        ({"children": [body(metadata={})]}, "metadata.name"),
        ({"children": [body(name="a/b")]}, "metadata.name"),
        ({"children": [body(meta={"labels": {"n": 1}})]}, "metadata.labels.n"),
        ({"children": [body(meta={"labels": {"n": None}})]}, "metadata.labels.n"),
    ],
)
def test_a_malformed_reply_is_refused_and_the_fault_named(reply, named, strict):
    assert named in complaint(reply, strict)


@either_mode
@pytest.mark.parametrize("value", [1, 1.5, True, [], {}])
def test_an_annotation_that_is_not_a_string_is_refused(value, strict):
    child = body(meta={"annotations": {"fine": "a", "port": value}})
    said = "[0]: metadata.annotations.port must be a string; put it in quotes"
    assert said in complaint({"children": [child]}, strict)
    assert said in complaint({"attachments": [child]}, strict, DecoratorReply)
    assert "annotations.port: must be a" in complaint(
        {"annotations": {"port": value}}, strict, DecoratorReply
    )


@either_mode
@pytest.mark.parametrize("template", [b'{"status":{"a":"%b"}}', b'{"children":[{"%b":1}]}'])
@pytest.mark.parametrize(
    "text", [b"\xff", b"a\xc3", b"\xed\xa0\xbd", rb"\ud83d", rb"\uD83D and on", rb"\ude00", rb"\ud83d\u0041"]
)
def test_broken_unicode_is_refused(template, text, strict):
    assert "broken Unicode" in complaint(template % text, strict)


def test_a_whole_surrogate_pair_is_not_taken_for_broken_unicode():
    text = rb'{"status":{"a":"\ud83d\ude00 \\ud83d"}}'
    assert decode(text, True).status == {"a": "😀 \\ud83d"}
    assert "truncated" in complaint(text[:-1], True)


@either_mode
def test_null_counts_as_absent(strict):
    nulls = dict.fromkeys(["status", "children", "resyncAfterSeconds", "finalized", "events"])
    assert decode(nulls, strict) == decode({}, strict)
    assert decode({}, strict).desired == []


@either_mode
def test_children_are_passed_on_without_being_inspected(strict):
    child = b'{"apiVersion":"v1","kind":"Pod","metadata":{"generateName":"a-"},"x":1,"x":null}'
    [returned] = decode(b'{"children":[%b]}' % child, strict).desired
    assert returned.body() == json.loads(child)


@either_mode
def test_a_decorator_may_remove_a_label_with_null(strict):
    reply = decode({"labels": {"a": None, "b": "c"}, "resyncAfterSeconds": 2}, strict, DecoratorReply)
    assert (reply.labels, reply.resync_after_seconds) == ({"a": None, "b": "c"}, 2)


@pytest.mark.parametrize(
    ("model", "reply", "plain", "said"),
    [
        (CompositeReply, {"Children": []}, {}, "Children: unknown field; did you mean children?"),
        (
            CompositeReply,
            {"children": [], "resync_after_seconds": 1},
            {"children": []},
            "did you mean resyncAfterSeconds?",
        ),
        (DecoratorReply, {"children": [body()], "status": {}}, {"status": {}}, "children: unknown field"),
        (
            CustomizeReply,
            related(labelSelector={"matchLabels": {"a": "b"}, "c": "d"}),
            related(labelSelector={"matchLabels": {"a": "b"}}),
            "labelSelector.c: unk",
        ),
        (CompositeReply, b'{"finalized":false,"finalized":true}', {"finalized": True}, "finalized: this key"),
        (CompositeReply, b'{"status":{"a":1,"a":2}}', {"status": {"a": 2}}, "status.a: this key is repeated"),
        (
            CompositeReply,
            b'{"status":{"a":[0,{"b":1,"b":2}]}}',
            {"status": {"a": [0, {"b": 2}]}},
            "a[1].b: this",
        ),
        (DecoratorReply, b'{"labels":{"a":"1","a":"2"}}', {"labels": {"a": "2"}}, "labels.a: this key"),
    ],
)
def test_only_strict_decoding_refuses_unknown_and_repeated_keys(model, reply, plain, said):
    assert decode(reply, False, model) == decode(plain, False, model)
    assert said in complaint(reply, True, model)


@either_mode
@pytest.mark.parametrize(
    "fields",
    [
        {"names": ["a"], "labelSelector": {}},
        {"names": ["a"], "namespaceSelector": {}},
        {"namespace": "a", "namespaceSelector": {}},
        {"labelSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}},
    ],
)
def test_a_contradictory_related_rule_is_refused(fields, strict):
    assert "relatedResources[0]" in complaint(related(**fields), strict, CustomizeReply)


def test_empty_names_and_namespace_count_as_absent():
    reply = decode(related(names=[], namespace="", namespaceSelector={}), True, CustomizeReply)
    assert reply.related_resources[0].namespace_selector is not None


@either_mode
@pytest.mark.parametrize(
    "sibling", [b"0", b"[[],{}]", b'"' + b"[" * 300 + b'\\""'], ids=["0", "lists", "text"]
)
def test_a_reply_may_nest_200_levels_and_no_more(sibling, strict):
    def reply(levels):
        return b'{"status":{"a":%b,"b":%b}}' % (sibling, nested(levels - 2))

    assert list(decode(reply(200), strict).status) == ["a", "b"]
    for levels in (201, 100_000):
        assert "more than 200 levels" in complaint(reply(levels), strict)


@pytest.mark.parametrize(
    "reply",
    [b'{"children":[{"stringData":{"a":"hunter2"}', {"children": [{"stringData": {"a": "hunter2"}}]}],
)
def test_a_complaint_quotes_no_content_since_it_may_be_secret(reply):
    assert "hunter2" not in complaint(reply, False)


def test_ill_formed_events_fail_a_strict_reply_and_are_dropped_from_a_loose_one():
    text, warnings = b'{"events": [{"type": "Error", "reason": "A"}]}', []
    assert "events[0].type" in complaint(text, True)
    assert decode(text, False, warn=warnings.append).events is None
    assert "events[0].type" in warnings[0]


@either_mode
@pytest.mark.parametrize(
    ("model", "template", "named"),
    [
        (CompositeReply, b'{"status":{"a":"%b"}}', "status is"),
        (DecoratorReply, b'{"labels":{"a":"%b"}}', "labels is"),
        (DecoratorReply, b'{"annotations":{"a":"%b"}}', "annotations is"),
        (CompositeReply, b'{"children":[{"kind":"Pod","metadata":{"name":"a"},"a":"%b"}]}', "[0] (Pod a) is"),
        (DecoratorReply, b'{"attachments":["%b"]}', "attachments[0] is"),
    ],
)
def test_what_the_server_could_never_store_is_refused_before_it_is_decoded(model, template, named, strict):
    undecodable = b"\xff" + b"x" * 3 * MIB
    assert f"{named} over 3 MiB" in complaint(template % undecodable, strict, model)


def test_one_object_may_hold_only_so_many_values():
    assert len(decode({"status": {"a": [0] * 499_999}}, False).status["a"]) == 499_999
    assert "status holds more than 500,000 values" in complaint({"status": {"a": [0] * 500_000}}, False)
    assert "holds more than 500,000 values" in complaint({"children": [body(a=[0] * 500_000)]}, False)
    assert "more than 100,000 lists and objects" in complaint({"status": {"a": [{}] * 100_000}}, False)


def test_only_content_counts_against_that_limit():
    escaped = b'{"status":{%b"a":"%b"}}' % (b" " * 4 * MIB, rb"\u003c" * MIB)
    assert decode(escaped, True).status == {"a": "<" * MIB}
    children = [body(name=name, data={"a": "x" * 2 * MIB}) for name in "ab"]
    assert [each.body() for each in decode({"children": children}, True).desired] == children


@pytest.mark.parametrize("events", [[{"reason": "A"}] * 25_001, [{"reason": "A", "message": "x" * 3 * MIB}]])
def test_too_much_under_events_or_an_unknown_key_fails_only_a_strict_reply(events):
    warnings = []
    assert decode({"events": events, "debug": events}, False, warn=warnings.append) == decode(
        {"events": None}, False
    )
    assert "events is ignored" in warnings[0]
    assert "is refused: events" in complaint({"events": events}, True)


@pytest.mark.parametrize(("model", "key"), [(CompositeReply, "children"), (DecoratorReply, "attachments")])
def test_the_limit_on_children_is_exact(model, key):
    limits = ReplyLimits(children=3)
    assert len(decode({key: [body()] * 3}, True, model, limits).desired) == 3
    said = complaint({key: [None] * 4}, True, model, limits)
    assert f"more than 3 {key}; return fewer, or raise --max-children" in said


def test_a_reply_with_very_many_keys_is_refused():
    assert "more than 10,000 keys" in complaint(dict.fromkeys(map(str, range(10_001))), False)


def test_the_replies_for_all_revisions_share_a_limit_on_values_that_grows_with_the_size():
    half = Shape(values=1_000_000, containers=1, depth=1, items=1)
    check_shapes("sync", [half] * 2, DEFAULT_LIMITS)
    with pytest.raises(HookFailed, match="for 3 revisions together hold more than 2,000,000 values"):
        check_shapes("sync", [half] * 3, DEFAULT_LIMITS)
    check_shapes("sync", [half] * 4, ReplyLimits(size=64 * MIB))
    with pytest.raises(HookFailed, match="more than 1,000,000 lists and objects"):
        check_shapes("sync", [half._replace(containers=600_000)] * 2, DEFAULT_LIMITS)


def test_only_a_large_reply_is_decoded_in_steps():
    assert list(steps({"children": [body()] * 10}, True)) == []
    assert len(list(steps({"children": [body(data={"a": "x" * 1000})] * 1000}, True))) > 30


def test_a_child_in_known_bytes_is_decoded_only_when_its_body_is_asked_for():
    [first] = decode({"children": [body(data={"n": 2.0})]}, True).desired
    reply = {"children": [body(name="other"), body(data={"n": 2.0})]}
    other, again = decode(reply, True, known={first.text_digest}).desired
    assert (type(other.content), type(again.content)) == (dict, bytes)
    assert repr(again.body()) == repr(first.body())


@pytest.mark.parametrize(
    ("model", "reply", "without_children", "with_children"),
    [
        (CompositeReply, {"error": "the database is down"}, "error and no children", "error and no children"),
        (CompositeReply, {"ok": False}, "ok and no children", "ok and no children"),
        (CompositeReply, {"childern": [body()]}, "did you mean children", "did you mean children"),
        (CompositeReply, {"childern": [body()], "status": {}}, None, "childern"),
        (CompositeReply, {"took": "3ms", "status": {}}, None, "took"),
        (DecoratorReply, {"children": [body()], "labels": {}}, None, "did you mean attachments"),
        (CustomizeReply, {"error": "down"}, "no relatedResources", "no relatedResources"),
        (CompositeReply, {}, None, None),
        (CompositeReply, {"status": {"id": 7}}, None, None),
        (CompositeReply, {"children": None, "took": "3ms"}, None, None),
        (CompositeReply, {"skipChildren": True, "why": "waiting"}, None, None),
        (CompositeReply, b'{"error":null,"a":"","b":[ ],"c":{\n}}', None, None),
    ],
)
def test_a_reply_without_its_main_key_must_have_no_other_news(model, reply, without_children, with_children):
    for in_use, said in (
        ((), without_children),
        (["attachments" if model is DecoratorReply else "children"], with_children),
    ):
        if said:
            assert said in complaint(reply, False, model, in_use=in_use)
        else:
            assert isinstance(decode(reply, False, model, in_use=in_use), model)


@either_mode
@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"name": "a"}, "[0].name: unknown field; did you mean names?"),
        ({"selector": {"matchLabels": {"a": "b"}}}, "did you mean labelSelector?"),
        ({"labelSelector": {"a": "b"}}, "labelSelector.a: unknown"),
        ({"labelSelector": {"matchLabels": {}, "a": "b"}}, "labelSelector.a: unknown"),
        ({"namespaceSelector": {"matchLabel": {"a": "b"}}}, "did you mean matchLabels?"),
    ],
)
def test_a_filter_that_would_be_ignored_is_malformed(strict, fields, said):
    assert said in complaint(related(**fields), strict, CustomizeReply)


def test_patches_are_at_stake_only_if_their_key_is_missing_too():
    assert decode({"patches": [], "debug": "x"}, False, in_use=["patches"]).patches == []
    assert "pathces" in complaint({"pathces": [body()], "status": {}}, False, in_use=["patches"])
