"""Which parents are on the canary, and which hooks they call."""

import pytest

from metacontroller.model.errors import InvalidSpec
from metacontroller.plan.canary import hooks_for, is_on_canary, why_on_canary
from tests.builders import SITES, cached_object
from tests.unit.plan.syncs import controller

NEW = {"webhook": {"url": "http://new"}}
FIRST = {"matchLabels": {"ring": "first"}}
CHOSEN = cached_object(SITES, "chosen", {"labels": {"ring": "first"}})
OTHER = cached_object(SITES, "other")


def spec_with(**canary):
    return controller(hooks=("sync", "finalize"), canary={"hooks": {"sync": NEW}, **canary}).spec


@pytest.mark.parametrize(
    ("canary", "parent", "why"),
    [
        ({}, CHOSEN, None),
        ({"parentSelector": FIRST}, CHOSEN, "its labels match canary.parentSelector"),
        ({"parentSelector": FIRST}, OTHER, None),
        ({"parentSelector": {}}, OTHER, "its labels match canary.parentSelector"),
        ({"parentSelector": FIRST, "percent": 100}, OTHER, "it is among the 100% of canary.percent"),
    ],
)
def test_a_parent_is_chosen_by_labels_or_by_share(canary, parent, why):
    assert why_on_canary(spec_with(**canary), parent) == why


def test_raising_the_share_only_adds_parents_and_about_that_many():
    parents = [cached_object(SITES, f"site-{number}") for number in range(1000)]
    earlier = set()
    for percent in (0, 1, 10, 50, 99, 100):
        spec = spec_with(percent=percent)
        chosen = {each.name for each in parents if is_on_canary(spec, each)}
        assert earlier <= chosen
        assert len(chosen) == pytest.approx(10 * percent, abs=40 if 0 < percent < 100 else 0)
        earlier = chosen


def test_the_share_is_the_same_in_every_release():
    web = cached_object(SITES, "web")
    assert [is_on_canary(spec_with(percent=each), web) for each in (30, 31)] == [False, True]


@pytest.mark.parametrize(("parent", "sync"), [(CHOSEN, "http://new"), (OTHER, "http://hook")])
def test_a_hook_that_the_canary_does_not_name_is_the_usual_one(parent, sync):
    hooks = hooks_for(spec_with(parentSelector=FIRST), parent)
    assert {name: hook.webhook.url for name, hook in hooks.items()} == {
        "sync": sync,
        "finalize": "http://hook",
    }


@pytest.mark.parametrize(
    ("canary", "message"),
    [
        ({"hooks": {"customize": NEW}}, "canary.hooks.customize has no hook to replace; set hooks.customize"),
        ({"hooks": {"sync": {}}}, "spec.canary.hooks: there is no hook to call"),
        ({"percent": 101}, "spec.canary.percent: must be less than or equal to 100"),
    ],
)
def test_an_invalid_canary_is_named(canary, message):
    with pytest.raises(InvalidSpec, match=message):
        spec_with(**canary)
