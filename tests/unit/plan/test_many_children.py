"""Planning for many children lets other tasks in between them, and keeps its messages short."""

import msgspec

from metacontroller.model.objects import CONFIG_MAPS, REVISIONS
from metacontroller.plan.core.child_cache import ChildCache
from metacontroller.plan.core.problems import Problem, joined
from metacontroller.plan.core.questions import Checkpoint
from metacontroller.plan.core.revisions import History
from metacontroller.plan.sync import plan_sync
from tests.builders import stored
from tests.unit.plan.syncs import ECHO, answered, config, controller, planned, reply_of, snapshot, steps

SPEC = controller({CONFIG_MAPS: {"updateStrategy": {"method": "RollingInPlace"}}})


def seen_at(version, children=(), revisions=()):
    seen = snapshot(SPEC, *children, spec={"v": version})
    return seen._replace(history=History.of(seen.owner, revisions, SPEC.type.revision_paths))


def test_unchanged_children_move_to_the_latest_revision_without_a_comparison_or_a_dry_run():
    old = [config(name, v="1") for name in "abc"]
    new = [*old[:2], config("c", v="2")]
    revision, *children = [stored(each.body, each.resource) for each in planned(seen_at(1), *old).steps]
    plan = answered(plan_sync(seen_at(2, children, [revision]), [reply_of(SPEC, *new), reply_of(SPEC, *old)]))

    assert steps(plan) == ["create revision", "delete revision", "update c"]
    assert plan.steps[0].resource == REVISIONS
    assert [version for version, _ in plan.cache.outdated] == [children[2].content_version]


def test_only_the_first_hundred_problems_are_spelt_out():
    problems = [Problem("SyncError", str(number)) for number in range(50_000)]
    assert joined(problems[:2]) == "0; 1"
    assert joined(problems).endswith("; 98; 99; and 49,900 more")


def test_a_child_that_waits_for_its_turn_is_compared_with_the_latest_once_for_each_version():
    def sync(children, outdated):
        """A checkpoint precedes each comparison, so their number tells how many were made."""
        checkpoints = []
        seen = seen_at(2, children, [revision])._replace(cache=ChildCache(outdated=outdated))
        decision = plan_sync(seen, [reply_of(SPEC, *new), reply_of(SPEC, *old)])
        return answered(decision, ECHO | {Checkpoint: checkpoints.append}).cache.outdated, len(checkpoints)

    old, new = ([config(name, v=version) for name in "abc"] for version in "12")
    revision, a, b, c = [stored(each.body, each.resource) for each in planned(seen_at(1), *old).steps]
    outdated, at_first = sync([a, b, c], frozenset())
    assert sync([a, b, c], outdated) == (outdated, at_first - 3)
    assert sync([a, b, msgspec.structs.replace(c, version="99")], outdated)[1] == at_first - 2
