"""The three-way merge: what it sets, drops and keeps, and the order of lists."""

import copy
import random

import pytest

from metacontroller.model.jsontext import same
from metacontroller.plan.fields import paths
from metacontroller.plan.fields.merge import merge
from metacontroller.plan.fields.schema import guess_key
from tests.unit.plan.fields.schemas import SCHEMA


def named(names):
    return [{"name": name} for name in names]


def random_object(chance, levels=3):
    """Few keys, so that two of these often meet, in values of the same type or not."""
    return {key: random_value(chance, levels - 1) for key in chance.sample("abc", chance.randrange(4))}


def random_value(chance, levels):
    match chance.randrange(5) if levels else 0:
        case 1 | 2:
            return random_object(chance, levels)
        case 3 | 4:
            items = named(chance.sample("pqrs", chance.randrange(5)))
            return [item | random_object(chance, levels) for item in items]
    return chance.choice([None, 0, 1, True, "", "x", [1, 2], [{"a": 1}]])


def triples():
    for seed in range(2000):
        chance = random.Random(seed)
        yield random_object(chance), random_object(chance), random_object(chance)


def test_merging_the_same_reply_again_changes_nothing():
    for live, last, desired in triples():
        once = merge(live, last, desired).body
        again = merge(once, copy.deepcopy(desired), desired)
        assert again == (once, (), ()), (live, last, desired)


def test_merging_changes_none_of_its_arguments():
    for arguments in triples():
        before = repr(arguments)
        merge(*arguments)
        assert repr(arguments) == before


def test_keeping_every_reported_path_leaves_the_live_values():
    for live, last, desired in triples():
        kept = merge(live, last, desired, keep=merge(live, last, desired).paths)
        assert kept.paths == ()
        assert same(without_nulls(kept.body), without_nulls(live)), (live, last, desired)


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def test_a_run_of_replies_keeps_what_others_wrote_and_leaves_nothing_else_behind():
    def reply(chance):
        def fields():
            return {key: chance.randrange(3) for key in chance.sample("abc", chance.randrange(4))}

        env = [item | fields() for item in named(chance.sample("pqrs", chance.randrange(5)))]
        return {"spec": fields() | {"env": env}}

    for seed in range(300):
        chance = random.Random(seed)
        last = reply(chance)
        live = copy.deepcopy(last)
        live["spec"]["theirs"] = seed
        live["spec"]["env"].insert(chance.randrange(5), {"name": "theirs", "a": 9})
        for _ in range(4):
            desired = reply(chance)
            live, last = merge(live, last, desired).body, desired
            ours = copy.deepcopy(live)
            assert ours["spec"].pop("theirs") == seed
            ours["spec"]["env"].remove({"name": "theirs", "a": 9})
            assert ours == desired, seed


@pytest.mark.parametrize(
    ("live", "last", "desired", "merged"),
    [
        (1, 1, True, True),
        ({"a": 1, "b": 2}, None, {"a": 3}, {"a": 3, "b": 2}),
        ([1, 2], [1], [3], [3]),
        ([{"x": 1}, {"x": 2}], [], [{"x": 1}], [{"x": 1}]),
        (named("ab"), named("a"), None, named("b")),
        (
            [{"name": "a", "theirs": 1}],
            named("a"),
            [{"name": "a", "x": 2}],
            [{"name": "a", "theirs": 1, "x": 2}],
        ),
        # A mistaken type goes to the server, which says what is wrong with it.
        ({"a": 1}, {"a": 1}, "text", "text"),
    ],
)
def test_a_value_is_merged_by_the_type_of_the_live_one(live, last, desired, merged):
    assert same(merge({"v": live}, {"v": last}, {"v": desired}).body, {"v": merged})


@pytest.mark.parametrize("value", [1, [1, 2], {"a": 1}, named("ab")])
def test_null_is_the_same_as_omitted(value):
    assert merge({"v": value}, {"v": value}, {"v": None}).body == {}
    for last, desired in (({"v": None}, {"v": None}), ({}, {"v": None}), ({"v": None}, {})):
        assert merge({"v": value}, last, desired) == ({"v": value}, (), ())


@pytest.mark.parametrize("blank", ["", 0])
def test_dropping_a_blank_leaves_what_was_filled_in(blank):
    assert merge({"v": "bound"}, {"v": blank}, {}).body == {"v": "bound"}
    assert merge({"v": blank}, {"v": blank}, {}).body == {}


def test_a_dropped_struct_takes_its_defaults_along_and_leaves_what_others_set():
    live = {"probe": {"ours": 1, "default": 2, "inner": {"ours": 1, "theirs": 3}}}
    last = {"probe": {"ours": 1, "inner": {"ours": 1}}}
    assert merge(live, last, {}) == ({}, (("probe",),), (("probe",),))
    shared = merge(live, last, {}, set_by_others=lambda path: path[-1] == "theirs")
    assert shared.body == {"probe": {"inner": {"theirs": 3}}}


@pytest.mark.parametrize(
    ("live", "last", "desired", "merged"),
    [
        ({"options": {"a": "1", "x": "2"}}, {"options": {"a": "1"}}, {}, {"options": {"x": "2"}}),
        ({"options": {"a": "1"}}, {"options": {"a": "1"}}, {}, {}),
        ({"hosts": ["a", "x"]}, {"hosts": ["a"]}, {"hosts": ["b"]}, {"hosts": ["x", "b"]}),
        ({"hosts": ["a", "x"]}, {"hosts": ["a"]}, {}, {"hosts": ["x"]}),
        ({"hosts": ["x"]}, {"hosts": []}, {"hosts": []}, {"hosts": ["x"]}),
        ({"routes": [{"id": 1}, {"id": 9}]}, {"routes": [{"id": 1}]}, {}, {"routes": [{"id": 9}]}),
        (
            {"routes": [{"id": 1, "way": "in", "theirs": 1}]},
            {"routes": [{"id": 1}]},
            {"routes": [{"id": 1}, {"id": 1, "way": "out"}]},
            {"routes": [{"id": 1, "way": "in", "theirs": 1}, {"id": 1, "way": "out"}]},
        ),
    ],
)
def test_what_the_schema_calls_a_map_or_a_set_is_shared_entry_by_entry(live, last, desired, merged):
    assert merge(live, last, desired, SCHEMA).body == merged


def test_finalizers_are_a_set_without_a_schema():
    live, last, desired = ({"metadata": {"finalizers": list(each)}} for each in ("ax", "a", "b"))
    assert merge(live, last, desired).body == {"metadata": {"finalizers": ["x", "b"]}}


def test_dropping_all_of_our_labels_or_items_leaves_those_of_others():
    live = {"metadata": {"labels": {"ours": "1", "theirs": "2"}}, "env": named("ab")}
    last = {"metadata": {"labels": {"ours": "1"}}, "env": named("a")}
    expected = {"metadata": {"labels": {"theirs": "2"}}, "env": named("b")}
    assert merge(live, last, {"metadata": {}}).body == expected


@pytest.mark.parametrize(
    ("live", "last", "desired", "merged"),
    [
        pytest.param("ba", "ab", "ab", "ba", id="an unchanged reply reorders nothing"),
        pytest.param("ba", "", "ab", "ba", id="nor does the first reply"),
        pytest.param("ba", "abc", "ab", "ba", id="nor does a removal"),
        pytest.param("ab", "ab", "ba", "ba", id="the hook's new order is applied"),
        pytest.param("XaYbZ", "ab", "ba", "XbYaZ", id="others' items keep their places"),
        pytest.param("ac", "ac", "abc", "abc", id="a new item lands in the middle"),
        pytest.param("Xb", "b", "ab", "Xab", id="or first among ours"),
        pytest.param("X", "", "ab", "Xab", id="or after others' items"),
        pytest.param("aXb", "ab", "b", "Xb", id="only our own item is removed"),
    ],
)
def test_a_list_follows_the_hooks_changes_of_order_and_no_others(live, last, desired, merged):
    result = merge(*({"env": named(names)} for names in (live, last, desired)))
    assert result.body == {"env": named(merged)}
    assert bool(result.paths) is (merged != live)


def test_the_merge_key_is_the_first_that_every_item_has_and_none_shares():
    keys = ["containerPort", "port", "mountPath", "name", "uid", "ip", "path"]
    for first in range(len(keys)):
        assert guess_key([dict.fromkeys(keys, 1)], [dict.fromkeys(keys[first:], 1)]).fields == (keys[first],)
    assert guess_key([{"port": 53, "name": "tcp"}, {"port": 53, "name": "udp"}]).fields == ("name",)
    assert guess_key(named("aa")) is guess_key(named("a"), ["a"]) is None


def test_one_port_with_two_protocols_stays_two_items():
    desired = {"ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]}
    live = {"ports": [{"containerPort": 53, "protocol": each} for each in ("TCP", "UDP")]}
    assert merge(live, desired, desired) == (live, (), ())


def test_a_changed_path_names_list_items_by_their_key():
    live, desired = ({"spec": {"containers": [{"name": "web", "image": each}]}} for each in "ab")
    assert paths.listed(merge(live, live, desired).paths) == "spec.containers[name=web].image"
