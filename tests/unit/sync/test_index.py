"""The indexed lookups give what a plain scan gives."""

import random

import pytest

from metacontroller.kube.cache import Cache
from metacontroller.model import selectors
from metacontroller.model.objects import CONFIG_MAPS
from metacontroller.plan.related import Query
from metacontroller.sync import index
from tests.builders import NAMESPACE_LABELS, VOLUMES, cached_object, owned

TERMS = ["x=1", "x=", "y=2", "x in (1,2,2)", "y in (1,)", "x!=1", "y", "!x", "y notin (,2,2)"]
labels_of = NAMESPACE_LABELS.get


def random_entry(chance, resource, version=1):
    meta = {
        "resourceVersion": str(version),
        "labels": {key: chance.choice(["", "1", "2"]) for key in "xy" if chance.random() < 0.7},
        "namespace": chance.choice([*NAMESPACE_LABELS, "unknown"]) if resource.namespaced else "",
    }
    return cached_object(resource, chance.choice("abcd"), meta | chance.choice([{}, owned()]))


def random_query(chance, resource):
    namespace = chance.choice(["", "", "shop", "open"]) if resource.namespaced else ""
    if chance.random() < 0.25:
        return Query(resource, namespace, tuple(sorted(chance.sample("abcz", 2))))
    across = resource.namespaced and not namespace and chance.random() < 0.5
    return Query(
        resource,
        namespace,
        labels=selectors.parse(",".join(chance.sample(TERMS, chance.randrange(3)))),
        namespaces=selectors.parse(chance.choice(["", "shared=yes"])) if across else None,
    )


@pytest.mark.parametrize("few", [0, 2, 100])
def test_select_finds_what_a_scan_finds_while_the_store_changes(monkeypatch, few):
    monkeypatch.setattr(index, "_FEW", few)
    for seed in range(60):
        chance = random.Random(seed)
        store = Cache(chance.choice([CONFIG_MAPS, CONFIG_MAPS, VOLUMES]))
        for version in range(1, 60):
            event = chance.choice(["MODIFIED", "MODIFIED", "DELETED"])
            store.watched("", event, random_entry(chance, store.resource, version))
            query = random_query(chance, store.resource)
            orphans_only = not query.names and chance.random() < 0.3
            scanned = [
                each.key
                for each in store.objects.values()
                if query.matches(each, labels_of) and not (orphans_only and each.controller_ref)
            ]
            found = index.select(store, query, labels_of, orphans_only=orphans_only)
            assert sorted(each.key for each in found) == sorted(scanned), (seed, query)


def test_interests_find_the_parents_that_a_scan_finds_while_queries_change():
    for seed in range(60):
        chance, interests, asked = random.Random(seed), index.DependencyIndex(labels_of), {}
        for _ in range(50):
            parent, resource = chance.randrange(6), chance.choice([CONFIG_MAPS, VOLUMES])
            asked[parent] = [random_query(chance, resource) for _ in range(chance.randrange(3))]
            interests.replace(parent, asked[parent])
            old, new = random_entry(chance, resource), random_entry(chance, resource)
            before, after = (
                {
                    parent
                    for parent, queries in asked.items()
                    if any(query.resource == resource and query.matches(each, labels_of) for query in queries)
                }
                for each in (old, new)
            )
            assert set(interests.parents(resource, old, None, new)) == before | after, seed
            assert interests.wants(resource, new) == bool(after), seed


def test_relabelling_a_namespace_concerns_the_parents_that_gain_or_lose_it():
    interests = index.DependencyIndex(labels_of)
    for parent, text in {"loses": "shared=no", "gains": "shared=yes", "keeps": "shared"}.items():
        interests.add(parent, Query(CONFIG_MAPS, namespaces=selectors.parse(text)))
    old, new = (cached_object(meta={"labels": {"shared": value}}) for value in ("no", "yes"))
    assert set(interests.parents_of_namespace(old, new)) == {"loses", "gains"}
    interests.replace("gains")
    assert interests.parents_of_namespace(None, new) == ["keeps"]


@pytest.mark.parametrize("term", ["feeds-{}=yes", "feeds-{}", "app=shop,name=n{}"])
def test_a_selector_for_each_parent_costs_no_scan_and_no_index_for_each(monkeypatch, term):
    store, interests, tested = Cache(CONFIG_MAPS), index.DependencyIndex(labels_of), []
    queries = [Query(CONFIG_MAPS, "shop", labels=selectors.parse(term.format(n))) for n in range(100)]
    for n, query in enumerate(queries):
        labels = {f"feeds-{n}": "yes", "app": "shop", "name": f"n{n}"}
        store.watched("", "ADDED", cached_object(name=f"n{n}", meta={"labels": labels}))
        interests.add(n, query)
    monkeypatch.setattr(Query, "matches", lambda *_: tested.append(1) or True)
    for query in queries:
        (found,) = index.select(store, query, labels_of)
    assert 99 in interests.parents(CONFIG_MAPS, found)
    assert len(tested) <= 102
    assert len(store._indexes) <= 3


@pytest.mark.parametrize("term", ["tier notin (spare,n{})", "!tier,name!=n{}", "app=shop,!tier,!n{}"])
def test_an_object_is_not_matched_against_the_selectors_that_its_labels_rule_out(monkeypatch, term):
    interests, tested = index.DependencyIndex(labels_of), []
    for n in range(100):
        interests.add(n, Query(CONFIG_MAPS, "shop", labels=selectors.parse(term.format(n))))
    interests.add("open", Query(CONFIG_MAPS, "shop", labels=selectors.parse("tier!=other")))
    monkeypatch.setattr(Query, "matches", lambda *_: tested.append(1) or True)
    spare = cached_object(meta={"labels": {"app": "shop", "tier": "spare"}})
    assert interests.parents(CONFIG_MAPS, spare) == ["open"]
    assert len(tested) == 1
    for parent in [*range(100), "open"]:
        interests.replace(parent)
    assert not interests._excluding
