"""The steps that a reply leads to, in their order, and the status that follows them."""

import pytest

from metacontroller.model.errors import ApiError, Conflict, HookFailed
from metacontroller.model.objects import CONFIG_MAPS, NAMESPACES, REVISIONS, SECRETS
from metacontroller.model.reports import Reason
from metacontroller.plan.core import revisions
from metacontroller.plan.core.outcome import Outcome, Refusal
from metacontroller.plan.core.parent_edits import edit_status
from metacontroller.plan.core.pending import Pending
from metacontroller.plan.core.plan import Plan, StatusInputs, side_by_side
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import CheckView, DryRun, FindCached, FindResource, ReadBody
from metacontroller.plan.retries import plan_retries
from metacontroller.plan.sync import plan_conclusion, plan_sync
from tests.builders import OUTSIDE_FINALIZER, TERMINATING, body, cached_object, owned, stored, tracked
from tests.unit.plan.syncs import (
    ECHO,
    FINALIZER,
    SHARED,
    answered,
    child,
    config,
    controller,
    created,
    planned,
    reply_of,
    snapshot,
    steps,
)

IN_PLACE = {"updateStrategy": {"method": "InPlace"}}
FINALIZE = ("sync", "finalize")
DELETED = TERMINATING | {"finalizers": [FINALIZER]}
RELEASE = "remove compositecontroller-sites"


def reasons(plan):
    return [each.reason for each in plan.problems]


@pytest.mark.parametrize(
    ("method", "reply", "expected"),
    [
        ("InPlace", {"a": "1", "b": "1"}, []),
        ("InPlace", {"a": "2", "b": "1", "c": "1"}, ["update a", "create c"]),
        ("InPlace", {"c": "1", "a": "2"}, ["admit 1", "delete b", "create c", "update a"]),
        ("Recreate", {"a": "2"}, ["admit 2", "delete b", "recreate a"]),
        ("OnDelete", {"a": "2", "b": "2"}, []),
    ],
)
def test_deletions_are_admitted_together_and_come_before_the_other_writes(method, reply, expected):
    spec = controller({CONFIG_MAPS: {"updateStrategy": {"method": method}}})
    seen = snapshot(spec, *created(spec, config("a", v="1"), config("b", v="1")))
    assert steps(planned(seen, *(config(name, v=v) for name, v in reply.items()), answers=ECHO)) == expected


def test_what_others_need_is_created_first():
    spec = controller({CONFIG_MAPS: {}, NAMESPACES: {}})
    seen = snapshot(spec, meta={"namespace": ""})
    assert steps(planned(seen, config("a", "new"), body(NAMESPACES, "new"))) == ["create new", "create a"]


def test_a_child_that_is_known_to_be_in_sync_is_not_compared_again():
    spec = controller({CONFIG_MAPS: IN_PLACE})
    (live,) = created(spec, config("a", v="1"))
    known = planned(snapshot(spec, live), config("a", v="1")).cache.in_sync
    unreadable = snapshot(spec, live)._replace(children={CONFIG_MAPS: [live.compact(keep_body=False)]})
    assert planned(unreadable, config("a", v="1"), known=known).cache.in_sync == known != {}
    assert planned(snapshot(spec), known=known).cache.in_sync == {}


def test_an_unfit_child_makes_the_whole_reply_fail():
    seen = snapshot(controller(generateSelector=False), spec={"selector": {"matchLabels": {"app": "web"}}})
    with pytest.raises(HookFailed, match="do not match"):
        planned(seen, config("a"))


@pytest.mark.parametrize(
    "mistaken", [config("a", "closed"), config("a") | {"kind": "Configmap"}], ids=["namespace", "kind"]
)
def test_a_child_that_cannot_be_spares_the_observed_one_of_its_name(mistaken):
    plan = planned(snapshot(controller(), child("a"), child("b")), mistaken, answers={FindResource: None})
    assert (steps(plan), reasons(plan)) == (["admit 1", "delete b"], ["SyncError"])


@pytest.mark.parametrize(("exists", "expected"), [(False, ["create a"]), (True, [])])
def test_a_child_of_an_undeclared_kind_is_only_created(exists, expected):
    answers = {FindResource: SECRETS, DryRun: ApiError(409, "AlreadyExists", "") if exists else {}}
    plan = planned(snapshot(controller()), body(SECRETS), answers=answers)
    assert (steps(plan), reasons(plan)) == (expected, ["ChildUnmanaged"])


@pytest.mark.parametrize(
    ("policy", "obstacle", "expected", "problems", "conflict"),
    [
        ("Never", cached_object(), ["create b"], ["ChildConflict"], False),
        ("IfUnowned", cached_object(), ["adopt a", "create b"], [], False),
        ("IfUnowned", cached_object(meta=owned(uid="other")), ["create b"], ["ChildConflict"], False),
        ("Never", child(), ["create b"], [], True),
    ],
)
def test_a_name_that_is_taken_stops_only_that_child(policy, obstacle, expected, problems, conflict):
    answers = {FindCached: lambda asked: obstacle if asked.key[1] == "a" else None, ReadBody: obstacle}
    seen = snapshot(controller({CONFIG_MAPS: {"adoptionPolicy": policy}}))
    plan = planned(seen, config("a"), config("b"), answers=answers)
    assert (steps(plan), reasons(plan), bool(plan.conflict)) == (expected, problems, conflict)


def test_a_child_that_changes_during_its_dry_run_stops_only_itself():
    def changed(_):
        raise Conflict("a changed")

    spec = controller({CONFIG_MAPS: {"updateStrategy": {"method": "Recreate"}}})
    seen = snapshot(spec, *created(spec, config("a", v="1")))
    plan = planned(seen, config("a", v="2"), config("b"), answers={DryRun: changed})
    assert (steps(plan), plan.conflict) == (["create b"], "a changed")


@pytest.mark.parametrize(
    ("meta", "expected", "problems"),
    [
        ({}, ["create marker", "add outside-sites", "create near", "create far"], []),
        # A controller of the same name has added it, and has a marker of its own.
        (
            {"finalizers": [OUTSIDE_FINALIZER]},
            ["create marker", "add outside-sites", "create near", "create far"],
            [],
        ),
        (DELETED, ["create near"], ["SyncError"]),
    ],
)
def test_an_outside_child_is_written_only_under_our_finalizer(meta, expected, problems):
    seen = snapshot(controller({CONFIG_MAPS: SHARED}, hooks=FINALIZE), meta=meta)
    plan = planned(seen, config("near"), config("far", "open"))
    assert (steps(plan), reasons(plan)) == (expected, problems)
    needs = {step.key[1]: step.needs_finalizer for step in plan.stages[-1].steps}
    assert needs.items() <= {"near": None, "far": OUTSIDE_FINALIZER}.items()


def test_only_the_first_outside_child_needs_the_orphan_marker_to_be_made():
    spec = controller({CONFIG_MAPS: SHARED})
    first = config("far", "open")
    seen = snapshot(spec, *created(spec, first), meta={"finalizers": [OUTSIDE_FINALIZER]})
    assert steps(planned(seen, first, config("next", "open"))) == ["edit metadata", "create next"]


def test_a_decorator_writes_to_its_object_first():
    seen = snapshot(controller(decorator=True))
    plan = planned(seen, config("a"), status={"n": 1}, labels={"a": "b"})
    assert steps(plan) == ["status", "edit metadata", "create a"]
    assert steps(plan_conclusion(seen, Outcome(plan))) == []


@pytest.mark.parametrize(
    ("meta", "finalized", "expected"),
    [
        (DELETED, False, ["admit 1", "delete a"]),
        (DELETED, True, [RELEASE]),
        (TERMINATING | {"finalizers": [FINALIZER, "foregroundDeletion"]}, False, []),
        ({"finalizers": [FINALIZER]}, True, ["admit 1", "delete a"]),
    ],
)
def test_finalize_replies(meta, finalized, expected):
    seen = snapshot(controller(hooks=FINALIZE), child(), meta=meta)
    assert steps(planned(seen, finalized=finalized)) == expected


def test_a_retained_child_that_a_finalize_reply_leaves_out_is_hidden_from_the_next_call():
    spec = controller({CONFIG_MAPS: {"deletionPolicy": "Retain"}}, hooks=FINALIZE)
    plan = planned(snapshot(spec, cached_object(meta=tracked()), meta=DELETED))
    assert (steps(plan), reasons(plan), plan.decisions.hidden) == ([], [], {"uid-a"})
    assert Pending.NEXT_STEP in plan.pending


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        ({}, ["status Synced", RELEASE]),
        ({"problems": [Problem("ChildKept", "", failing=False)]}, ["status Synced", RELEASE]),
        ({"problems": [Problem("SyncError", "")]}, ["status ApplyFailed"]),
        ({"problems": [Problem(Reason.CHILD_CONFLICT, "")]}, ["status ChildConflict"]),
        ({"held": ["ConfigMap shop/a"]}, ["status DeletionsHeld"]),
        ({"conflict": "changed"}, ["status "]),
        ({"pending": frozenset({Pending.YIELDED})}, ["status Waiting"]),
    ],
)
def test_the_status_tells_the_outcome_and_a_parent_that_opts_out_goes_only_after_a_clean_one(
    outcome, expected
):
    seen = snapshot(controller(parent={"syncedCondition": True}))
    assert (
        steps(plan_conclusion(seen, Outcome(Plan(status=StatusInputs(finalized=True), **outcome))))
        == expected
    )


@pytest.mark.parametrize(
    ("code", "refused", "expected", "problems"),
    [(404, 1, ["create a"], 0), (403, 1, ["create a"], 0), (404, 2, [], 2), (422, 1, [], 1), (500, 1, [], 1)],
)
def test_a_refused_write_is_tried_again_only_if_another_may_have_helped(code, refused, expected, problems):
    seen = snapshot(controller())
    plan = planned(seen, config("a"), config("b"))
    refusals = [Refusal(write, ApiError(code, "", "no")) for write in plan.steps[:refused]]
    second = answered(plan_retries(seen, plan, Outcome(refusals=refusals)))
    assert (steps(second), len(second.problems)) == (expected, problems)


@pytest.mark.parametrize(
    ("moved", "versions", "expected", "reason"),
    [
        ("", "111", ["create revision", "update revision", "update a"], "RolloutProgressing"),
        ("a", "211", ["update revision", "update revision", "update b"], "RolloutProgressing"),
        ("a", "111", ["update a"], "RolloutWaiting"),
        ("ab", "221", ["update revision", "delete revision", "update c"], "RolloutProgressing"),
        ("abc", "222", ["delete revision"], "OnLatestRevision"),
    ],
)
def test_a_rollout_stores_each_move_before_it_makes_it(moved, versions, expected, reason):
    def revision(version, names):
        owner = snapshot(spec, spec={"v": version}).owner
        members = [("", "ConfigMap", name) for name in names]
        write = revisions.store(owner, "shop", revisions.current_revision(owner, ["spec"]), members)
        return stored(write.body, REVISIONS)

    spec = controller({CONFIG_MAPS: {"updateStrategy": {"method": "RollingInPlace"}}})
    live = created(spec, *(config(name, v=v) for name, v in zip("abc", versions, strict=True)))
    seen = snapshot(spec, *live, spec={"v": "2"})
    history = [revision("1", sorted(set("abc") - set(moved))), *([revision("2", moved)] if moved else [])]
    seen = seen._replace(history=revisions.History.of(seen.owner, history, ["spec"]))
    replies = [reply_of(spec, *(config(name, v=v) for name in "abc")) for v in "21"]
    plan = answered(plan_sync(seen, replies), ECHO)
    assert (steps(plan), plan.status.updated["reason"]) == (expected, reason)


@pytest.mark.parametrize(
    ("meta", "finalized", "failing"), [({}, False, False), (DELETED, False, True), (DELETED, True, False)]
)
def test_a_terminating_namespace_fails_a_sync_only_if_it_holds_the_parent_up(meta, finalized, failing):
    seen = snapshot(controller(hooks=FINALIZE, parent={"syncedCondition": True}), meta=meta)
    plan = planned(seen, config("backup"))
    plan = Plan(status=StatusInputs(finalized=finalized)) + plan
    refusal = Refusal(plan.steps[0], ApiError(403, "Forbidden", "namespace shop is being terminated"))
    outcome = Outcome(plan, refusals=[refusal])
    (problem,) = answered(plan_retries(seen, plan, outcome)).problems
    assert ("ConfigMap shop/backup" in problem.message, problem.failing) == (True, failing)
    assert steps(plan_conclusion(seen, Outcome(Plan(problems=[problem])))) == ["status ApplyFailed"]


def test_writes_to_one_kind_share_a_stage_whose_steps_go_at_once():
    spec = controller({CONFIG_MAPS: {}, SECRETS: {}})
    seen = snapshot(spec, child("old"), child("older"))
    plan = planned(seen, body(SECRETS, "s"), config("a"), body(SECRETS, "t"), config("b"))
    stages = [(steps(stage), stage.at_once) for stage in plan.stages]
    assert stages == [
        (["admit 2"], False),
        (["delete old", "delete older"], True),
        (["create a", "create b"], True),
        (["create s", "create t"], True),
    ]


def test_several_writes_to_one_object_never_go_at_once():
    stages = side_by_side([["a1", "a2", "a3"], [], ["b1"], ["c1", "c2"]])
    assert [stage.steps for stage in stages] == [["a1", "b1", "c1"], ["a2", "c2"], ["a3"]]


@pytest.mark.parametrize(("pending", "observed"), [((), 2), ((Pending.YIELDED,), 1)])
def test_a_sync_that_gave_way_stores_the_hooks_status_but_not_as_observed(pending, observed):
    seen = snapshot(controller(), meta={"generation": 2}, status={"observedGeneration": 1})
    outcome = Outcome(Plan(status=StatusInputs({"id": 7}), pending=frozenset(pending)))
    [edit] = plan_conclusion(seen, outcome).steps
    write, _ = edit_status(seen.owner.resource, seen.parent, edit, None)
    assert write.body["status"] == {"id": 7, "observedGeneration": observed}


def test_a_sync_on_a_stale_view_leaves_the_deletion_limit_and_its_approval_alone():
    seen = snapshot(controller(deletionLimit={"count": 1, "windowSeconds": 60}), child())
    assert steps(planned(seen, answers={CheckView: Problem(Reason.SYNC_ERROR, "the watch is down")})) == []
