"""The search for the fields that make an update invalid removes those and no more."""

import pytest

from metacontroller.model.errors import ApiError
from metacontroller.plan.fields import merge, paths
from metacontroller.plan.update import conflicts
from tests.unit.plan.fields.schemas import SCHEMA


def resolve(body, desired, objections):
    """`objections` gives the causes for a body. Returns the resolution and the number of dry runs."""
    tried = []

    def attempt(removed):
        tried.append(paths.without(body, removed))
        causes = tuple(objections(tried[-1]))
        return ApiError(422, "Invalid", "invalid", causes) if causes else tried[-1]
        yield

    with pytest.raises(StopIteration) as done:
        next(conflicts.resolve(body, merge.unmentioned_paths(body, desired, SCHEMA), SCHEMA, attempt))
    return done.value.value, len(tried)


def two_handlers(body):
    if "exec" in body["probe"]:
        yield "probe.httpGet", "Forbidden: may not specify more than 1 handler type"


PROBED = {"probe": {"httpGet": {}, "exec": {}, "timeout": 5}, "far": 1}


def test_a_sibling_that_conflicts_goes_and_the_others_stay():
    found, _ = resolve(PROBED, {"probe": {"httpGet": {}}}, two_handlers)
    assert paths.listed(found.removed) == "probe.exec"


def test_one_entry_among_a_thousand_is_found_by_halving():
    def objections(body):
        return [("data[k617]", "duplicate key")] if "k617" in body["options"] else []

    found, count = resolve({"options": {f"k{n}": "" for n in range(1000)}}, {}, objections)
    assert paths.listed(found.removed) == "options.k617"
    assert count <= 22


def test_anothers_sidecar_loses_the_item_at_fault_and_stays():
    def objections(body):
        if len(body["containers"]) == 2 and len(body["containers"][1]["env"]) == 2:
            yield "containers[1].env[1].name", "Not found"

    body = {"containers": [{"name": "app"}, {"name": "mesh", "env": [{"name": "a"}, {"name": "b"}]}]}
    found, _ = resolve(body, {"containers": [{"name": "app"}]}, objections)
    assert paths.listed(found.removed) == "containers[name=mesh].env[name=b]"


def test_an_immutable_field_is_told_from_a_conflict_beside_it():
    def objections(body):
        return [*two_handlers(body), ("selector", "field is immutable")]

    found, _ = resolve(PROBED, {"probe": {"httpGet": {}}}, objections)
    assert found == (None, (("selector", "field is immutable"),))


@pytest.mark.parametrize("field", ["size", ""])
def test_nothing_goes_if_no_removal_helps(field):
    found, _ = resolve(PROBED, {"probe": {"httpGet": {}}}, lambda _: [(field, "may not shrink")])
    assert found == (None, ((field, "may not shrink"),))


def test_a_search_gives_up_rather_than_remove_more_than_it_must():
    def objections(body):
        return [("other", "no")] if any(int(key) % 2 for key in body["options"]) else []

    found, count = resolve({"options": {str(n): "" for n in range(200)}}, {}, objections)
    assert found.removed is None
    assert count <= conflicts.MAX_DRY_RUNS


def test_others_data_does_not_go_to_make_room():
    def objections(body):
        return [("options", "Too long: may not be more than 1 MiB")] if len(body["options"]) > 1 else []

    found, count = resolve({"options": {"ours": "", "theirs": ""}}, {"options": {"ours": ""}}, objections)
    assert (found.removed, count) == (None, 1)
