"""Nothing that is retained, held, not ours or full of data gets past the deletion decision."""

import random

import pytest

from metacontroller.model.objects import CONFIG_MAPS, NAMESPACES, SECRETS
from metacontroller.model.specs import DeletionLimit
from metacontroller.plan.apply import applied
from metacontroller.plan.ownership.deletion import Cause, Deletion, Limit, decide
from metacontroller.plan.ownership.limiter import DeletionLimiter
from tests.builders import (
    CLAIMS,
    CRDS,
    STATEFUL_SETS,
    TERMINATING,
    VOLUMES,
    body,
    cached_object,
    owned,
    owner,
    rule,
    stored,
    tracked,
)

OURS = [owned(), tracked()]
NOT_OURS = [
    {},
    owned(uid="other"),
    owned(controller=False),
    tracked("earlier"),
    tracked() | owned(uid="other"),
]
CAUSES = [Cause.UNWANTED, Cause.CHANGED, Cause.IMMUTABLE, Cause.IMMUTABLE_KEEP_PODS]


def removal(resource=CONFIG_MAPS, cause=Cause.UNWANTED, name="a", meta=None, policy="Delete", **fields):
    child = cached_object(resource, name, owned() if meta is None else meta, **fields)
    return Deletion(resource, child, rule(resource, deletionPolicy=policy), cause, "a reason")


def limit(count):
    limiter = DeletionLimiter()
    limiter.limit = DeletionLimit(count=count, windowSeconds=60)
    return Limit(limiter, "web", 0)


def test_for_any_removals_exactly_our_own_unretained_children_go_or_else_none():
    for seed in range(1000):
        chance, removals, free = random.Random(seed), [], []
        for name in "abcdef":
            link, going = chance.choice(OURS * 4 + NOT_OURS), chance.choice([{}, {}, {}, TERMINATING])
            policy = chance.choice(["Delete", "Delete", "Retain"])
            resource = chance.choice([CONFIG_MAPS, STATEFUL_SETS])
            removals.append(removal(resource, chance.choice(CAUSES), name, link | going, policy))
            if link in OURS and not going and policy == "Delete":
                free.append(removals[-1])
        count, ending = chance.choice([None, 0, 1, 2, 3]), chance.choice([{}, {}, TERMINATING])
        verdict = decide(owner(ending), removals, (), None if count is None else limit(count))
        held = count is not None and len(free) > count and not ending
        assert [each for each, _ in verdict.allowed] == ([] if held else free), seed
        assert verdict.held == (free if held else []), seed


@pytest.mark.parametrize(
    ("cause", "propagation"), [(Cause.UNWANTED, "Background"), (Cause.IMMUTABLE_KEEP_PODS, "Orphan")]
)
def test_a_delete_is_for_the_very_object_that_was_judged(cause, propagation):
    ((_, write),) = decide(owner(), [removal(STATEFUL_SETS, cause)]).allowed
    assert (write.verb, write.key, write.reason) == ("delete", ("shop", "a"), "a reason")
    assert write.body == {
        "propagationPolicy": propagation,
        "preconditions": {"uid": "uid-a", "resourceVersion": "1"},
    }


@pytest.mark.parametrize("cause", CAUSES)
def test_a_retained_child_fails_the_sync_only_if_it_blocks_a_change(cause):
    (problem,) = decide(owner(), [removal(cause=cause, meta=tracked(), policy="Retain")]).problems
    assert "deletionPolicy: Retain" in problem.message
    assert problem.failing is (cause is not Cause.UNWANTED)


@pytest.mark.parametrize(
    ("resource", "when_deleted", "recreated"),
    [
        *((each, None, False) for each in (CLAIMS, VOLUMES, NAMESPACES, CRDS)),
        (STATEFUL_SETS, "Delete", False),
        (STATEFUL_SETS, "Retain", True),
        (SECRETS, None, True),
    ],
    ids=str,
)
def test_an_immutable_change_never_recreates_what_holds_data(resource, when_deleted, recreated):
    spec = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted}}
    verdict = decide(owner(), [removal(resource, Cause.IMMUTABLE, spec=spec)])
    assert (bool(verdict.allowed), bool(verdict.problems)) == (recreated, not recreated)


@pytest.mark.parametrize("resource", [CLAIMS, SECRETS], ids=str)
@pytest.mark.parametrize(
    ("recorded_name", "returned", "parent", "deleted"),
    [
        pytest.param(None, (), {}, False, id="never returned"),
        pytest.param("original", (), {}, False, id="a copy of one that was"),
        pytest.param("a", (), {}, True, id="recorded as applied"),
        pytest.param(None, ("uid-a",), {}, True, id="remembered as returned"),
        pytest.param(None, (), TERMINATING, True, id="the parent is going"),
    ],
)
def test_a_claim_or_secret_is_pruned_only_if_it_was_returned(
    resource, recorded_name, returned, parent, deleted
):
    live = body(resource, meta=owned())
    if recorded_name:
        live = applied.recorded(live, body(resource, recorded_name))
    wish = Deletion(resource, stored(live, resource), rule(resource), Cause.UNWANTED, "a reason")
    verdict = decide(owner(parent), [wish], returned)
    assert bool(verdict.allowed) is deleted
    assert [each.failing for each in verdict.problems] == ([] if deleted else [False])


def test_our_own_bookkeeping_does_not_count_against_the_limit():
    assert len(decide(owner(), [removal(cause=Cause.BOOKKEEPING)], (), limit(0)).allowed) == 1
