"""Planning for many children lets other tasks in between them, and keeps its messages short."""

import msgspec

from metacontroller.model.objects import CONFIG_MAPS, REVISIONS
from metacontroller.plan.learnt import NOTHING_LEARNT
from metacontroller.plan.problems import Problem, joined
from metacontroller.plan.questions import Checkpoint
from metacontroller.plan.reply import plan_sync
from metacontroller.plan.rollout import rolling
from metacontroller.plan.rollout.revisions import History
from tests.builders import stored
from tests.unit.plan.syncs import ECHO, answered, config, controller, planned, reply_of, snapshot, steps

SPEC = controller({CONFIG_MAPS: {"updateStrategy": {"method": "RollingInPlace"}}})


def seen_at(version, children=(), revisions=()):
    seen = snapshot(SPEC, *children, spec={"v": version})
    return seen._replace(history=History.of(seen.owner, revisions, SPEC.type.revision_paths))


def test_unchanged_children_move_to_the_latest_revision_for_free_with_a_checkpoint_before_a_comparison(
    monkeypatch,
):
    def differs(*arguments):
        order.append("compare")
        return original(*arguments)

    old = [config(name, v="1") for name in "abc"]
    new = [*old[:2], config("c", v="2")]
    revision, *children = [stored(each.body, each.resource) for each in planned(seen_at(1), *old).steps]
    order = []
    original = rolling._differs
    monkeypatch.setattr(rolling, "_differs", differs)
    decision = plan_sync(seen_at(2, children, [revision]), [reply_of(SPEC, *new), reply_of(SPEC, *old)])
    plan = answered(decision, {Checkpoint: lambda _: order.append("checkpoint")})

    assert steps(plan) == ["create revision", "delete revision", "update c"]
    assert plan.steps[0].resource == REVISIONS
    assert " ".join(order).count("checkpoint compare") == 1


def test_only_the_first_hundred_problems_are_spelt_out():
    problems = [Problem("SyncError", str(number)) for number in range(50_000)]
    assert joined(problems[:2]) == "0; 1"
    assert joined(problems).endswith("; 98; 99; and 49,900 more")


def test_a_child_that_waits_for_its_turn_is_compared_with_the_latest_once_for_each_version(monkeypatch):
    def sync(children, learnt):
        seen = seen_at(2, children, [revision])._replace(learnt=learnt)
        return answered(plan_sync(seen, [reply_of(SPEC, *new), reply_of(SPEC, *old)]), ECHO).learnt

    def differs(planner, live, newest):
        compared.append(live.name)
        return original(planner, live, newest)

    old, new = ([config(name, v=version) for name in "abc"] for version in "12")
    revision, a, b, c = [stored(each.body, each.resource) for each in planned(seen_at(1), *old).steps]
    compared, original = [], rolling._differs
    monkeypatch.setattr(rolling, "_differs", differs)
    learnt = sync([a, b, c], sync([a, b, c], NOTHING_LEARNT))
    sync([a, b, msgspec.structs.replace(c, version="99")], learnt)
    assert compared == ["a", "b", "c", "c"]
