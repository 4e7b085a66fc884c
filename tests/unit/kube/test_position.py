"""The last events of a custom resource's watch are delivered a second time, and no third."""

from metacontroller.kube.position import REPLAY_SECONDS, Position


def after_events(*, replays=True):
    position = Position(replays=replays)
    position.reset("1")
    for version, now in (("2", 10), ("3", 59), ("4", 60)):
        assert position.advance(version, now)
    position.bookmark("9")
    return position


def test_the_next_watch_begins_before_the_last_events_and_knows_them():
    position = after_events()
    position.end_watch(60)
    assert position.version == "2"
    assert [position.advance(version, 61) for version in ("3", "4")] == [False, False]
    position.end_watch(62)
    assert position.version == "4"
    assert position.advance("10", 63)


def test_a_replay_that_is_cut_short_goes_on():
    position = after_events()
    position.end_watch(60)
    position.advance("3", 61)
    position.end_watch(61)
    assert position.version == "3"
    assert not position.advance("4", 62)


def test_a_watch_that_ends_quietly_resumes_at_its_bookmark():
    position = after_events()
    position.end_watch(61 + REPLAY_SECONDS)
    assert position.version == "9"


def test_a_built_in_resource_needs_no_replay():
    position = after_events(replays=False)
    position.end_watch(60)
    assert position.version == "9"


def test_a_list_that_is_due_is_not_called_off_and_ends_any_replay():
    position = after_events()
    position.reset()
    position.end_watch(60)
    assert not position.version

    position = after_events()
    position.end_watch(60)
    position.reset("2")
    assert position.advance("3", 61)
