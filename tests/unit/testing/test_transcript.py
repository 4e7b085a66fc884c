"""Which of the daemon's records fail a case, and which are only shown."""

import pytest

from metacontroller.testing.transcript import CaseFailed, Transcript

WARNING = {"level": "warning", "parent": "App a", "detail": "swordfish is odd"}
FAILURE = {"level": "error", "msg": "sync failed", "parent": "App a", "error": "swordfish is odd"}


@pytest.mark.parametrize(
    ("reason", "record"),
    [
        ("ServerWarning", WARNING | {"msg": "ServerWarning"}),
        ("ChildUnmanaged", WARNING | {"msg": "ChildUnmanaged"}),
        ("ChildConflict", FAILURE | {"reasons": ["ChildConflict"]}),
    ],
)
def test_a_warning_is_shown_once_in_each_step_and_fails_nothing(reason, record):
    transcript = Transcript()
    transcript.scrubber.add(["swordfish"])
    for step in ("1.yaml", "2.yaml"):
        transcript.begin_step(step)
        transcript.daemon_record(record)
        transcript.daemon_record(record)
    transcript.check()
    assert transcript.warnings() == [f"{n}.yaml: {reason} on App a: (hidden) is odd" for n in (1, 2)]


@pytest.mark.parametrize("record", [WARNING | {"msg": "SyncLoop"}, FAILURE | {"reasons": ["SyncError"]}])
def test_an_error_or_a_loop_fails_the_case(record):
    transcript = Transcript()
    transcript.daemon_record(record)
    with pytest.raises(CaseFailed, match="on App a"):
        transcript.check()
