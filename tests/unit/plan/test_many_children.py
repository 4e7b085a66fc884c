"""Planning for many children lets other tasks in between them, and keeps its messages short."""

from metacontroller.model.objects import CONFIG_MAPS, REVISIONS
from metacontroller.plan.problems import Problem, joined
from metacontroller.plan.questions import Checkpoint
from metacontroller.plan.reply import plan_sync
from metacontroller.plan.rollout import rolling
from metacontroller.plan.rollout.revisions import History
from tests.builders import stored
from tests.unit.plan.syncs import answered, config, controller, planned, reply_of, snapshot, steps

SPEC = controller({CONFIG_MAPS: {"updateStrategy": {"method": "RollingInPlace"}}})


def seen_at(version, children=(), revisions=()):
    seen = snapshot(SPEC, *children, spec={"v": version})
    return seen._replace(history=History.of(seen.owner, revisions, SPEC.type.revision_paths))


def test_unchanged_children_move_to_the_latest_revision_for_free_with_a_checkpoint_before_each(monkeypatch):
    def needs_no_change(*arguments):
        order.append("compare")
        return original(*arguments)

    old = [config(name, v="1") for name in "abc"]
    new = [*old[:2], config("c", v="2")]
    revision, *children = [stored(each.body, each.resource) for each in planned(seen_at(1), *old).steps]
    order = []
    original = rolling._needs_no_change
    monkeypatch.setattr(rolling, "_needs_no_change", needs_no_change)
    decision = plan_sync(seen_at(2, children, [revision]), [reply_of(SPEC, *new), reply_of(SPEC, *old)], {})
    plan = answered(decision, {Checkpoint: lambda _: order.append("checkpoint")})

    assert steps(plan) == ["create revision", "delete revision", "update c"]
    assert plan.steps[0].resource == REVISIONS
    assert " ".join(order).count("checkpoint compare") == 3


def test_only_the_first_hundred_problems_are_spelt_out():
    problems = [Problem("SyncError", str(number)) for number in range(50_000)]
    assert joined(problems[:2]) == "0; 1"
    assert joined(problems).endswith("; 98; 99; and 49,900 more")
