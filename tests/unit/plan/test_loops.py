"""Syncs that go round in circles are told from those that make progress."""

import pytest

from metacontroller.model.objects import CONFIG_MAPS, REVISIONS
from metacontroller.plan import loops
from metacontroller.plan.core.writes import Write
from metacontroller.plan.loops import Streak
from tests.builders import body


def update(value, field="step", name="a"):
    changed = body(name=name, data={field: str(value)})
    return Write("update", "update", CONFIG_MAPS, ("shop", name), changed, "", paths=(("data", field),))


def create(name="a"):
    return Write("create", "create", CONFIG_MAPS, ("shop", name), body(name=name), "")


def delete(name="a"):
    return Write("recreate", "delete", CONFIG_MAPS, ("shop", name), {}, "")


def verdicts(syncs, pause=0.01):
    """What is said after each sync. A sync without writes interrupts, as it does in a worker."""
    streak, said = Streak(0), []
    for count, writes in enumerate(syncs):
        if writes:
            streak.record(writes, count * pause)
        else:
            streak.interrupted = True
        said.append(streak.loop)
    return said


PROGRESS = {
    "100 steps": [[update(n)] for n in range(100)],
    "a rollout that recreates": [
        [step(f"pod-{n}"), update(n % 2, name="revision")] for n in range(500) for step in (delete, create)
    ],
    "a rollout in place": [[update(1, name=f"pod-{n}"), update(n, name="revision")] for n in range(500)],
    "one new field after another": [[update(1, f"key-{n}")] for n in range(500)],
}
LOOPS = {
    "a nonce": ([[update(n, "nonce")] for n in range(200)], "data.nonce of ConfigMap shop/a"),
    "a flip": ([[update(n % 2, "side")] for n in range(30)], "data.side of ConfigMap shop/a"),
    "a fight": ([[update("ours", "owner")], []] * 30, "data.owner of ConfigMap shop/a"),
    "a cycle": ([[delete()], [create()]] * 15, "deleting and creating ConfigMap shop/a"),
}


@pytest.mark.parametrize("syncs", PROGRESS.values(), ids=PROGRESS)
def test_progress_is_never_called_a_loop(syncs):
    assert not any(verdicts(syncs))


@pytest.mark.parametrize(("syncs", "named"), LOOPS.values(), ids=LOOPS)
def test_a_loop_is_named_by_its_field_or_child(syncs, named):
    assert named in verdicts(syncs)[-1]


def test_a_value_that_is_renewed_at_leisure_is_no_loop():
    assert not any(verdicts([each for n in range(500) for each in ([update(n)], [])], pause=1))


def test_a_loop_ends_when_something_new_is_written():
    *_, looping, after = verdicts([*LOOPS["a flip"][0], [create("new")]])
    assert looping
    assert after is None


@pytest.mark.parametrize(
    ("pause", "from_outside", "warnings"), [(0.1, False, 1), (0.1, True, 0), (4, False, 0)]
)
def test_a_loop_is_reported_once_and_only_if_our_own_writes_keep_it_going(
    clock, pause, from_outside, warnings
):
    write = Write("update", "update", CONFIG_MAPS, ("shop", "a"), {"data": "x"}, "", paths=(("data",),))
    streak, problems = None, []
    for _ in range(40):
        streak, problem = loops.follow(streak, [write], from_outside, clock.now())
        problems += filter(None, [problem])
        clock.seconds += pause
        streak, _ = loops.follow(streak, [], False, clock.now())
    assert [each.reason for each in problems] == ["SyncLoop"] * warnings


def test_a_new_revision_begins_a_new_streak():
    looping = Streak(0, loop="we keep changing it")
    revision = Write("create", "create", REVISIONS, ("shop", "r"), body(REVISIONS, "r"), "")
    streak, problem = loops.follow(looping, [revision], False, 0)
    assert (streak.loop, problem) == (None, None)
