"""The store ends at the newest state, and never goes back behind our own writes."""

import random

import pytest

from metacontroller.kube.cache import Cache, Subscriber
from metacontroller.model.objects import CONFIG_MAPS
from tests.builders import cached_object

KEY = ("shop", "a")


def at(version, uid="u", name="a", **meta):
    return cached_object(name=name, meta={"resourceVersion": str(version), "uid": uid, **meta})


def subscribed(wants=lambda _: True, scopes=("",)):
    store, changes = Cache(CONFIG_MAPS, scopes), []
    store.subscribers.append(Subscriber(wants, lambda old, new: changes.append((old, new))))
    return store, changes


def relist(store, version, *entries, scope=""):
    store.begin_list(scope)
    store.listed(scope, entries)
    store.end_list(scope, str(version))


class World:
    """A server whose watch events, list pages and answers each reach the store when they please."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.store, self.changes = subscribed()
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
        known, live = self.store.objects.get(("shop", name)), self.live.get(name)
        # A delete names the UID that the store has shown.
        deleting = known and live and known.uid == live.uid and self.chance.random() < 0.5
        self.answers.append(self.change(name, deleting))

    def answer(self):
        if self.answers:
            event, written = self.answers.pop(self.chance.randrange(len(self.answers)))
            if event == "DELETED":
                self.store.deleted(written.key, written.uid)
            else:
                self.store.written(written)
            self.floors[written.name] = max(self.floors.get(written.name, 0), int(written.version))

    def begin_list(self):
        """Also in the middle of another, which has then failed."""
        self.store.begin_list("")
        self.listing = list(self.live.values()), len(self.events)

    def follow(self):
        if self.listing and self.listing[0]:
            self.store.listed("", [self.listing[0].pop()])
        elif self.listing:
            self.delivered, self.listing = self.listing[1], None
            self.store.end_list("", str(self.delivered))
        elif self.delivered < len(self.events):
            self.store.watched("", *self.events[self.delivered])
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
        if known := self.store.objects.get(("shop", name)):
            return int(known.version)
        gone = (int(each.version) for event, each in self.events if (event, each.name) == ("DELETED", name))
        return max(gone, default=0)


def test_any_interleaving_ends_at_the_newest_state_and_never_undoes_our_write():
    for seed in range(1500):
        world = World(seed)
        for _ in world.steps():
            assert all(world.shown_version(name) >= floor for name, floor in world.floors.items()), seed
        assert {each.name: each for each in world.store.objects.values()} == world.live, seed


def test_subscribers_and_indexes_follow_every_change():
    def parity(each):
        return [1] if int(each.version) % 2 else []

    for seed in range(200):
        world, mirror = World(seed), {}
        for _ in world.steps():
            odd = {each.key for each in world.store.objects.values() if parity(each)}
            assert {each.key for each in world.store.indexed(parity, 1)} == odd, seed
        for old, new in world.changes:
            assert mirror.pop((old or new).key, None) == old != new, seed
            mirror |= {new.key: new} if new else {}
        assert mirror == world.store.objects, seed


def test_a_write_is_dispatched_at_once_and_its_echo_is_not():
    store, changes = subscribed()
    store.written(at(5))
    assert changes == [(None, at(5))]
    store.watched("", "ADDED", at(5))
    relist(store, 6, at(5))
    assert len(changes) == 1


def test_a_relist_is_believed_after_the_server_was_restored_to_an_older_state():
    store, _ = subscribed()
    relist(store, 90, at(80), at(81, name="b"))
    relist(store, 10, at(5))
    store.watched("", "MODIFIED", at(11))
    assert store.objects == {KEY: at(11)}


def test_a_relist_of_one_namespace_leaves_the_others_alone():
    store, _ = subscribed(scopes=("shop", "open"))
    relist(store, 5, at(5), scope="shop")
    relist(store, 9, scope="open")
    store.written(at(7))
    assert store.objects == {KEY: at(7)}
    assert (store.covers("open"), store.covers("closed")) == (True, False)


def test_versions_that_are_not_numbers_are_taken_in_order_of_arrival():
    store, _ = subscribed()
    store.watched("", "ADDED", at("zz"))
    store.written(at("aa"))
    assert store.objects[KEY].version == "aa"


def test_a_body_is_held_only_while_it_is_wanted_and_filling_it_is_no_change():
    wanted = set()
    store, changes = subscribed(lambda each: each.name in wanted)
    relist(store, 9, at(5))
    assert store.objects[KEY].body is None
    wanted.add("a")
    store.written(at(5))
    assert (store.objects[KEY], len(changes)) == (at(5), 1)
    wanted.clear()
    store.drop_unwanted_bodies()
    assert store.objects[KEY].body is None


@pytest.mark.filterwarnings("ignore:Remove `format_exc_info`")
def test_a_subscriber_that_crashes_keeps_no_event_from_the_others():
    store, changes = subscribed()
    store.subscribers.insert(0, Subscriber(lambda _: False, lambda *_: 1 / 0))
    store.written(at(5))
    assert changes == [(None, at(5))]
