"""What explains a reply that takes a parent's data away, and what is held when nothing does."""

import pytest
from msgspec.structs import replace

from metacontroller.model.objects import CONFIG_MAPS, PODS, SECRETS, Resource
from metacontroller.plan.core.baseline import UNKNOWN, UNRECORDED, Standing
from tests.builders import CLAIMS, PREFIX, STATEFUL_SETS, TERMINATING, body, cached_object, stored
from tests.unit.plan.syncs import FINALIZER, child, controller, created, planned, snapshot, steps

JOBS = Resource("batch/v1", "jobs", "Job", True, True)
KEEP = {"updateStrategy": {"method": "OnDelete"}}
SPEC = controller(dict.fromkeys([CLAIMS, SECRETS, CONFIG_MAPS, PODS, JOBS], KEEP))
CLAIM, SECRET, CONFIG = body(CLAIMS, "data"), body(SECRETS, "password"), body(name="settings")
SOURCE = {SECRETS: [cached_object(SECRETS, "source")]}


def baseline_of(seen, *bodies):
    baseline = planned(seen, *bodies).baseline
    assert baseline.standing is Standing.WANTED
    return baseline


def held(plan):
    return [deletion.obj.name for deletion in plan.held]


def circumstances(pod="Running", job=None, config=True, meta=None, related=SOURCE, **parent):
    others = [child("pod", PODS, status={"phase": pod}), child("job", JOBS, status=job or {"active": 1})]
    children = created(SPEC, CLAIM, *[CONFIG][:config])
    seen = snapshot(SPEC, *children, *others, meta={"generation": 1} | (meta or {}), **parent)
    return seen._replace(related=related)


OTHERS = CONFIG, body(PODS, "pod"), body(JOBS, "job")


@pytest.mark.parametrize(
    ("change", "explains"),
    [
        ({}, False),
        ({"status": {"phase": "ours"}, "meta": {"resourceVersion": "2"}}, False),
        ({"meta": {"annotations": {f"{PREFIX}inventory-composite-sites": "{}"}}}, False),
        ({"meta": {"finalizers": ["example.com/other"]}}, False),
        ({"pod": "Pending"}, False),
        ({"job": {"active": 2}}, False),
        ({"meta": {"generation": 2}}, True),
        ({"meta": {"labels": {"tier": "gold"}}}, True),
        ({"meta": {"annotations": {"backup": "off"}}}, True),
        ({"config": False}, True),
        ({"pod": "Succeeded"}, True),
        ({"job": {"succeeded": 1}}, True),
        ({"job": {"conditions": [{"type": "Failed", "status": "True"}]}}, True),
        ({"related": {SECRETS: []}}, True),
        ({"related": {SECRETS: [cached_object(SECRETS, "source", {"resourceVersion": "2"})]}}, True),
    ],
)
def test_what_explains_the_deletion_of_a_claim(change, explains):
    baseline = baseline_of(circumstances(), CLAIM, *OTHERS)
    plan = planned(circumstances(**change)._replace(baseline=baseline), *OTHERS)
    assert ("delete data" in steps(plan), held(plan)) == (explains, [] if explains else ["data"])
    # The explanation must last until the claim is gone, which may take several syncs.
    assert (plan.baseline is None) == explains


@pytest.mark.parametrize(("due", "expected"), [(-1, []), (1, ["data"])])
def test_a_time_that_the_hook_asked_for_explains_once_it_has_come(due, expected):
    baseline = baseline_of(circumstances(), CLAIM, *OTHERS)._replace(due=due)
    assert held(planned(circumstances()._replace(baseline=baseline), *OTHERS)) == expected


def test_a_hold_ends_by_a_new_approval_or_a_better_reply_and_not_by_a_later_edit():
    seen = circumstances()._replace(approval="old")
    hold = planned(seen._replace(baseline=baseline_of(seen, CLAIM, *OTHERS)), *OTHERS).baseline
    edited = circumstances(meta={"generation": 2})._replace(baseline=hold)
    assert held(planned(edited._replace(approval="old"), *OTHERS)) == ["data"]
    assert held(planned(edited._replace(approval=""), *OTHERS)) == ["data"]
    assert baseline_of(edited, CLAIM, *OTHERS)
    _, deletion = planned(edited._replace(approval="new"), *OTHERS).steps
    assert (deletion.deletion.obj.name, deletion.counts) == ("data", False)


def test_a_renamed_claim_stays_held_once_its_successor_exists():
    renamed = body(CLAIMS, "renamed")
    before = snapshot(SPEC, *created(SPEC, CLAIM))
    hold = planned(before._replace(baseline=baseline_of(before, CLAIM)), renamed).baseline
    both = snapshot(SPEC, *created(SPEC, CLAIM, renamed))._replace(baseline=hold)
    assert held(planned(both, renamed)) == ["data"]
    assert held(planned(both, CLAIM)) == ["renamed"]


@pytest.mark.parametrize(("generation", "expected"), [(1, ["data"]), (2, [])])
@pytest.mark.parametrize("kinds", [(CLAIMS,), (CLAIMS, CONFIG_MAPS, PODS)])
def test_a_rule_that_comes_or_goes_explains_nothing(kinds, generation, expected):
    def seen_by(resources, generation):
        spec = controller(dict.fromkeys(resources, KEEP))
        objects = *created(SPEC, CLAIM, CONFIG), child("pod", PODS)
        return snapshot(spec, *objects, meta={"generation": generation})

    baseline = baseline_of(seen_by((CLAIMS, CONFIG_MAPS), 1), CLAIM, CONFIG)
    plan = planned(seen_by(kinds, generation)._replace(baseline=baseline))
    assert [name for name in held(plan) if name == "data"] == expected


def test_a_customize_hook_that_no_longer_asks_for_a_kind_explains_nothing():
    baseline = baseline_of(circumstances(), CLAIM, *OTHERS)
    assert held(planned(circumstances(related={})._replace(baseline=baseline), *OTHERS)) == ["data"]


def volatile(when_deleted):
    return body(
        STATEFUL_SETS, "db", spec={"persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted}}
    )


@pytest.mark.parametrize(
    ("rules", "before", "after", "expected"),
    [
        ({SECRETS: {}, CONFIG_MAPS: {}}, [SECRET, CONFIG], [], ["password", "settings"]),
        ({SECRETS: {}, CONFIG_MAPS: {}}, [SECRET, CONFIG], [SECRET], []),
        ({SECRETS: {}}, [SECRET, body(SECRETS, "other")], [SECRET], []),
        ({CLAIMS: {}}, [CLAIM], [body(CLAIMS, "renamed")], ["data"]),
        ({CLAIMS: {"deletionPolicy": "Delete"}}, [CLAIM], [], []),
        ({CLAIMS: {"ignoreDeletionLimit": True}}, [CLAIM], [], ["data"]),
        ({CLAIMS: {}, CONFIG_MAPS: {"ignoreDeletionLimit": True}}, [CLAIM, CONFIG], [], ["data"]),
        ({CLAIMS: {"deletionPolicy": "Delete"}, SECRETS: {}}, [CLAIM, SECRET], [], ["password"]),
        ({STATEFUL_SETS: {}}, [volatile("Delete")], [], ["db"]),
        ({STATEFUL_SETS: {}}, [volatile("Retain")], [], []),
    ],
)
def test_which_deletions_of_a_reply_are_held(rules, before, after, expected):
    spec = controller(rules)
    plan = planned(snapshot(spec, *created(spec, *before)), *after)
    deleted = [step.removeprefix("delete ") for step in steps(plan) if step.startswith("delete")]
    dropped = [each["metadata"]["name"] for each in before if each not in after]
    assert (held(plan), deleted) == (expected, [name for name in dropped if name not in expected])


def test_a_claim_that_was_never_returned_does_not_hide_the_loss_of_all_others():
    seen = snapshot(SPEC, *created(SPEC, CLAIM), child("theirs", CLAIMS))
    assert held(planned(seen)) == ["data"]


def test_a_finalize_hook_may_delete_data():
    spec = controller({CLAIMS: {}}, hooks=("sync", "finalize"))
    seen = snapshot(spec, *created(spec, CLAIM), meta=TERMINATING | {"finalizers": [FINALIZER]})
    assert "delete data" in steps(planned(seen))


def written(second, manager="kubectl"):
    return {"manager": manager, "time": f"1970-01-01T00:00:{second}Z"}


@pytest.mark.parametrize(
    ("meta", "status", "related", "after_a_crash", "after_an_upgrade"),
    [
        ({"managedFields": [written(10)]}, {"observedGeneration": 1}, {}, False, False),
        ({"managedFields": [written(30) | {"subresource": "status"}]}, {}, {}, False, False),
        ({"managedFields": [written(30)]}, {}, {}, True, True),
        ({"managedFields": [written(30), written(40, "metacontroller")]}, {}, {}, False, True),
        ({"generation": 2}, {"observedGeneration": 1}, {}, True, True),
        ({"generation": 2}, {"observedGeneration": 2}, {}, False, False),
        ({}, {}, {SECRETS: []}, False, True),
        ({}, {}, {SECRETS: [cached_object(SECRETS, meta={"managedFields": [written(30)]})]}, True, True),
    ],
)
def test_without_a_baseline_the_traces_of_changes_decide(
    meta, status, related, after_a_crash, after_an_upgrade
):
    claim = created(SPEC, CLAIM)[0].decode()
    claim["metadata"]["creationTimestamp"] = written(20)["time"]
    seen = snapshot(SPEC, stored(claim, CLAIMS), meta={"generation": 1} | meta, status=status)
    seen = seen._replace(related=related, now=60)
    deletes = [not planned(seen._replace(baseline=baseline)).held for baseline in (UNKNOWN, UNRECORDED)]
    assert deletes == [after_a_crash, after_an_upgrade]


@pytest.mark.parametrize(("generation", "expected"), [(1, ["data"]), (2, [])])
def test_after_an_upgrade_any_earlier_edit_explains_a_deletion_that_the_limit_may_have_held(
    generation, expected
):
    spec = controller({CLAIMS: {}}, deletionLimit={"count": 1, "windowSeconds": 60})
    claim = created(spec, CLAIM)[0].decode()
    claim["metadata"]["creationTimestamp"] = written(20)["time"]
    seen = snapshot(spec, stored(claim, CLAIMS), meta={"generation": generation})
    assert held(planned(seen._replace(baseline=UNRECORDED, now=10**6))) == expected


def test_the_observed_generation_in_a_status_that_is_not_ours_explains_nothing():
    spec = controller({CLAIMS: {}}, decorator=True)
    seen = snapshot(spec, *created(spec, CLAIM), meta={"generation": 2}, status={"observedGeneration": 1})
    assert held(planned(seen)) == ["data"]


def test_the_baseline_of_a_parent_that_is_a_secret_does_not_depend_on_its_values():
    def baseline(version, password):
        seen = snapshot(SPEC, *created(SPEC, CLAIM))
        meta = {"resourceVersion": version}
        parent = cached_object(SECRETS, "web", meta, data={"password": password})
        return baseline_of(seen._replace(owner=replace(seen.owner, resource=SECRETS, parent=parent)), CLAIM)

    assert baseline("1", "YQ==") == baseline("1", "Yg==") != baseline("2", "Yg==")
