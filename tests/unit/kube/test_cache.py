"""The cache ends at the newest state, and never goes back behind our own writes."""

import json
import random
import sys

import msgspec
import pytest

from metacontroller.kube.cache import Cache, Subscriber
from metacontroller.model.objects import CONFIG_MAPS, REVISIONS
from tests.builders import cached_object, owned

KEY = ("shop", "a")


def at(version, uid="u", name="a", **meta):
    return cached_object(name=name, meta={"resourceVersion": str(version), "uid": uid, **meta})


def subscribed(wants=lambda _: True, scopes=("",), resource=CONFIG_MAPS):
    cache, changes = Cache(resource, scopes), []
    cache.subscribers.append(Subscriber(wants, lambda old, new: changes.append((old, new))))
    return cache, changes


def relist(cache, version, *objects, scope=""):
    cache.begin_list(scope)
    cache.listed(scope, objects)
    cache.end_list(scope, str(version))


class World:
    """A server whose watch events, list pages and answers each reach the cache when they please."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.cache, self.changes = subscribed()
        self.live, self.events, self.answers = {}, [], []
        self.delivered, self.listing = 0, None
        self.floors = {}
        """For each name, the version of our last answered write."""

    def change(self, name, deleting):
        old, version = self.live.get(name), len(self.events) + 1
        new = self.live[name] = at(version, old.uid if old else f"u{version}", name)
        if old and deleting:
            del self.live[name]
        self.events.append(("ADDED" if not old else "DELETED" if deleting else "MODIFIED", new))
        return self.events[-1]

    def others_write(self):
        self.change(self.chance.choice("ab"), self.chance.random() < 0.4)

    def we_write(self):
        name = self.chance.choice("ab")
        known, live = self.cache.objects.get(("shop", name)), self.live.get(name)
        # A delete names the UID that the cache has shown.
        deleting = known and live and known.uid == live.uid and self.chance.random() < 0.5
        self.answers.append(self.change(name, deleting))

    def answer(self):
        if self.answers:
            event, written = self.answers.pop(self.chance.randrange(len(self.answers)))
            if event == "DELETED":
                self.cache.deleted(written.key, written.uid)
            else:
                self.cache.written(written)
            self.floors[written.name] = max(self.floors.get(written.name, 0), int(written.version))

    def begin_list(self):
        """Also in the middle of another, which has then failed."""
        self.cache.begin_list("")
        self.listing = list(self.live.values()), len(self.events)

    def follow(self):
        if self.listing and self.listing[0]:
            self.cache.listed("", [self.listing[0].pop()])
        elif self.listing:
            self.delivered, self.listing = self.listing[1], None
            self.cache.end_list("", str(self.delivered))
        elif self.delivered < len(self.events):
            self.cache.watched("", *self.events[self.delivered])
            self.delivered += 1

    def steps(self):
        moves = [self.others_write, self.we_write, self.answer, self.follow, self.begin_list]
        weights = [2, 3, self.chance.choice([2, 12]), self.chance.choice([1, 4, 10]), 0.7]
        for move in self.chance.choices(moves, weights, k=40):
            yield move()
        while self.answers or self.listing or self.delivered < len(self.events):
            yield self.chance.choice([self.answer, self.follow])()

    def shown_version(self, name):
        """An absent object is as new as its last deletion."""
        if known := self.cache.objects.get(("shop", name)):
            return int(known.version)
        gone = (int(each.version) for event, each in self.events if (event, each.name) == ("DELETED", name))
        return max(gone, default=0)


def test_any_interleaving_ends_at_the_newest_state_and_never_undoes_our_write():
    for seed in range(1500):
        world = World(seed)
        for _ in world.steps():
            assert all(world.shown_version(name) >= floor for name, floor in world.floors.items()), seed
        assert {each.name: each for each in world.cache.objects.values()} == world.live, seed


def test_subscribers_and_indexes_follow_every_change():
    def parity(each):
        return [1] if int(each.version) % 2 else []

    for seed in range(200):
        world, mirror = World(seed), {}
        for _ in world.steps():
            odd = {each.key for each in world.cache.objects.values() if parity(each)}
            assert {each.key for each in world.cache.indexed(parity, 1)} == odd, seed
        for old, new in world.changes:
            assert mirror.pop((old or new).key, None) == old != new, seed
            mirror |= {new.key: new} if new else {}
        assert mirror == world.cache.objects, seed


def test_siblings_without_bodies_share_their_strings_where_python_can_free_them():
    first, second = (
        at(1, name=name, labels={"app": "shop-1"}, **owned()).compact(keep_body=False) for name in "ab"
    )
    assert first.controller_ref == at(1, **owned()).controller_ref
    frees_interned_strings = sys.version_info[:2] != (3, 12)
    assert (first.controller_ref.uid is second.controller_ref.uid) == frees_interned_strings
    assert (first.labels["app"] is second.labels["app"]) == frees_interned_strings


def test_the_names_of_deleted_objects_do_not_stay_in_memory():
    def blocks_after(numbers):
        for number in numbers:
            at(1, name=f"gone-{number}").compact(keep_body=False)
        return sys.getallocatedblocks()

    before = blocks_after(range(1000))
    assert blocks_after(range(1000, 6000)) - before < 2500


def test_a_write_is_dispatched_at_once_and_its_echo_is_not():
    cache, changes = subscribed()
    cache.written(at(5))
    assert changes == [(None, at(5))]
    cache.watched("", "ADDED", at(5))
    relist(cache, 6, at(5))
    assert len(changes) == 1


def test_a_relist_is_believed_after_the_server_was_restored_to_an_older_state():
    cache, _ = subscribed()
    relist(cache, 90, at(80), at(81, name="b"))
    relist(cache, 10, at(5))
    cache.watched("", "MODIFIED", at(11))
    assert cache.objects == {KEY: at(11)}


def test_a_relist_of_one_namespace_leaves_the_others_alone():
    cache, _ = subscribed(scopes=("shop", "open"))
    relist(cache, 5, at(5), scope="shop")
    relist(cache, 9, scope="open")
    cache.written(at(7))
    assert cache.objects == {KEY: at(7)}
    assert (cache.covers("open"), cache.covers("closed")) == (True, False)


def test_versions_that_are_not_numbers_are_taken_in_order_of_arrival():
    cache, _ = subscribed()
    cache.watched("", "ADDED", at("zz"))
    cache.written(at("aa"))
    assert cache.objects[KEY].version == "aa"


def test_a_body_is_held_only_while_it_is_wanted_and_filling_it_is_no_change():
    wanted = set()
    cache, changes = subscribed(lambda each: each.name in wanted)
    relist(cache, 9, at(5))
    assert cache.objects[KEY].body is None
    wanted.add("a")
    cache.written(at(5))
    assert (cache.objects[KEY], len(changes)) == (at(5), 1)
    wanted.clear()
    cache.drop_unwanted_bodies()
    assert cache.objects[KEY].body is None


@pytest.mark.filterwarnings("ignore:Remove `format_exc_info`")
def test_a_subscriber_that_crashes_keeps_no_event_from_the_others():
    cache, changes = subscribed()
    cache.subscribers.insert(0, Subscriber(lambda _: False, lambda *_: 1 / 0))
    cache.written(at(5))
    assert changes == [(None, at(5))]


def holding(obj, **fields):
    """The same version of an object, with another body."""
    return msgspec.structs.replace(obj, body=json.dumps(obj.decode() | fields).encode())


@pytest.mark.parametrize("version", ["5", ""])
@pytest.mark.parametrize(
    "deliver",
    [Cache.replayed, Cache.written, lambda cache, obj: relist(cache, obj.version, obj)],
    ids=["replay", "read", "list"],
)
def test_another_body_under_the_same_version_is_a_change_and_the_same_body_is_not(deliver, version):
    cache, changes = subscribed(resource=REVISIONS)
    relist(cache, version, at(version))
    deliver(cache, holding(at(version)))
    assert len(changes) == 1
    for value in (1, 1, 2):
        deliver(cache, holding(at(version), field=value))
    assert [new.decode().get("field") for _, new in changes] == [None, 1, 2]
    assert len({new.content_version for _, new in changes}) == 3
    assert cache.objects[KEY].version == version


def test_a_watch_that_strips_a_field_does_not_undo_the_answer_to_our_write():
    cache, _ = subscribed(resource=REVISIONS)
    cache.written(holding(at(5), field=1))
    cache.watched("", "MODIFIED", at(5))
    assert cache.objects[KEY].decode()["field"] == 1


def test_a_replayed_event_brings_nothing_back():
    cache, _ = subscribed()
    cache.watched("", "ADDED", at(5))
    cache.watched("", "DELETED", at(6))
    cache.replayed(at(5))
    assert not cache.objects


def test_a_new_label_is_noticed_on_an_object_without_version_or_body():
    cache, changes = subscribed(lambda each: "shown" in each.labels)
    relist(cache, "", at("", uid=""))
    relist(cache, "", at("", uid=""))
    relist(cache, "", at("", uid="", labels={"shown": "yes"}))
    assert [bool(new.body) for _, new in changes] == [False, True]


def test_after_a_restore_our_writes_count_at_once_and_what_we_had_deleted_may_be_back():
    cache, _ = subscribed()
    relist(cache, 90, at(80), at(81, name="b"), at(82, name="c"))
    cache.deleted(KEY, "u")
    cache.deleted(("shop", "c"), "u")
    cache.forget_history("")
    cache.written(at(11, uid="new", name="c"))
    assert cache.objects["shop", "c"].version == "11"

    cache.begin_list("")
    cache.written(at(13, name="b"))
    cache.listed("", [at(5), at(6, name="b"), at(11, uid="new", name="c")])
    cache.end_list("", "12")
    cache.watched("", "MODIFIED", at(13, name="b"))
    assert {each.name: each.version for each in cache.objects.values()} == {"a": "5", "b": "13", "c": "11"}
