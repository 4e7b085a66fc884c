"""Nothing that is retained, held, not ours or full of data gets past the deletion decision."""

import random

import pytest

from metacontroller.model.errors import Conflict
from metacontroller.model.objects import CONFIG_MAPS, NAMESPACES, SECRETS
from metacontroller.plan.core import last_applied
from metacontroller.plan.core.deletion import Cause, Deletion, review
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


def deletion(resource=CONFIG_MAPS, cause=Cause.UNWANTED, name="a", meta=None, policy="Delete", **fields):
    child = cached_object(resource, name, owned() if meta is None else meta, **fields)
    return Deletion(resource, child, rule(resource, deletionPolicy=policy), cause, "a reason")


def test_for_any_deletions_exactly_our_own_unretained_children_go():
    for seed in range(1000):
        chance, deletions, free = random.Random(seed), [], []
        for name in "abcdef":
            link, going = chance.choice(OURS * 4 + NOT_OURS), chance.choice([{}, {}, {}, TERMINATING])
            policy = chance.choice(["Delete", "Delete", "Retain"])
            resource = chance.choice([CONFIG_MAPS, STATEFUL_SETS])
            deletions.append(deletion(resource, chance.choice(CAUSES), name, link | going, policy))
            if link in OURS and not going and policy == "Delete":
                free.append(deletions[-1])
        ending = chance.choice([{}, {}, TERMINATING])
        allowed = review(owner(ending), deletions).allowed
        assert [each.deletion for each in allowed] == free, seed
        assert [each.counts for each in allowed] == [not ending] * len(free), seed


@pytest.mark.parametrize(
    ("cause", "propagation"), [(Cause.UNWANTED, "Background"), (Cause.IMMUTABLE_KEEP_PODS, "Orphan")]
)
def test_a_delete_is_for_the_very_object_that_was_judged(cause, propagation):
    (checked,) = review(owner(), [deletion(STATEFUL_SETS, cause)]).allowed
    write = checked.write()
    assert (write.verb, write.key, write.reason) == ("delete", ("shop", "a"), "a reason")
    assert write.body == {
        "propagationPolicy": propagation,
        "preconditions": {"uid": "uid-a", "resourceVersion": "1"},
    }


@pytest.mark.parametrize("cause", CAUSES)
def test_a_retained_child_fails_the_sync_only_if_it_blocks_a_change(cause):
    (problem,) = review(owner(), [deletion(cause=cause, meta=tracked(), policy="Retain")]).problems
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
    verdict = review(owner(), [deletion(resource, Cause.IMMUTABLE, spec=spec)])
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
        live = last_applied.recorded(live, body(resource, recorded_name))
    wish = Deletion(resource, stored(live, resource), rule(resource), Cause.UNWANTED, "a reason")
    verdict = review(owner(parent), [wish], returned)
    assert bool(verdict.allowed) is deleted
    assert [each.failing for each in verdict.problems] == ([] if deleted else [False])


def test_our_own_bookkeeping_does_not_count_against_the_limit():
    (checked,) = review(owner(), [deletion(cause=Cause.BOOKKEEPING)]).allowed
    assert not checked.counts


@pytest.mark.parametrize(
    ("meta", "deleted"),
    [
        pytest.param(owned(), True, id="only its status changed"),
        pytest.param(owned() | {"generation": 2}, False, id="edited"),
        pytest.param(owned() | {"uid": "another"}, False, id="replaced"),
        pytest.param(owned() | TERMINATING, False, id="going anyway"),
        pytest.param(owned(uid="other"), False, id="given away"),
        pytest.param({}, False, id="orphaned"),
    ],
)
def test_a_newer_version_of_a_child_is_deleted_only_if_it_is_as_good(meta, deleted):
    (checked,) = review(owner(), [deletion()]).allowed
    newer = cached_object(meta=meta | {"resourceVersion": "2"})
    if deleted:
        assert checked.on_version(newer).write().body["preconditions"]["resourceVersion"] == "2"
    else:
        with pytest.raises(Conflict, match="ConfigMap shop/a changed"):
            checked.on_version(newer)
